package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

// Leftover is one of our objects that no entry is known to want.
type Leftover struct {
	Live  *object.Object
	Claim *object.Claim
	Fate  Fate
	// Next is the write that removes or marks it, even if it must wait.
	Next *Action
	// Hold is why it is still there, if that needs saying.
	Hold *Hold

	// entry is the one that made it, if the rule still has that.
	entry *rule.Entry
}

// Fate is what becomes of a leftover.
type Fate string

// The fates.
const (
	// Removed is deleted or unpatched, now or once its turn comes.
	Removed  Fate = "removed"
	Marked   Fate = "marked"
	Retained Fate = "retained"
	// Held may be unwanted only because the rule was edited, and waits for dynamicctl prune.
	Held Fate = "held"
	// Undecided may still be wanted by an entry that could not be evaluated.
	Undecided Fate = "undecided"
)

// collectLeftovers lists our objects that are not among the wanted.
func (p *planner) collectLeftovers() error {
	stamped, err := p.View.Stamped()
	for _, live := range stamped {
		if p.wanted[live.Ref] != nil {
			continue
		}
		if claim, _ := p.Memo.of(live).ownership(p.claimant); claim != nil {
			p.Leftovers = append(p.Leftovers, &Leftover{Live: live, Claim: claim, entry: p.maker(live, claim)})
		}
	}
	slices.SortFunc(p.Leftovers, func(a, b *Leftover) int { return a.Live.Compare(b.Live.Ref) })
	return err
}

// maker finds the entry that a stamp is from: by its selection, or else by its id.
func (p *planner) maker(live *object.Object, claim *object.Claim) *rule.Entry {
	named := p.rule().Entry(claim.Entry)
	if named != nil && named.Selection == claim.Selection {
		return named
	}
	if renamed := first(p.rule().Entries, func(e *rule.Entry) bool { return e.Selection == claim.Selection }); renamed != nil {
		return renamed
	}
	if named != nil && named.Type().GroupKind() == live.GroupKind() {
		return named
	}
	return nil
}

func (p *planner) planLeftovers() {
	_ = p.collectLeftovers() // What cannot be seen is not deleted, and the entries report their own kinds.
	for _, l := range p.Leftovers {
		l.Fate = p.fate(l)
	}
	// Only one leftover of each entry is needed to tell who must wait, however many there are.
	var leaving []*Leftover
	for _, l := range p.Leftovers {
		sameSource := func(other *Leftover) bool { return other.entry == l.entry && other.Claim.Depth == l.Claim.Depth }
		if l.Fate == Removed && !slices.ContainsFunc(leaving, sameSource) {
			leaving = append(leaving, l)
		}
	}
	for _, l := range p.Leftovers {
		switch l.Fate {
		case Removed:
			p.remove(l, p.removalWait(l, leaving))
		case Marked:
			p.mark(l)
		case Held:
			l.Hold = holdf(PruneHeld, "is no longer wanted after an edit of the rule; dynamicctl prune %s removes it", p.rule().Name)
		case Retained, Undecided:
		}
	}
}

func (p *planner) fate(l *Leftover) Fate {
	policy := l.Claim.Prune
	if l.entry != nil && l.entry.Prune != rule.Delete {
		policy = l.entry.Prune
	}
	canMark := l.entry != nil && l.entry.Prune == rule.Mark
	// With the same selection, only the parent or an input can have made it unwanted.
	ruleUnchanged := l.entry != nil && l.entry.Selection == l.Claim.Selection && (policy != rule.Mark || canMark)
	allowed := p.ReleaseHeld || p.rule().PruneOnRuleChange && p.Trial == ""
	if trial, adopted := strings.CutPrefix(l.Claim.Canary, adoptedBy); slices.Contains(p.Withdrawn, trial) {
		allowed = p.ReleaseHeld || !adopted
	}
	switch {
	case l.Live.Deleting:
		return Removed
	case policy == rule.Retain || l.Claim.Prune == rule.Retain:
		return Retained
	case slices.ContainsFunc(p.Entries, func(e *Entry) bool { return p.mayWant(e, l) }):
		return Undecided
	case canMark && (ruleUnchanged || allowed || l.Live.ManagedBy(MarkManager, false) || l.Live.ManagedBy(MarkManager, true)):
		return Marked
	case ruleUnchanged || allowed:
		return Removed
	}
	return Held
}

// mayWant tells whether an entry might want a leftover after all. Its maker must be wholly
// evaluated. Another entry of the kind may be taking the name over, which a failure can hide.
func (p *planner) mayWant(e *Entry, l *Leftover) bool {
	if e.Type().GroupKind() != l.Live.GroupKind() {
		return false
	}
	if e.Entry == l.entry || l.entry == nil {
		return !e.whole() || p.firstLagging(e.SelectedBy) != nil
	}
	return slices.ContainsFunc(e.Holds, func(hold *Hold) bool { return hold.Reason.Failed() })
}

func (p *planner) removalWait(l *Leftover, leaving []*Leftover) *Hold {
	if l.Claim.Prune == rule.DeleteWhenReady || l.entry != nil && l.entry.Prune == rule.DeleteWhenReady {
		if unready := p.firstUnready(p.rule().Entries); unready != nil {
			return waitf("is removed once %s is ready", unready.ID)
		}
	}
	dependent := first(leaving, func(other *Leftover) bool {
		if other.entry != nil && l.entry != nil {
			return other.entry.DependsOn(l.entry)
		}
		return l.entry == nil && other.entry == nil && other.Claim.Depth > l.Claim.Depth
	})
	if dependent != nil {
		return waitf("is removed once %s is gone", dependent.Live.SeenFrom(p.Namespace()))
	}
	return nil
}

// remove deletes or unpatches a leftover, unless it must wait.
func (p *planner) remove(l *Leftover, wait *Hold) {
	switch {
	case l.Claim.Patch:
		l.Next = p.unpatch(l.Live, l.Claim)
	case l.Live.Deleting:
		p.releaseJob(l.Live)
		l.Hold = holdf(Progressing, "is being deleted")
		return
	default:
		l.Next = &Action{Verb: Delete, Method: Remove, Type: l.Live.Type(), Ref: l.Live.Ref, Live: l.Live, Hash: string(Delete)}
	}
	if l.Hold = wait; l.Hold == nil {
		l.Hold = p.take(l.Next)
	}
}

func (p *planner) mark(l *Leftover) {
	f := p.newFrame()
	value, err := l.entry.Mark.Render(f)
	mark := child.DropNulls(object.Map(value))
	if err == nil && object.Map(value) == nil {
		err = fmt.Errorf("mark must give a map, not %s", expr.Describe(value))
	}
	if l.Hold = f.outcome(err); l.Hold != nil {
		return
	}
	var status map[string]any
	if p.entry(l.entry).rendering.kind.HasStatus {
		status = object.Map(mark, "status")
		delete(mark, "status")
	}
	switch live := l.Live; {
	case len(mark) > 0 && !child.Covers(live.Fields(MarkManager, false), mark, live.Value()):
		body := object.Merge(mark, object.With(live.Type().New(live.Namespace, live.Name), live.UID, "metadata", "uid"))
		l.Next = &Action{Type: live.Type(), Ref: live.Ref, Live: live, Manager: MarkManager, Body: body, Hash: object.Hash(string(object.Encode(mark)))}
	case status != nil:
		l.Next = p.statusAction(live, MarkManager, status)
	}
	if l.Next != nil {
		l.Next.Verb = Mark
		l.Hold = p.take(l.Next)
	}
}
