package live

import (
	"runtime"
	"sync/atomic"

	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/secret"
)

// keyMakers bounds the keys that are made at once, which leaves some CPU to the workers.
var keyMakers = make(chan struct{}, max(2, runtime.GOMAXPROCS(0)-1))

type valueID struct {
	secret object.Ref
	spec   secret.Spec
}

// making is a value on its way. Its other fields may be read once done is set.
type making struct {
	done atomic.Bool
	data map[string]any
	err  error
}

func (m *making) make(spec secret.Spec) {
	m.data, m.err = spec.Generate()
	m.done.Store(true)
}

// Prepare tells whether the values that an action must generate are at hand, and must have said so
// before the action is performed. A key takes seconds, so it is made in the background, and the
// parent is woken when it is there.
func (v *View) Prepare(action *plan.Action) (ready bool) {
	ready = true
	for _, spec := range action.Generate {
		id := valueID{action.Ref, spec}
		if v.values[id] == nil {
			if v.values == nil {
				v.values = map[valueID]*making{}
			}
			v.values[id] = v.begin(spec)
		}
		ready = ready && v.values[id].done.Load()
	}
	return ready
}

func (v *View) begin(spec secret.Spec) *making {
	value := &making{}
	if !spec.CA {
		value.make(spec)
		return value
	}
	go func() {
		select {
		case keyMakers <- struct{}{}:
			value.make(spec)
			<-keyMakers
			v.wake()
		case <-v.ctx.Done():
		}
	}()
	return value
}

// withValues completes an action's body with what Prepare has made.
func (v *View) withValues(action *plan.Action) (map[string]any, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	body := action.Body
	for _, spec := range action.Generate {
		value := v.values[valueID{action.Ref, spec}]
		if value.err != nil {
			return nil, value.err
		}
		body = object.Merge(body, map[string]any{"data": value.data})
	}
	return body, nil
}

// spendValues forgets values that have been, or may have been, stored. Only a write that the server
// has refused keeps them, so that it does not cost a new key at each retry.
func (v *View) spendValues(action *plan.Action) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, spec := range action.Generate {
		delete(v.values, valueID{action.Ref, spec})
	}
}
