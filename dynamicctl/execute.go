package dynamicctl

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dynamicctl/dynamicctl/internal/live"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/state"
)

// execute carries a plan out, and tells whether it did anything that calls for a new plan.
func (p *pass) execute(next *plan.Plan) (acted bool, err error) {
	if p.view.Strayed() {
		if _, err := p.view.Gather(); err != nil {
			return false, err
		}
	}
	if acted, err = p.storeState(next); err != nil {
		return false, err
	}
	if next.TornDown && p.holds(next.Parent) && len(next.Actions) == 0 {
		return true, p.letGo(next)
	}
	if current, err := p.confirmDeletes(next); !current {
		return true, err
	}
	p.perform(next.Actions)
	return acted || len(next.Actions) > 0, nil
}

// confirmDeletes reads the parent and its inputs from the server before a delete, since a watch may
// be behind without anyone knowing. If they have changed, a new plan is due. What that one still
// deletes needs no second look, which an input that changes all the time would never pass.
func (p *pass) confirmDeletes(next *plan.Plan) (current bool, err error) {
	deletes := map[object.Ref]bool{}
	current = true
	for _, action := range next.Actions {
		if action.MayDelete() {
			deletes[action.Ref], current = true, current && p.confirmed[action.Ref]
		}
	}
	if current || next.Parent != nil && next.Parent.Deleting {
		return true, nil
	}
	p.confirmed = deletes
	return p.view.Confirm(next)
}

// storeState writes the finalizer and the state that must be in place before the plan's actions.
func (p *pass) storeState(next *plan.Plan) (wrote bool, err error) {
	if next.Parent == nil && next.State != p.revisions.Record.State {
		return true, p.runner.updateRecord(func(record *state.Record) { record.State = next.State })
	}
	update := next.ParentUpdate()
	if update == nil {
		return false, nil
	}
	if _, err := p.write(update); err != nil {
		return false, fmt.Errorf("cannot update the parent: %w", err)
	}
	if next.Rollout.News != "" {
		p.runner.event(next.Parent, normal, "Rollout", next.Rollout.News)
	}
	return true, nil
}

// letGo takes our finalizers off a parent whose children are gone, once the server has confirmed that.
func (p *pass) letGo(next *plan.Plan) error {
	if missed, err := p.view.Gather(); missed || err != nil {
		return err
	}
	parent := next.Parent
	// Other finalizers may keep the parent, whose status should then not say that it is ready.
	if last := next.Status().Write; last != nil && next.Rule.Finalizer != "" {
		if written, err := p.write(last); err == nil {
			parent = written
		}
	}
	_, err := p.write(plan.ReleaseParent(parent, p.revisions.Record.Finalizers))
	p.unheld = err == nil
	return err
}

// write performs one action on the parent.
func (p *pass) write(action *plan.Action) (*object.Object, error) {
	result, err := p.view.Perform(action)
	p.account(action, err)
	return result, err
}

func (p *pass) account(action *plan.Action, err error) {
	p.runner.metrics.countWrite(p.runner.name, action.Verb)
	if err == nil {
		namespace, _ := object.SplitKey(p.key)
		p.changes = append(p.changes, string(action.Verb)+" "+action.Ref.SeenFrom(namespace))
	}
}

// perform takes actions side by side. One that fails is noted, and the next plan reports it.
func (p *pass) perform(actions []*plan.Action) {
	actions = slices.DeleteFunc(slices.Clone(actions), func(action *plan.Action) bool { return p.unprepared(action) || p.braked(action) })
	errs := make([]error, len(actions))
	var group errgroup.Group
	group.SetLimit(live.ParallelWrites)
	for i, action := range actions {
		do := func() error {
			_, errs[i] = p.view.Perform(action)
			return nil
		}
		// The last runs here, which spares most passes a goroutine and the growing of its stack.
		if i == len(actions)-1 {
			_ = do()
		} else {
			group.Go(do)
		}
	}
	_ = group.Wait() // Each action has its own error.
	for i, action := range actions {
		p.account(action, errs[i])
		if errs[i] == nil || errors.Is(errs[i], live.ErrStale) {
			p.runner.brakes.charge(p.brakeKey(action), action.Hash, repeatPace)
			continue
		}
		p.troubled = true
		p.fail(action, plan.Hold{Reason: plan.ApplyFailed, Message: live.Describe(action, errs[i]), Retry: true, Transient: live.IsTransient(errs[i])})
	}
}

// unprepared holds an action back for the rest of the pass while its key is being made.
func (p *pass) unprepared(action *plan.Action) bool {
	if p.view.Prepare(action) {
		return false
	}
	p.fail(action, plan.Hold{Reason: plan.Progressing, Message: "waits for its key to be generated", Passing: true})
	return true
}

func (p *pass) brakeKey(action *plan.Action) brakeKey {
	return brakeKey{action.Ref, p.runner.name, action.Method == plan.ApplyStatus}
}

// braked holds back an action that has been taken too often, and makes sure to come back to it.
func (p *pass) braked(action *plan.Action) bool {
	until := p.runner.brakes.until(p.brakeKey(action), action.Hash, repeatPace)
	if until.IsZero() {
		return false
	}
	p.fail(action, plan.Hold{Reason: plan.Conflict, Message: fmt.Sprintf(
		"is changed by another writer again and again, so it is repaired only every %v; let the rule ignore the field, or stop that writer",
		repeatPace.interval)})
	if p.retryAt.IsZero() || until.Before(p.retryAt) {
		p.retryAt = until.Add(time.Millisecond)
	}
	return true
}
