package plan

import "github.com/dynamicctl/dynamicctl/internal/object"

// Sweep plans for a parent that is gone, of which the request has only the type and the name. It
// does the garbage collector's work where no owner reference reaches. A finalizer alone cannot
// promise that: the API server loses one that is added while the parent is being deleted, people
// take them off, and a write that was given up on can land after the teardown.
func Sweep(request Request) []*Action {
	p := newPlanner(request)
	// A kind that cannot be read may hold the only sign that the children were orphaned.
	if p.collectLeftovers() != nil {
		return nil
	}
	orphaning := p.orphaning()
	for _, l := range p.Leftovers {
		switch {
		// The rule may have had another kind of parent before, and a backup's parent may be yet to be restored.
		case l.Claim.Owner != p.parent().GroupKind().String() || !l.Live.AppliedBy(l.Claim.Manager()) || l.Live.Deleting:
		case orphaning || l.outlivesParent():
			p.retain(l)
		default:
			p.remove(l, nil)
			l.Next.IfUnchanged = true // A later version may have been orphaned.
		}
	}
	return p.Actions
}

// ReleaseJobs plans for the Jobs of a parent that the rule no longer serves, on which no outcome can be recorded.
func ReleaseJobs(stamped ...*object.Object) []*Action {
	var actions []*Action
	for _, live := range stamped {
		if action := dropFinalizers(live, []string{object.OutcomeFinalizer}); action != nil && live.Deleting {
			actions = append(actions, action)
		}
	}
	return actions
}
