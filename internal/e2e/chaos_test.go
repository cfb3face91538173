package e2e

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

var (
	chaosFaults = flag.Int("chaos.faults", 40, "how many faults the chaos test injects")
	chaosSeed   = flag.Uint64("chaos.seed", 1, "the seed of the chaos test's edits and faults")
)

// The seed fixes the edits and the faults, but not how they interleave with the operator's work.
func TestChaosEndsInWhatRenderGives(t *testing.T) {
	e := newIsolatedEnv(t, localcluster.Options{})
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	world := newChaosWorld(e, random)
	e.proxy.Inject(world.guard)
	e.start("--watch-timeout", "3s")

	var pending atomic.Int32 // how many of the coming requests get the fault
	var fault atomic.Int32
	heal := e.proxy.Inject(func(localcluster.Request) localcluster.Fault {
		if pending.Add(-1) < 0 {
			return localcluster.Pass
		}
		return localcluster.Fault(fault.Load())
	})
	onRequests := func(f localcluster.Fault) func() {
		return func() {
			fault.Store(int32(f))
			pending.Store(1 + random.Int32N(5))
		}
	}
	faults := []func(){
		e.restart, e.proxy.StallWatches, e.proxy.ExpireWatches, e.proxy.CutConnections,
		onRequests(http.StatusConflict), onRequests(http.StatusTooManyRequests), onRequests(http.StatusInternalServerError),
		onRequests(localcluster.Drop), onRequests(localcluster.LoseAnswer),
	}

	for step := range *chaosFaults {
		for range 1 + random.IntN(3) {
			world.edit()
		}
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond) // into the middle of the operator's work
		if step%100 == 20 {
			e.must(e.cluster.RestartAPIServer(t.Context()))
		} else {
			faults[random.IntN(len(faults))]()
		}
		time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond)
		if t.Failed() || e.crashed() {
			t.Fatalf("seed %d, fault %d", *chaosSeed, step)
		}
	}
	heal()

	world.editCanaryRule(true)
	e.eventually(world.compareWithRender)
	for _, parent := range world.parents {
		e.expectReady("App/" + parent.name)
	}
	e.quiet()
	e.must(world.compareWithRender())
	for _, kept := range world.foreign {
		kept()
	}
	requests := e.proxy.Requests()
	t.Logf("%d faults, seed %d: %d requests, %d writes, %d deletes",
		*chaosFaults, *chaosSeed, len(requests), len(requests.Writes()), len(requests.Verb("delete")))
}
