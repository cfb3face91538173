package plan

import (
	"errors"
	"slices"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/secret"
)

// Entry is an entry of the rule, as it stands for this parent.
type Entry struct {
	*rule.Entry
	Children []*Child
	// Holds concern the entry as a whole, or items that have no name.
	Holds []*Hold

	rendering *rendering
	planner   *planner
	// The answers of current and ready, once asked for.
	isCurrent, isReady *bool
}

// Child is a wanted child, and how it stands in the cluster.
type Child struct {
	*Rendered
	Entry *Entry
	// Live is what stands at the child's name, whoever it belongs to.
	Live *object.Object
	// Next is the write that the child needs, even if it must wait.
	Next *Action
	// Hold is why Next is not taken, or why there is none. It says nothing about readiness.
	Hold *Hold

	standing standing
	claim    *object.Claim
	// inSync is set if the live child has all that the render says.
	inSync bool
	// trigger is the hash of the rollout trigger, and staged is set if its change is part of a rollout.
	trigger   string
	staged    bool
	stageHold *Hold
	health    *child.Health
	standIn   *object.Object
}

type standing int

const (
	unknown standing = iota
	absent
	ours
	adoptable
	// foreign is somebody else's object, which is left alone.
	foreign
	// supplied is somebody else's object that serves as it is.
	supplied
	// finished is a Job that ran with this render and was cleaned up.
	finished
)

// entry renders an entry and finds its children in the cluster, once for each plan.
func (p *planner) entry(e *rule.Entry) *Entry {
	if entry := p.entries[e]; entry != nil {
		return entry
	}
	rendering := p.render(e)
	entry := &Entry{Entry: e, rendering: rendering, planner: p, Children: make([]*Child, 0, len(rendering.children))}
	p.entries[e] = entry
	for _, rendered := range rendering.children {
		c := &Child{Rendered: rendered, Entry: entry, Hold: rendered.problem}
		p.locate(c)
		if twin := p.wanted[c.Ref]; twin != nil {
			// Neither is written, since either could be the mistake.
			c.Hold = holdf(RenderFailed, "is wanted twice, by %s and by %s", twin.Entry.ID, e.ID)
			if twin.Entry == entry {
				c.Hold = holdf(RenderFailed, "is wanted twice, by two items of %s", e.ID)
			}
			twin.Hold, twin.inSync, c.inSync = c.Hold, false, false
			twin.Entry.isCurrent, twin.Entry.isReady = nil, nil
		}
		p.wanted[c.Ref] = c
		entry.Children = append(entry.Children, c)
	}
	return entry
}

// locate finds what stands at a child's name, and judges whose that is.
func (p *planner) locate(c *Child) {
	e := c.Entry
	live, err := p.View.Child(e.Type(), c.Ref)
	if live == nil && err == nil && (e.Ownership == rule.Patch || e.Generate != nil) {
		live, err = p.View.Get(e.Type(), c.Ref, false)
	}
	hold := func(hold *Hold) {
		if c.Hold == nil {
			c.Hold = hold
		}
	}
	if err != nil {
		hold(unreadable(ApplyFailed, err))
		return
	}
	c.Live, c.standing = live, p.standingOf(c, live)
	switch {
	case c.standing == absent && e.Ownership == rule.Patch:
		hold(holdf(WaitingForInput, "does not exist, so it cannot be patched"))
	case c.standing == foreign && p.claimant.Rival(live) != "":
		hold(holdf(Conflict, "exists already and belongs to %s", p.claimant.Rival(live)))
	case c.standing == foreign:
		hold(holdf(Conflict, "exists already and is not this parent's; delete it, or let the rule say ownership: Adopt"))
	case c.standing == supplied || c.standing == finished:
		c.inSync = c.Hold == nil
	case c.standing == ours && c.Hold == nil:
		c.inSync = c.claim.Render == c.hash && !live.Deleting && p.contentHolds(c) && p.followUp(c) == nil
	}
}

func (p *planner) standingOf(c *Child, live *object.Object) standing {
	e := c.Entry
	if live == nil {
		if _, ran := p.state.outcome(c); ran {
			return finished
		}
		return absent
	}
	claim, controlled := p.Memo.of(live).ownership(p.claimant)
	switch {
	case claim != nil:
		c.claim = claim
		return ours
	case e.Ownership == rule.Patch:
		return adoptable
	case !controlled && len(c.Generate) > 0 && len(p.lacking(c, live)) == 0:
		return supplied
	case p.claimant.Rival(live) != "":
		return foreign
	case controlled || e.Ownership == rule.Adopt || p.Preview == Offline:
		return adoptable
	}
	return foreign
}

// lacking lists the generators whose value a live Secret does not have.
func (p *planner) lacking(c *Child, live *object.Object) []secret.Spec {
	return slices.DeleteFunc(slices.Clone(c.Generate), func(spec secret.Spec) bool {
		return live != nil && object.Text(p.Memo.of(live).value(), "data", spec.Key) != ""
	})
}

// seen returns the object that the child's variable shows, or nil.
func (p *planner) seen(c *Child) *object.Object {
	if p.standsIn(c) {
		if c.standIn == nil {
			c.standIn = object.FromValue(p.asRendered(c))
		}
		return c.standIn
	}
	if c.standing == ours || c.standing == supplied {
		return c.Live
	}
	return nil
}

// standsIn tells whether a preview shows the child as it will be, not as it is.
func (p *planner) standsIn(c *Child) bool {
	switch {
	case p.Preview == Exact || c.inSync || c.Body == nil:
		return false
	case c.standing == ours:
		// Offline, a child that is given stays as it is while it waits, so that a test can show the wait.
		return p.Preview == Ahead || p.firstUnready(c.Entry.Predecessors) == nil
	}
	return c.standing == adoptable || c.standing == absent && c.Entry.Ownership != rule.Patch
}

func (p *planner) asRendered(c *Child) map[string]any {
	value := c.Body
	if c.Live != nil {
		live := p.Memo.of(c.Live).value()
		for _, key := range p.generatedKeys(c) {
			value = object.With(value, object.Get(live, "data", key), "data", key)
		}
		if c.standing == ours && !c.claim.Patch {
			live = object.With(live, nil, "data") // A key that the render has dropped will go.
		}
		value = object.Merge(live, value)
	}
	for _, spec := range p.lacking(c, c.Live) {
		value = object.Merge(value, map[string]any{"data": spec.Placeholders()})
	}
	return value
}

func (p *planner) childVariable(entry *Entry) *result {
	objects, sensitive := []*object.Object{}, false
	for _, c := range entry.Children {
		if o := p.seen(c); o != nil {
			objects, sensitive = append(objects, o), sensitive || c.Sensitive || c.claim != nil && c.claim.Sensitive
		}
	}
	r := p.objectsResult(objects, entry.Many())
	r.secret = r.secret || sensitive
	return r
}

// whole tells whether the entry was wholly evaluated.
func (e *Entry) whole() bool {
	return len(e.rendering.problems) == 0 && !slices.ContainsFunc(e.Children, func(c *Child) bool {
		return c.problem != nil || c.standing == unknown || c.Hold != nil && c.Hold.Reason == RenderFailed
	})
}

// current tells whether the entry's children exist and are up to date. A render that rests on
// children which are not is provisional, and so not up to date either.
func (e *Entry) current() bool {
	if e.isCurrent == nil {
		e.isCurrent = new(len(e.rendering.problems) == 0 && (len(e.Children) == 0 && e.planner.firstLagging(e.SelectedBy) == nil ||
			e.planner.firstLagging(e.Uses) == nil && !slices.ContainsFunc(e.Children, func(c *Child) bool { return !c.inSync && !e.planner.standsIn(c) })))
	}
	return *e.isCurrent
}

// ready tells whether the entry is up to date and ready.
func (e *Entry) ready() bool {
	if e.isReady == nil {
		e.isReady = new(e.current() && !slices.ContainsFunc(e.Children, func(c *Child) bool { return !c.Health().Ready }))
	}
	return *e.isReady
}

func (p *planner) firstLagging(entries []*rule.Entry) *rule.Entry {
	return first(entries, func(e *rule.Entry) bool { return !p.entry(e).current() })
}

func (p *planner) firstUnready(entries []*rule.Entry) *rule.Entry {
	return first(entries, func(e *rule.Entry) bool { return !p.entry(e).ready() })
}

func first[T any](list []*T, matches func(*T) bool) *T {
	if at := slices.IndexFunc(list, matches); at >= 0 {
		return list[at]
	}
	return nil
}

// Health tells whether the child is up to date and ready.
func (c *Child) Health() child.Health {
	if c.health == nil {
		c.health = new(c.Entry.planner.judgeHealth(c))
	}
	return *c.health
}

func (p *planner) judgeHealth(c *Child) child.Health {
	switch {
	case c.standing == finished:
		succeeded, _ := p.state.outcome(c)
		return child.Health{Ready: succeeded, Failed: !succeeded, Message: "failed and was cleaned up; it runs again when its render changes"}
	case c.standing == ours && c.Live.Deleting:
		return child.Health{Message: "is being deleted"}
	case c.inSync:
		return p.healthOf(c, c.Live, c.Body)
	case p.standsIn(c) && (c.standing != ours || c.Live.Field("status") == nil):
		return p.healthOf(c, p.seen(c), c.Body)
	case c.standing == absent:
		return child.Health{Message: "does not exist yet"}
	}
	return child.Health{Message: "is not up to date yet"}
}

// healthOf judges a live object against what it is meant to be.
func (p *planner) healthOf(c *Child, live *object.Object, meant map[string]any) child.Health {
	facts := p.Memo.of(live)
	if facts.isStale() {
		return child.Health{Message: "has not reported on its latest change yet"}
	}
	if c.Entry.Ready == nil {
		return facts.defaultHealth()
	}
	f := p.childFrame(c, meant, facts.value())
	ready, err := c.Entry.Ready.Bool(f)
	failure, _ := errors.AsType[*expr.Error](err)
	switch {
	case f.hold != nil:
		return child.Health{Message: "is not ready: " + f.hold.Message}
	case failure != nil && failure.Raised:
		return child.Health{Failed: true, Message: failure.Cause.Error()}
	case err != nil:
		// A status that is not filled in yet trips many an expression, so this is no failure.
		return child.Health{Message: "is not ready: " + err.Error()}
	}
	if ready {
		return child.Health{Ready: true}
	}
	return child.Health{Message: "is not ready: it needs " + c.Entry.Ready.String()}
}

// childFrame is the scope of waitFor, ready and trigger.
func (p *planner) childFrame(c *Child, meant, live map[string]any) *frame {
	sensitive := c.Sensitive || c.GroupKind() == object.Secret.GroupKind()
	var liveValue any
	if live != nil {
		liveValue = live
	}
	return p.newFrame(
		local{"item", c.item},
		local{"child", expr.Value{Data: meant, Secret: sensitive, Objects: true}},
		local{"live", expr.Value{Data: liveValue, Secret: sensitive, Objects: true}})
}

// Absence says why an entry that has neither children nor holds wants nothing.
func (e *Entry) Absence() string { return e.rendering.absence }

// Supplied tells whether somebody else's object serves as the child.
func (c *Child) Supplied() bool { return c.standing == supplied }

// Manifest is the child as a preview prints it: its body, with placeholders for what is generated.
func (c *Child) Manifest() map[string]any {
	manifest := c.Body
	for _, spec := range c.Generate {
		manifest = object.Merge(manifest, map[string]any{"data": spec.Placeholders()})
	}
	return manifest
}
