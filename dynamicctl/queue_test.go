package dynamicctl

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

func newTasks(q *queue, count int) []*task {
	r := &runner{operator: &operator{queue: q}}
	tasks := make([]*task, count)
	for i := range tasks {
		tasks[i] = &task{runner: r, key: strconv.Itoa(i)}
	}
	return tasks
}

func TestChangesGoAheadOfStartUpWork(t *testing.T) {
	q := newQueue()
	tasks := newTasks(q, 5)
	for _, task := range tasks[:4] {
		task.wake("start", false)
	}
	tasks[2].wake("edit", true)
	tasks[4].wake("edit", true)
	var order []string
	for q.Len() > 0 {
		task, _ := q.Get()
		order = append(order, task.key)
	}
	if want := []string{"2", "4", "0", "1", "3"}; !slices.Equal(order, want) {
		t.Errorf("order %v, want %v", order, want)
	}
}

func TestSlowPassesDelayNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue()
		tasks := newTasks(q, workers+1)
		var served atomic.Bool
		q.run(func(task *task) {
			if task == tasks[workers] {
				served.Store(true)
				return
			}
			time.Sleep(time.Hour)
		})
		for _, task := range tasks {
			task.wake("start", false)
		}
		if time.Sleep(2 * slowPass); !served.Load() {
			t.Error("the quick parent waits behind the slow ones")
		}
		q.stop(2 * time.Hour)
	})
}

func TestBrakesSlowOnlyARepeatedWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b brakes
		// writes tries for a minute, and counts those that are let through.
		writes := func(name string, aim func(try int) string) (count int) {
			key := brakeKey{Ref: object.ConfigMap.Ref("ns", name)}
			for try := range 600 {
				if b.until(key, aim(try), repeatPace).IsZero() {
					b.charge(key, aim(try), repeatPace)
					count++
				}
				time.Sleep(100 * time.Millisecond)
			}
			return count
		}
		fight, edits := writes("a", func(int) string { return "same" }), writes("b", func(try int) string { return fmt.Sprint(try % 2) })
		if want := repeatPace.burst + int(time.Minute/repeatPace.interval) - 1; fight != want || edits != 600 {
			t.Errorf("a fight gets %d writes, want %d; edits back and forth get %d of 600", fight, want, edits)
		}
	})
}
