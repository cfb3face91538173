package plan

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/schema"
	"github.com/dynamicctl/dynamicctl/internal/secret"
)

// Limits on one parent.
const (
	MaxChildren = 50_000
	// maxChildBytes is what the API server takes in one request.
	maxChildBytes  = 3 << 20
	maxParentBytes = 128 << 20
)

// Rendered is a wanted child, as the rule and the parent describe it.
type Rendered struct {
	object.Ref
	// Body is the manifest, without the operator's own marks. It is nil if the render failed.
	Body map[string]any
	// Sensitive is set if a Secret's value went into Body.
	Sensitive bool
	// Generate lists the values that Body lacks until they are made.
	Generate []secret.Spec

	item expr.Value
	// hash covers Body but for its ignored paths.
	hash    string
	ignored [][]any
	problem *Hold
}

// rendering is all that an entry wants. It depends on the cluster only through variables.
type rendering struct {
	origin
	kind     schema.Kind
	kindErr  string
	children []*Rendered
	bytes    int
	// problems are the holds of items that have no name, so there may be children beyond those listed.
	problems []*Hold
	// note is to be reported, but leaves the rendering complete.
	note *Hold
	// absence says why there would be no children.
	absence string
}

// renderer renders one entry.
type renderer struct {
	*rendering
	planner *planner
	entry   *rule.Entry
	frame   *frame
	// kindHold is set if the kind is unknown, which matters only once a child is wanted.
	kindHold *Hold
}

func (p *planner) render(e *rule.Entry) *rendering {
	r := renderer{rendering: &rendering{}, planner: p, entry: e, frame: p.newFrame()}
	var err error
	if r.kind, err = p.View.Kind(e.Type()); err != nil {
		r.kindErr, r.kindHold = err.Error(), unreadable(ApplyFailed, err)
	}
	last := p.Memo.renderings[e]
	if last != nil && last.kind == r.kind && last.kindErr == r.kindErr && p.stillHolds(&last.origin, e.ReadsStatus) {
		p.rendered += last.bytes
		return last
	}
	r.renderItems()
	r.origin = r.frame.origin
	p.Memo.renderings[e] = r.rendering
	return r.rendering
}

func (r renderer) fail(subject string, hold *Hold) {
	r.problems = append(r.problems, hold.about(subject))
}

func (r renderer) renderItems() {
	e, f := r.entry, r.frame
	// A when that is about the whole entry comes first, so that it can guard from.
	_, whenPerItem := e.When.Variables()["item"]
	if e.When != nil && !whenPerItem {
		if wanted, err := e.When.Bool(f); f.outcome(err) != nil {
			r.fail(e.ID, f.outcome(err))
			return
		} else if !wanted {
			r.absence = "its when is false: " + e.When.String()
			return
		}
	}
	items, err := r.items()
	if err == nil && len(items)+len(r.planner.wanted) > MaxChildren {
		err = fmt.Errorf("past a limit: a parent has at most %d children", MaxChildren)
	}
	if hold := f.outcome(err); hold != nil {
		r.fail(e.ID, hold)
		return
	}
	if r.absence = "its when is false for every item"; len(items) == 0 {
		r.absence = "it has no items"
	}
	fromSecret := f.secret
	for i, item := range items {
		// Each item starts afresh, so that one which fails holds only itself.
		f.locals, f.hold, f.secret = []local{{"item", expr.Value{Data: item, Secret: fromSecret}}}, nil, false
		hold := r.renderItem(whenPerItem)
		if hold == nil {
			continue
		}
		subject := e.ID
		if e.Many() && hold != r.kindHold {
			subject = fmt.Sprintf("%s[%d]", e.ID, i)
		}
		if r.fail(subject, hold); hold.Retry || hold == r.kindHold {
			return // The other items would fail alike, and a limit is slow to reach.
		}
	}
}

func (r renderer) items() ([]any, error) {
	switch e := r.entry; {
	case e.Copy != nil:
		return r.copyTargets()
	case e.From == nil:
		return []any{nil}, nil
	}
	outputs, err := r.entry.From.Outputs(r.frame)
	var items []any
	for _, output := range outputs {
		if output != nil {
			items = append(items, output)
		}
	}
	return items, err
}

// renderItem adds the item's child. It returns a hold if it cannot tell which child that is, or if
// no further item should be tried.
func (r renderer) renderItem(whenPerItem bool) *Hold {
	f := r.frame
	if whenPerItem {
		if wanted, err := r.entry.When.Bool(f); f.outcome(err) != nil || !wanted {
			return f.outcome(err)
		}
	}
	if r.kindHold != nil {
		return r.kindHold
	}
	ref, err := r.identify()
	if hold := f.outcome(err); hold != nil {
		return hold
	}
	rendered := &Rendered{Ref: ref, item: f.locals[0].value}
	r.children = append(r.children, rendered)
	if rendered.problem = f.outcome(r.renderBody(rendered)); rendered.problem == nil {
		return nil
	}
	rendered.Body = nil
	if r.planner.rendered > maxParentBytes {
		rendered.problem.Retry = true
	}
	if rendered.problem.Retry {
		// The entry fails too, in the child's words, so that this counts as one problem.
		return r.planner.holdOn(ref, rendered.problem)
	}
	return nil
}

func (r renderer) identify() (object.Ref, error) {
	e, p := r.entry, r.planner
	var name, namespace string
	var err error
	if e.Copy != nil {
		target := r.frame.locals[0].value.Data
		name, namespace = object.Text(target, "name"), object.Text(target, "namespace")
	} else if name, err = r.identity("name", e.Name); err == nil {
		namespace, err = r.identity("namespace", e.Namespace)
	}
	switch {
	case err != nil:
		return object.Ref{}, err
	case name == "" && p.parent() == nil:
		return object.Ref{}, errors.New("metadata.name is needed, as there is no parent to take it from")
	case name == "":
		name = p.parent().Name
	}
	if namespace, err = p.place(r.kind.Namespaced, namespace, e.Pinned, e.CrossNamespace); err != nil {
		return object.Ref{}, err
	}
	return e.Type().Ref(namespace, name), checkName(name)
}

// identity renders a name or a namespace. It gives "" if the template has none.
func (r renderer) identity(field string, identity rule.Identity) (string, error) {
	if identity.Template == nil {
		return "", nil
	}
	value, err := identity.Template.Render(r.frame)
	for _, key := range identity.Path {
		var present bool
		if value, present = object.Map(value)[key]; !present {
			return "", err
		}
	}
	if err != nil {
		return "", err
	}
	return asText("metadata."+field, value)
}

func (r renderer) renderBody(rendered *Rendered) error {
	e, f := r.entry, r.frame
	value, err := e.Template.Render(f)
	if err != nil {
		return err
	}
	fields, isMap := value.(map[string]any)
	if !isMap && e.Template != nil {
		return fmt.Errorf("the template must give a map, not %s", expr.Describe(value))
	}
	if e.Copy != nil {
		fields = r.copyBody(rendered, fields)
	}
	if rendered.Body, err = child.Normalize(fields, e.Type(), rendered.Ref); err != nil {
		return err
	}
	if rendered.Generate, err = r.generators(rendered.Name); err != nil {
		return err
	}
	rendered.Sensitive = f.secret

	var managed any = rendered.Body
	for _, expression := range e.Ignore {
		paths, err := expression.Outputs(rebased{f, rendered.Body})
		if err != nil {
			return err
		}
		for _, path := range paths {
			rendered.ignored = append(rendered.ignored, object.List(path))
			managed = child.Without(managed, object.List(path))
		}
	}
	parts := []string{string(object.Encode(managed))}
	for _, spec := range rendered.Generate {
		parts = append(parts, spec.Key)
	}
	rendered.hash = object.Hash(parts...)

	size := len(parts[0])
	r.bytes += size
	if r.planner.rendered += size; size > maxChildBytes {
		return fmt.Errorf("past a limit: a child has at most %d MiB", maxChildBytes>>20)
	} else if r.planner.rendered > maxParentBytes {
		return fmt.Errorf("past a limit: a parent's children have at most %d MiB together", maxParentBytes>>20)
	}
	return nil
}

// rebased is a frame in which "." is something else than the parent.
type rebased struct {
	*frame
	input any
}

func (r rebased) Input() expr.Value { return expr.Value{Data: r.input} }

func (r renderer) generators(secretName string) ([]secret.Spec, error) {
	var specs []secret.Spec
	s := &settings{frame: r.frame}
	for _, g := range r.entry.Generate {
		spec, err := secret.Spec{
			CA:         g.Type == "CA",
			Key:        cmp.Or(setting[string](s, "key", g.Key), setting[string](s, "certKey", g.CertKey)),
			PrivateKey: setting[string](s, "privateKey", g.PrivateKey),
			Length:     setting[int](s, "length", g.Length),
			Subject:    setting[string](s, "subject", g.Subject),
			Bits:       setting[int](s, "bits", g.Bits),
			Validity:   s.duration("validity", g.Validity),
		}.Complete(secretName)
		s.fail(err)
		specs = append(specs, spec)
	}
	return specs, s.err
}
