package dynamicctl

import (
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
)

const (
	workers = 16
	// A pass that takes longer than slowPass gives its worker's place to the next parent, so that an
	// endless expression, a key or a hanging webhook delays only its own parent.
	slowPass      = 500 * time.Millisecond
	maxSlowPasses = 240
	// backgroundTurn is how often background work gets a turn while there is urgent work.
	backgroundTurn = 16
)

// queue hands each task to one worker at a time, urgent ones first.
type queue struct {
	workqueue.TypedInterface[*task]
	stopped atomic.Bool
}

func newQueue() *queue {
	return &queue{TypedInterface: workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[*task]{Queue: &lanes{}})}
}

// run calls reconcile for each task until the queue is stopped.
func (q *queue) run(reconcile func(*task)) {
	slow := make(chan struct{}, maxSlowPasses)
	var work func()
	work = func() {
		for {
			t, shutDown := q.Get()
			if shutDown {
				return
			}
			replaced := make(chan bool, 1)
			timer := time.AfterFunc(slowPass, func() {
				select {
				case slow <- struct{}{}:
					replaced <- true
					work()
				default:
					replaced <- false
				}
			})
			if !q.stopped.Load() {
				reconcile(t)
			}
			if q.Done(t); !timer.Stop() && <-replaced {
				<-slow
				return
			}
		}
	}
	for range workers {
		go work()
	}
}

// stop starts no further pass, and waits a while for those under way.
func (q *queue) stop(grace time.Duration) {
	q.stopped.Store(true)
	timer := time.AfterFunc(grace, q.ShutDown)
	defer timer.Stop()
	q.ShutDownWithDrain()
}

// lanes is the order within the queue, which holds its lock around each call. Real changes go
// ahead of start-up work, rule edits and timers.
type lanes struct {
	urgent, background []*task
	length, turn       int
}

type lane int

const (
	notQueued lane = iota
	urgentLane
	backgroundLane
)

func (l *lanes) Len() int { return l.length }

func (l *lanes) Push(t *task) {
	l.length++
	if t.lane = backgroundLane; t.urgent.Load() {
		l.Touch(t)
		return
	}
	l.background = append(l.background, t)
}

// Touch moves a task that has become urgent. Its old place is skipped when it comes up.
func (l *lanes) Touch(t *task) {
	if t.urgent.Load() && t.lane == backgroundLane {
		t.lane, l.urgent = urgentLane, append(l.urgent, t)
	}
}

func (l *lanes) Pop() *task {
	for {
		from, expected := &l.urgent, urgentLane
		if l.turn++; len(l.urgent) == 0 || l.turn%backgroundTurn == 0 && len(l.background) > 0 {
			from, expected = &l.background, backgroundLane
		}
		t := (*from)[0]
		(*from)[0], *from = nil, (*from)[1:]
		if t.lane == expected {
			t.lane = notQueued
			t.urgent.Store(false)
			l.length--
			return t
		}
	}
}
