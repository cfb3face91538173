// Package parallel spreads work that only needs the CPU over all cores.
package parallel

import (
	"runtime"
	"sync"
)

// Map returns what work makes of each input, in order.
func Map[In, Out any](inputs []In, work func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	var group sync.WaitGroup
	workers := min(runtime.GOMAXPROCS(0), len(inputs))
	for worker := range workers {
		group.Go(func() {
			for i := worker; i < len(inputs); i += workers {
				outputs[i] = work(inputs[i])
			}
		})
	}
	group.Wait()
	return outputs
}
