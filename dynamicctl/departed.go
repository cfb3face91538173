package dynamicctl

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
)

// departed deals with a parent that the watch does not show. It is gone, has moved to another shard,
// or is no longer selected. In the last case its children stay as they are, but our finalizer must
// not keep it for ever, so the parent is returned once it is being deleted.
func (p *pass) departed(t object.Type) (parent *object.Object, err error) {
	p.outcome.Store(nil)
	stamped, _ := p.view.Stamped()
	owned, patched, fetches := p.bound(stamped, false), p.bound(stamped, true), p.revisions.Record.Fetches
	if !p.unheld || owned || patched || fetches {
		// While the task lasts, this also watches the parent.
		if parent, err = p.view.Get(t, t.Ref(object.SplitKey(p.key)), false); err != nil {
			return nil, err
		}
	}
	actions := plan.ReleaseJobs(stamped...)
	if parent == nil && actions == nil && (owned || patched) {
		actions, err = p.planSweep(t)
	}
	ours := parent != nil && parent.Label(object.ShardLabel) == p.runner.Shard
	switch {
	case err != nil:
		return nil, err
	case actions != nil:
		return nil, p.tidy(actions)
	case ours && parent.Deleting && p.holds(parent):
		return parent, nil
	// Every shard sees a patched object, but only this one sees the children that still have its label.
	case ours && (p.holds(parent) || patched) || parent != nil && owned:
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

// bound tells whether any child, or any patch, would have to be swept up after the parent.
func (p *pass) bound(stamped []*object.Object, patch bool) bool {
	return slices.ContainsFunc(stamped, func(o *object.Object) bool {
		claim := o.Claim(p.runner.name, p.key)
		return claim.Owner != "" && claim.Patch == patch
	})
}

// planSweep lists what a parent has left behind, once the server confirms that it is gone.
func (p *pass) planSweep(t object.Type) ([]*plan.Action, error) {
	absent := object.FromValue(t.New(object.SplitKey(p.key)))
	if present, err := p.runner.cache.Get(p.runner.ctx, t, absent.Ref, true); present != nil || err != nil {
		return nil, err
	}
	p.why = "the parent is gone"
	return plan.Sweep(plan.Request{Rule: p.revisions.Latest, Parent: absent, View: p.view}), nil
}

// tidy takes actions for a departed parent. It returns their failures, as no status can show them.
func (p *pass) tidy(actions []*plan.Action) error {
	p.failures = nil
	p.perform(actions)
	var errs []error
	for ref, failure := range p.failures {
		errs = append(errs, fmt.Errorf("%s: %s", ref, failure.Message))
	}
	if errs == nil {
		// A write that met a conflict is no failure, and no event may follow it.
		p.wakes = append(p.wakes, time.Now().Add(time.Second))
	}
	return errors.Join(errs[:min(len(errs), mostLogged)]...)
}
