package plan

import (
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/secret"
)

// Verb says what an action is for.
type Verb string

// The verbs.
const (
	Create Verb = "create"
	// Update follows a change of the render, and Repair a change that somebody else made.
	Update Verb = "update"
	Repair Verb = "repair"
	// Restamp changes only the operator's own marks.
	Restamp Verb = "restamp"
	Adopt   Verb = "adopt"
	// Patch is the first write to an object that stays somebody else's.
	Patch  Verb = "patch"
	Delete Verb = "delete"
	Mark   Verb = "mark"
	Unmark Verb = "unmark"
	// Unpatch takes our fields off somebody else's object.
	Unpatch Verb = "unpatch"
	// Release takes our finalizer or marks off an object.
	Release   Verb = "release"
	SetStatus Verb = "status"
)

// Method is the request that carries an action out.
type Method int

// The methods.
const (
	Apply Method = iota
	ApplyStatus
	MergePatch
	Remove
)

// MarkManager owns the fields that prune: Mark sets, so that they can be taken off again.
const MarkManager = object.Manager + "-mark"

// Action is one write.
type Action struct {
	Verb   Verb
	Method Method
	Type   object.Type
	Ref    object.Ref
	// Live is the object as the plan saw it, and nil for Create.
	Live    *object.Object
	Manager string
	// Body is complete with its preconditions, but for the values in Generate.
	Body     map[string]any
	Generate []secret.Spec
	// Stamp is the one in Body, if any.
	Stamp *object.Stamp
	// Replace allows deleting the object if an immutable field is in the way.
	Replace bool
	// IfUnchanged lets a delete hold only for the version that the plan saw.
	IfUnchanged bool
	// Hash is the same for actions that aim at the same result.
	Hash string
}

// take adds an action to the plan, or returns why not.
func (p *planner) take(action *Action) *Hold {
	if p.blocked != nil {
		return p.blocked
	}
	if failure, failed := p.Failures[action.Ref]; failed && failure.Hash == action.Hash {
		return &failure.Hold
	}
	p.Actions = append(p.Actions, action)
	return nil
}

// adoptedBy begins Stamp.Canary on an object that a trial took over, and so must not delete.
const adoptedBy = "adopted:"

// stamp is what a child should be stamped with.
func (p *planner) stamp(c *Child) object.Stamp {
	e := c.Entry
	stamp := object.Stamp{
		Rule: p.rule().Name, Parent: p.claimant.ParentKey(), Entry: e.ID, Render: c.hash, Selection: e.Selection, Depth: e.Depth,
		Outlive: e.OutliveParent, Trigger: c.trigger, Sensitive: c.Sensitive, Patch: e.Ownership == rule.Patch,
	}
	if e.Prune != rule.Delete {
		stamp.Prune = e.Prune
	}
	if p.parent() != nil && !e.OutliveParent && !p.ownedByReference(c) {
		stamp.Owner = p.parent().GroupKind().String()
	}
	switch {
	case c.claim != nil:
		stamp.Wave, stamp.Canary = c.claim.Wave, c.claim.Canary
		if slices.Contains(p.Withdrawn, strings.TrimPrefix(stamp.Canary, adoptedBy)) {
			stamp.Canary = "" // Another revision wants it too, so it is no longer the failed one's.
		}
	case c.Live == nil || stamp.Patch:
		stamp.Canary = p.Trial
	case p.Trial != "":
		stamp.Canary = adoptedBy + p.Trial
	}
	stamp.Generated = strings.Join(p.generatedKeys(c), ",")
	if c.staged {
		stamp.Wave = p.state.Wave
	}
	return stamp
}

// generatedKeys lists the keys whose live values are kept. A value outlasts its generator, since an
// edit of the rule, or an operator that still has the old rule, must not lose it.
func (p *planner) generatedKeys(c *Child) []string {
	var keys []string
	for _, spec := range c.Generate {
		keys = append(keys, spec.Keys()...)
	}
	if c.claim != nil && c.claim.Generated != "" {
		for key := range strings.SplitSeq(c.claim.Generated, ",") {
			if object.Get(c.Body, "data", key) == nil && object.Get(p.Memo.of(c.Live).value(), "data", key) != nil {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// ownedByReference tells whether garbage collection takes the child with its parent.
func (p *planner) ownedByReference(c *Child) bool {
	return !c.Entry.OutliveParent && c.Entry.Ownership != rule.Patch && p.claimant.CanOwn(c.Ref)
}

// manifest is the child's body with the operator's marks, and without a status that goes separately.
func (p *planner) manifest(c *Child, stamp object.Stamp) map[string]any {
	key, value := stamp.Annotation(c.Ref)
	marks := map[string]any{"annotations": map[string]any{key: value}, "labels": p.labels(stamp)}
	if p.ownedByReference(c) {
		marks["ownerReferences"] = append(slices.Clip(object.List(c.Body, "metadata", "ownerReferences")), p.claimant.OwnerReference())
	}
	if cleansItselfUp(c) && (c.Live == nil || !c.Live.Deleting) {
		marks["finalizers"] = append(slices.Clip(object.List(c.Body, "metadata", "finalizers")), object.OutcomeFinalizer)
	}
	body := object.With(c.Body, object.Merge(object.Map(c.Body, "metadata"), marks), "metadata")
	if c.Entry.rendering.kind.HasStatus {
		delete(body, "status")
	}
	return body
}

func (p *planner) labels(stamp object.Stamp) map[string]any {
	if stamp.Patch {
		return map[string]any{object.PatchPrefix + stamp.Rule: "true"}
	}
	labels := map[string]any{object.RuleLabel: stamp.Rule}
	if p.parent() != nil {
		labels[object.ParentLabel] = object.DNSLabel(p.parent().Name)
	}
	if p.Shard != "" {
		labels[object.ShardLabel] = p.Shard
	}
	return labels
}

// contentHolds tells whether a child whose stamp has the right render has not drifted since.
func (p *planner) contentHolds(c *Child) bool {
	if len(c.Generate) > 0 && len(p.lacking(c, c.Live)) > 0 {
		return false
	}
	if !c.claim.Intact.Load() {
		var want any = p.manifest(c, c.claim.Stamp)
		for _, path := range c.ignored {
			want = child.Without(want, path)
		}
		c.claim.Intact.Store(child.Covers(c.Live.Fields(c.claim.Manager(), false), object.Map(want), c.Live.Value()))
	}
	return c.claim.Intact.Load()
}

// marksHold tells whether a child has the marks that it should.
func (p *planner) marksHold(c *Child, stamp object.Stamp) bool {
	_, controlled := p.Memo.of(c.Live).ownership(p.claimant)
	return c.claim.Stamp == stamp && (controlled || !p.ownedByReference(c))
}

// nextAction is the write that brings a child closer to its render, or nil.
func (p *planner) nextAction(c *Child) *Action {
	stamp := p.stamp(c)
	switch {
	case c.standing == absent:
		return p.applyAction(c, Create, stamp)
	case c.standing == adoptable && stamp.Patch:
		return p.applyAction(c, Patch, stamp)
	case c.standing == adoptable:
		return p.applyAction(c, Adopt, stamp)
	case c.standing != ours:
		return nil
	case c.claim.Patch != stamp.Patch && c.claim.Patch:
		return p.unpatch(c.Live, c.claim)
	case c.claim.Render != c.hash:
		return p.applyAction(c, Update, stamp)
	case !c.inSync && !p.contentHolds(c):
		return p.applyAction(c, Repair, stamp)
	case !p.marksHold(c, stamp):
		return p.applyAction(c, Restamp, stamp)
	case c.inSync:
		return nil
	}
	return p.followUp(c)
}

// absentVersion is a resourceVersion that no object has. An apply with it creates the object, or
// fails with a conflict if one exists, so that creating needs no read and overwrites nothing.
const absentVersion = "1"

func (p *planner) applyAction(c *Child, verb Verb, stamp object.Stamp) *Action {
	action := &Action{
		Verb: verb, Type: c.Entry.Type(), Ref: c.Ref, Live: c.Live, Manager: stamp.Manager(), Stamp: &stamp, Hash: c.hash,
		Replace: c.Entry.Replace, Generate: p.lacking(c, c.Live),
	}
	if p.Preview == Offline {
		return action // Nothing will be sent.
	}
	body := p.manifest(c, stamp)
	if c.Live == nil {
		action.Body = object.With(body, absentVersion, "metadata", "resourceVersion")
		return action
	}
	body = object.With(body, c.Live.UID, "metadata", "uid")
	// What is taken from the live object, or taken over, must not have changed since we saw it.
	if c.standing == adoptable || len(c.ignored) > 0 || stamp.Generated != "" {
		body = object.With(p.withLiveValues(c, body, action), c.Live.ResourceVersion, "metadata", "resourceVersion")
	}
	action.Body = body
	return action
}

func (p *planner) withLiveValues(c *Child, body map[string]any, action *Action) map[string]any {
	live, owned := p.Memo.of(c.Live).value(), c.Live.Fields(action.Manager, false)
	for _, path := range c.ignored {
		// A patch has no creation, so its first write sets what is not set yet.
		if unset := object.Equal(child.Without(live, path), live); !unset || c.standing != adoptable {
			body = object.Map(child.Resend(body, path, owned, live))
		}
	}
	for _, key := range p.generatedKeys(c) {
		body = object.With(body, object.Get(live, "data", key), "data", key)
	}
	return body
}

// followUp is the write that a child needs after its apply, or nil.
func (p *planner) followUp(c *Child) *Action {
	manager := c.claim.Manager()
	if status := object.Map(c.Body, "status"); c.Entry.rendering.kind.HasStatus && (status != nil || c.Live.ManagedBy(manager, true)) {
		if action := p.statusAction(c.Live, manager, status); action != nil {
			return action
		}
	}
	if action := withdraw(c.Live, MarkManager, Unmark); action != nil {
		return action
	}
	if c.Entry.Copy == nil || c.claim.Patch || p.Memo.of(c.Live).exactFor == c.hash {
		return nil
	}
	extras := child.Extras(c.Body, c.Live.Value(), exactSections(c.Ref), c.ignored)
	if extras == nil {
		p.Memo.of(c.Live).exactFor = c.hash
		return nil
	}
	action := patchAction(c.Live, Repair, extras)
	action.Hash, action.Replace = c.hash, c.Entry.Replace
	return action
}

// statusAction writes a status through its subresource, unless the object has it.
func (p *planner) statusAction(live *object.Object, manager string, status map[string]any) *Action {
	hash := object.Hash(manager, string(object.Encode(status)))
	owned := object.Map(live.Fields(manager, true), "f:status")
	if sent := live.SentStatus.Load(); sent != nil && *sent == hash || child.Holds(owned, status, live.Field("status")) {
		return nil
	}
	// The status subresource ignores a UID, so only the resourceVersion guards against a namesake.
	body := object.With(live.Type().New(live.Namespace, live.Name), live.ResourceVersion, "metadata", "resourceVersion")
	if status != nil {
		body["status"] = status
	}
	return &Action{Verb: SetStatus, Method: ApplyStatus, Type: live.Type(), Ref: live.Ref, Live: live, Manager: manager, Body: body, Hash: hash}
}

// withdraw takes off what one of our managers set, by applying nothing in its name. It gives nil
// once that manager has nothing left.
func withdraw(live *object.Object, manager string, verb Verb) *Action {
	action := &Action{Verb: verb, Type: live.Type(), Ref: live.Ref, Live: live, Manager: manager, Hash: string(verb)}
	switch {
	case live.ManagedBy(manager, true):
		action.Method = ApplyStatus
	case !live.ManagedBy(manager, false):
		return nil
	}
	action.Body = object.Merge(live.Type().New(live.Namespace, live.Name),
		map[string]any{"metadata": map[string]any{"uid": live.UID, "resourceVersion": live.ResourceVersion}})
	return action
}

// patchAction is a merge patch that holds only for the version that we saw.
func patchAction(live *object.Object, verb Verb, patch map[string]any) *Action {
	return &Action{
		Verb: verb, Method: MergePatch, Type: live.Type(), Ref: live.Ref, Live: live, Manager: object.Manager, Hash: string(verb),
		Body: object.With(patch, live.ResourceVersion, "metadata", "resourceVersion"),
	}
}

// unpatch takes our fields off a patched object. If it was restored from a backup, nothing says
// which fields those were, and only the marks go.
func (p *planner) unpatch(live *object.Object, claim *object.Claim) *Action {
	if action := withdraw(live, claim.Manager(), Unpatch); action != nil {
		return action
	}
	key, _ := claim.Annotation(live.Ref)
	marks := map[string]any{"annotations": map[string]any{key: nil}}
	if !slices.ContainsFunc(live.Claims, func(other *object.Claim) bool { return other != claim && other.Patch && other.Rule == claim.Rule }) {
		marks["labels"] = map[string]any{object.PatchPrefix + claim.Rule: nil}
	}
	return patchAction(live, Unpatch, map[string]any{"metadata": marks})
}

// Stamped is the child's manifest with the operator's marks, as it would be stored.
func (c *Child) Stamped() map[string]any {
	p := c.Entry.planner
	return object.Merge(c.Manifest(), p.manifest(c, p.stamp(c)))
}

// Outcome completes a prediction of the child after its apply with what the follow-ups do.
func (c *Child) Outcome(applied map[string]any) map[string]any {
	if status := object.Map(c.Body, "status"); status != nil {
		applied = object.Merge(applied, map[string]any{"status": status})
	}
	if c.Entry.Copy != nil && c.Entry.Ownership != rule.Patch {
		applied = object.Merge(applied, child.Extras(c.Body, applied, exactSections(c.Ref), c.ignored))
	}
	return applied
}

// MayDelete tells whether the action could cost an object if the view is behind. Putting an owner
// reference back could: the child may have been orphaned, and would be collected after all.
func (a *Action) MayDelete() bool {
	if a.Verb == Repair && object.Get(a.Body, "metadata", "ownerReferences") != nil {
		_, controlled := a.Live.Controller()
		return !controlled
	}
	return a.Verb == Delete
}
