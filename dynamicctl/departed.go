package dynamicctl

import (
	"time"

	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
)

// departed deals with a parent that the watch does not show. It is gone, has moved to another shard,
// or is no longer selected. In the last case its children stay as they are, but our finalizer must
// not keep it for ever, so the parent is returned once it is being deleted.
func (p *pass) departed(t object.Type) (*object.Object, error) {
	p.outcome.Store(nil)
	stamped, _ := p.view.Stamped()
	p.perform(plan.ReleaseJobs(stamped...))
	if swept, err := p.sweep(t); swept || err != nil || p.troubled {
		return nil, err
	}
	fetches := p.revisions.Record.Fetches
	if p.unheld && !fetches {
		p.runner.forget(p.task)
		return nil, nil
	}
	parent, err := p.view.Get(t, t.Ref(object.SplitKey(p.key)), false)
	switch {
	case err != nil:
		return nil, err
	case parent != nil && parent.Label(object.ShardLabel) == p.runner.Shard && p.holds(parent):
		if parent.Deleting {
			return parent, nil
		}
		return nil, nil
	case parent == nil && fetches:
		p.view.Close()
		if err := p.runner.store.DeleteAnswers(p.runner.ctx, p.runner.name, p.key); err != nil {
			return nil, err
		}
	}
	p.runner.forget(p.task)
	return nil, nil
}

// sweep removes what a parent has left behind, once the server confirms that the parent is gone. It
// tells whether there was anything to remove.
func (p *pass) sweep(t object.Type) (bool, error) {
	absent := object.FromValue(t.New(object.SplitKey(p.key)))
	actions := plan.Sweep(plan.Request{Rule: p.revisions.Latest, Parent: absent, View: p.view})
	if len(actions) == 0 {
		return false, nil
	}
	if present, err := p.runner.cache.Get(p.runner.ctx, t, absent.Ref, true); present != nil || err != nil {
		return false, err
	}
	p.why = "the parent is gone"
	if p.perform(actions); !p.troubled {
		// A write that met a conflict is no failure, and no event may follow it.
		p.wakes = append(p.wakes, time.Now().Add(time.Second))
	}
	return true, nil
}
