package plan

import (
	"slices"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// tearDown plans for a parent that is being deleted. It reads stamps only, so that no broken
// expression and no missing input can block it.
func (p *planner) tearDown() {
	err := p.collectLeftovers()
	if err != nil {
		p.holds = append(p.holds, unreadable(ApplyFailed, err))
	}
	orphaning := p.orphaning()
	turn, remaining := -1, false
	for _, l := range p.Leftovers {
		// Without a finalizer in the rule, garbage collection takes what an owner reference reaches.
		collected := p.rule().Finalizer == "" && !l.Claim.Patch && p.claimant.CanOwn(l.Live.Ref)
		l.Fate = Removed
		if orphaning || collected || l.outlivesParent() {
			p.retain(l)
			remaining = remaining || l.Next != nil
			continue
		}
		turn, remaining = max(turn, p.teardownRank(l)), true
	}
	for _, l := range p.Leftovers {
		switch {
		case l.Fate == Retained:
		case p.teardownRank(l) < turn:
			p.remove(l, waitf("is removed after later entries"))
		default:
			p.remove(l, nil)
		}
	}
	p.TornDown = !remaining && err == nil
}

func (l *Leftover) outlivesParent() bool {
	return l.Claim.Outlive || l.entry != nil && l.entry.OutliveParent
}

// retain lets an object stay after its parent. Its stamp must then name no owner, or Sweep would take it.
func (p *planner) retain(l *Leftover) {
	l.Fate = Retained
	p.releaseJob(l.Live)
	if l.Claim.Owner == "" {
		return
	}
	stamp := l.Claim.Stamp
	stamp.Owner = ""
	key, value := stamp.Annotation(l.Live.Ref)
	l.Next = patchAction(l.Live, Restamp, map[string]any{"metadata": map[string]any{"annotations": map[string]any{key: value}}})
	l.Hold = p.take(l.Next)
}

// orphaning tells whether the parent was deleted with --cascade=orphan. The garbage collector may
// have finished with that already, which shows only in the owner references that it has removed.
func (p *planner) orphaning() bool {
	referenced := slices.DeleteFunc(slices.Clone(p.Leftovers), func(l *Leftover) bool {
		return l.Claim.Patch || l.Claim.Outlive || !p.claimant.CanOwn(l.Live.Ref)
	})
	return p.parent().Orphaning.Load() ||
		len(referenced) > 0 && !slices.ContainsFunc(referenced, func(l *Leftover) bool {
			_, controlled := l.Live.Controller()
			return controlled
		})
}

// teardownRank is higher for what goes earlier. The rule's order has dependents last, and entries
// that it no longer has go before all others.
func (p *planner) teardownRank(l *Leftover) int {
	if l.entry != nil {
		return l.entry.Order
	}
	return len(p.rule().Entries) + l.Claim.Depth
}

// ParentUpdate returns the write that stores the plan's finalizer and state on the parent, or nil.
func (p *Plan) ParentUpdate() *Action {
	if p.Parent == nil {
		return nil
	}
	metadata := map[string]any{}
	if p.AddFinalizer {
		metadata["finalizers"] = object.Values(append(p.Parent.Finalizers(), p.Rule.FinalizerName()))
	}
	if p.State != p.planner.Request.State {
		var state any
		if p.State != "" {
			state = p.State
		}
		metadata["annotations"] = map[string]any{object.StatePrefix + p.Rule.Name: state}
	}
	if len(metadata) == 0 {
		return nil
	}
	return patchAction(p.Parent, Update, map[string]any{"metadata": metadata})
}

// ReleaseParent returns the write that takes our finalizers off a parent, or nil.
func ReleaseParent(parent *object.Object, finalizers []string) *Action {
	return dropFinalizers(parent, finalizers)
}

// Forget returns the write that takes a rule's finalizers and marks off a parent or a child, or nil.
// All else stays, the owner reference too.
func Forget(live *object.Object, rule string, finalizers []string) *Action {
	labels, annotations := map[string]any{}, map[string]any{}
	if live.Annotation(object.StatePrefix+rule) != "" {
		annotations[object.StatePrefix+rule] = nil
	}
	for _, claim := range live.Claims {
		if claim.Rule != rule {
			continue
		}
		key, _ := claim.Annotation(live.Ref)
		annotations[key] = nil
		if claim.Patch {
			labels[object.PatchPrefix+rule] = nil
			continue
		}
		finalizers = append(slices.Clip(finalizers), object.OutcomeFinalizer)
		labels[object.RuleLabel], labels[object.ParentLabel], labels[object.ShardLabel] = nil, nil, nil
	}
	action := dropFinalizers(live, finalizers)
	if len(annotations) == 0 {
		return action
	}
	if action == nil {
		action = patchAction(live, Release, nil)
	}
	metadata := object.Map(action.Body, "metadata")
	metadata["labels"], metadata["annotations"] = labels, annotations
	return action
}
