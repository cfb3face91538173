package plan

import (
	"slices"

	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

// decide settles, for each child of an entry, the next write or the reason for none.
func (p *planner) decide(entry *Entry) {
	for _, problem := range entry.rendering.problems {
		entry.Holds = append(entry.Holds, p.excuse(entry, problem))
	}
	if entry.rendering.note != nil {
		entry.Holds = append(entry.Holds, entry.rendering.note)
	}
	for _, c := range entry.Children {
		if c.problem != nil && c.Hold == c.problem {
			c.Hold = p.excuse(entry, c.problem)
		}
		if c.standing == ours && c.Live.Deleting {
			p.releaseJob(c.Live)
			continue
		}
		if c.Hold != nil {
			continue
		}
		if c.Next = p.nextAction(c); c.Next == nil {
			continue
		}
		// A wait holds back changes only, never a repair.
		if verb := c.Next.Verb; verb == Create || verb == Update || verb == Adopt || verb == Patch {
			if c.Hold = p.wait(c); c.Hold == nil {
				c.Hold = c.stageHold
			}
		}
		if c.Hold == nil {
			c.Hold = p.take(c.Next)
		}
	}
}

// excuse turns a failure to render into a wait while an entry that the render uses is not ready,
// because what it looks for in that one's status may be yet to come.
func (p *planner) excuse(entry *Entry, problem *Hold) *Hold {
	if problem.Reason != RenderFailed || problem.Retry {
		return problem
	}
	if used := p.firstUnready(entry.Uses); used != nil {
		return waitf("waits for %s to be ready (%s)", used.ID, problem.Message)
	}
	return problem
}

// wait returns why a child may not be created or changed now, the rollout aside.
func (p *planner) wait(c *Child) *Hold {
	e := c.Entry
	if used := p.firstLagging(e.Uses); used != nil {
		return waitf("waits for %s to be up to date", used.ID)
	}
	if before := p.firstUnready(e.Predecessors); before != nil {
		return waitf("waits for %s to be ready", before.ID)
	}
	if home := p.wanted[object.Namespace.Ref("", c.Namespace)]; home != nil && home.standing == absent && p.Preview == Exact {
		return waitf("waits for its namespace")
	}
	if e.WaitFor == nil {
		return nil
	}
	var live map[string]any
	if c.Live != nil {
		live = p.Memo.of(c.Live).value()
	}
	f := p.childFrame(c, c.Body, live)
	f.locals = append(f.locals, local{"rollout", expr.Value{Data: p.Rollout.value()}})
	if open, err := e.WaitFor.Bool(f); open || f.outcome(err) != nil {
		return f.outcome(err)
	}
	return holdf(Progressing, "waits until its waitFor holds: %s", e.WaitFor)
}

// needsFinalizer tells whether the parent lacks a finalizer that it needs: because the rule asks
// for one, or because garbage collection will not take one of its children.
func (p *planner) needsFinalizer() bool {
	if p.parent() == nil {
		return false
	}
	needed := p.rule().Finalizer != "" || slices.ContainsFunc(p.Entries, func(entry *Entry) bool {
		return !entry.OutliveParent && slices.ContainsFunc(entry.Children, func(c *Child) bool {
			return (entry.Ownership == rule.Patch || !p.claimant.CanOwn(c.Ref)) && (c.standing == ours || c.Next != nil && c.Hold == nil)
		})
	})
	return needed && !slices.Contains(p.parent().Finalizers(), p.rule().FinalizerName())
}
