// Package plan decides what should happen for one parent. It has no client, clock or randomness:
// run, render, diff, test, explain and prune all call it, and differ only in the View they give.
package plan

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/schema"
	"github.com/dynamicctl/dynamicctl/internal/secret"
)

// ErrNotInstalled is what a View's errors wrap for a kind that the cluster does not have.
var ErrNotInstalled = errors.New("is not installed")

// View is the world as one parent sees it. An object is present, absent (nil and no error) or
// unknown (an error), and nothing that is unknown is ever treated as absent.
type View interface {
	Kind(t object.Type) (schema.Kind, error)
	Get(t object.Type, ref object.Ref, metadataOnly bool) (*object.Object, error)
	// List gives objects sorted by namespace and name. The empty namespace means all.
	List(t object.Type, namespace string, selector labels.Selector, metadataOnly bool) ([]*object.Object, error)
	// Child returns what is known to stand at a child's name. It may miss an object that is not ours,
	// which the attempt to create the child then reveals.
	Child(t object.Type, ref object.Ref) (*object.Object, error)
	// Stamped lists the objects that bear this parent's stamp. With an error, there may be more.
	Stamped() ([]*object.Object, error)
	// Fetch returns the state of an http input. A nil request starts no fetch.
	Fetch(input string, request *FetchRequest) Answer
}

// Preview says how far a plan looks ahead.
type Preview int

const (
	// Exact plans the next step from the cluster as it is.
	Exact Preview = iota
	// Ahead lets each child stand as rendered, so that what depends on it can be shown too.
	Ahead
	// Offline is Ahead, and takes an object without a stamp at a child's name for that child.
	Offline
)

// Request is all that a plan is made from.
type Request struct {
	Rule *rule.Rule
	// Parent is nil in a rule without one.
	Parent *object.Object
	// State is the Plan.State that was stored last.
	State string
	View  View
	Now   time.Time

	Preview Preview
	Shard   string
	// IsLoaded tells whether another rule is in force.
	IsLoaded func(rule string) bool
	// Failures are writes that failed, and are not to be tried again yet.
	Failures map[object.Ref]Failure
	// Memo, if given, carries work over from the last plan for the same rule and parent.
	Memo *Memo

	// ReleaseHeld deletes what a rule edit made unwanted, as dynamicctl prune does.
	ReleaseHeld bool
	// Trial names the canary, while the rule's revision is one and may have to be undone.
	Trial string
	// Withdrawn lists canaries that were undone. What they created is deleted.
	Withdrawn []string
}

// Failure is why an Action did not succeed.
type Failure struct {
	// Hash is the action's. Any other action on the object is tried at once.
	Hash string
	Hold
}

// Plan is what should happen next. Executing it changes the view, and the next plan goes on from there.
type Plan struct {
	Rule   *rule.Rule
	Parent *object.Object
	// Entries are in the rule's order. While the parent is deleted there are none.
	Entries []*Entry
	// Leftovers are our objects that are not wanted.
	Leftovers []*Leftover
	// Suspended is set if nothing may be written.
	Suspended bool
	Rollout   Rollout

	// AddFinalizer and State must be stored before any action is taken.
	AddFinalizer bool
	State        string
	// Actions do not depend on each other.
	Actions []*Action
	// TornDown is set once nothing is left that the parent's deletion waits for.
	TornDown bool
	// Wake is when to plan again even if nothing changes, or zero.
	Wake time.Time

	// Mask knows the secret values that went into the plan.
	Mask *secret.Mask

	planner *planner
}

// planner holds the working state of one plan.
type planner struct {
	Request
	*Plan
	claimant child.Claimant
	budget   expr.Budget
	state    state

	results  map[string]*result
	entries  map[*rule.Entry]*Entry
	wanted   map[object.Ref]*Child
	rendered int // bytes
	// holds are the reasons that concern no single entry or child.
	holds []*Hold
	// blocked holds every action back. It is set by a suspend that cannot be evaluated, which may mean true.
	blocked *Hold
	verdict *Verdict
}

// Make plans the next step.
func Make(request Request) *Plan {
	p := newPlanner(request)
	if p.deleting() {
		p.tearDown()
		return p.Plan
	}
	if p.Suspended = p.suspended(); p.Suspended && p.Preview == Exact {
		return p.Plan
	}
	if len(p.holds) > 0 {
		p.blocked = p.holds[0]
	}

	for _, e := range p.rule().Entries {
		p.Entries = append(p.Entries, p.entry(e))
	}
	p.resolveFetches()
	p.recordJobs()
	p.planRollout()
	for _, entry := range p.Entries {
		p.decide(entry)
	}
	p.planLeftovers()
	p.Plan.State = p.state.encode()

	if p.Suspended || p.blocked != nil {
		p.Actions, p.Plan.State = nil, p.Request.State
	} else {
		p.AddFinalizer = p.needsFinalizer()
	}
	return p.Plan
}

func newPlanner(request Request) *planner {
	if request.Memo == nil {
		request.Memo = &Memo{}
	}
	request.Memo.begin(request.Rule)
	p := &planner{
		Request:  request,
		Plan:     &Plan{Rule: request.Rule, Parent: request.Parent, State: request.State, Mask: &secret.Mask{}},
		claimant: child.Claimant{Rule: request.Rule.Name, Parent: request.Parent, IsLoaded: request.IsLoaded},
		results:  map[string]*result{},
		entries:  map[*rule.Entry]*Entry{},
		wanted:   map[object.Ref]*Child{},
	}
	p.planner = p
	p.state = decodeState(request.State, p.claimant.ParentKey())
	p.Mask.Public = p.isPublic()
	if p.parentValue().Secret {
		p.Mask.AddSecret(object.Map(p.parentValue().Data))
	}
	return p
}

func (p *planner) rule() *rule.Rule       { return p.Request.Rule }
func (p *planner) parent() *object.Object { return p.Request.Parent }
func (p *planner) deleting() bool         { return p.parent() != nil && p.parent().Deleting }

// Namespace is the parent's, or "".
func (p *Plan) Namespace() string {
	if p.Parent == nil {
		return ""
	}
	return p.Parent.Namespace
}

// Subject names the parent, or the rule if that has none.
func (p *Plan) Subject() string {
	if p.Parent == nil {
		return "Rule/" + p.Rule.Name
	}
	return p.Parent.String()
}

// Children lists the wanted children of all entries.
func (p *Plan) Children() []*Child {
	children := make([]*Child, 0, len(p.planner.wanted))
	for _, entry := range p.Entries {
		children = append(children, entry.Children...)
	}
	return children
}

// PausedAnnotation suspends one parent, whatever its rule says.
const PausedAnnotation = object.Domain + "paused"

func (p *planner) suspended() bool {
	if p.parent() != nil && p.parent().Annotation(PausedAnnotation) == "true" {
		return true
	}
	if p.rule().Suspend == nil {
		return false
	}
	f := p.newFrame()
	suspended, err := p.rule().Suspend.Bool(f)
	if hold := f.outcome(err); hold != nil {
		p.holds = append(p.holds, hold.about("suspend"))
		return false
	}
	return suspended
}

// Eval evaluates an expression as if it stood in the status. The hold is that of an input which it
// has read as null.
func (p *Plan) Eval(expression *expr.Expression, showSecrets bool) (outputs []any, missing *Hold, err error) {
	f := p.planner.statusFrame(p.Verdict())
	if outputs, err = expression.Values(f); f.secret && !showSecrets {
		masked, _ := p.Mask.Value(outputs)
		outputs = object.List(masked)
	}
	return outputs, f.hold, err
}
