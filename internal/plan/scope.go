package plan

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/secret"
)

// result is the value of a let, an input or a child id.
type result struct {
	// data is lazy, since decoding a thousand children is only worth it if an expression looks.
	data   func() any
	secret bool
	err    error
	// hold is set if the value rests on something missing or unknown. An entry then waits, while
	// the status makes do with the value as it is.
	hold *Hold

	origin
	// objects and answer are what an input or a child id was made from.
	objects []*object.Object
	answer  *Answer
}

func constant(data any) func() any { return func() any { return data } }

// origin is what went into a computation, so that a later plan can tell whether to repeat it.
type origin struct {
	parent *object.Object
	reads  []read
	mask   secret.Mask
}

type read struct {
	name   string
	result *result
}

// frame is the scope of expressions that are evaluated together.
type frame struct {
	origin
	planner *planner
	locals  []local
	hold    *Hold
	secret  bool
}

type local struct {
	name  string
	value expr.Value
}

func (p *planner) newFrame(locals ...local) *frame {
	return &frame{planner: p, locals: locals, origin: origin{parent: p.parent()}}
}

func (f *frame) Input() expr.Value    { return f.planner.parentValue() }
func (f *frame) Budget() *expr.Budget { return &f.planner.budget }

func (f *frame) Derived(value any) {
	f.secret = true
	f.mask.AddDerived(value)
	f.planner.Mask.AddDerived(value)
}

func (f *frame) Variable(name string) (expr.Value, error) {
	if at := slices.IndexFunc(f.locals, func(l local) bool { return l.name == name }); at >= 0 {
		return f.locals[at].value, nil
	}
	if name == "parent" {
		return f.Input(), nil
	}
	r := f.read(name)
	return expr.Value{Data: r.data(), Secret: r.secret, Objects: r.objects != nil}, r.err
}

func (f *frame) read(name string) *result {
	r := f.planner.variable(name)
	if !slices.Contains(f.reads, read{name, r}) {
		f.reads = append(f.reads, read{name, r})
	}
	if f.hold == nil {
		f.hold = r.hold
	}
	return r
}

// outcome returns why what was evaluated cannot be used, or nil. A missing input comes before the
// error, which it has probably caused.
func (f *frame) outcome(err error) *Hold {
	if f.hold == nil && err != nil {
		return renderFailed(err)
	}
	return f.hold
}

func (p *planner) parentValue() expr.Value {
	if p.parent() == nil {
		return expr.Value{}
	}
	return expr.Value{Data: p.Memo.parentValue(p.parent()), Secret: p.parent().GroupKind() == object.Secret.GroupKind()}
}

// variable evaluates a let, an input or a child id, once for each plan. The loader has ruled out cycles.
func (p *planner) variable(name string) *result {
	if r := p.results[name]; r != nil {
		return r
	}
	var r *result
	switch rule := p.rule(); {
	case rule.Lets[name] != nil:
		r = p.let(name)
	case rule.Inputs[name] != nil:
		r = p.Memo.unlessSame(name, p.input(name, rule.Inputs[name]))
	case rule.Entry(name) != nil:
		r = p.Memo.unlessSame(name, p.childVariable(p.entry(rule.Entry(name))))
	default:
		r = &result{data: constant(nil), err: fmt.Errorf("unknown variable $%s", name)}
	}
	p.results[name], p.Memo.results[name] = r, r
	return r
}

func (p *planner) let(name string) *result {
	let := p.rule().Lets[name]
	if last := p.Memo.results[name]; last != nil && p.stillHolds(&last.origin, let.ReadsStatus) {
		return last
	}
	f := p.newFrame()
	value, err := let.Template.Render(f)
	return &result{data: constant(value), secret: f.secret, err: err, hold: f.hold, origin: f.origin}
}

// stillHolds tells whether a computation would come out the same now, and if so adopts its secrets.
func (p *planner) stillHolds(o *origin, readsStatus bool) bool {
	if o.parent != p.parent() && (readsStatus || !o.parent.SameContent(p.parent())) {
		return false
	}
	if slices.ContainsFunc(o.reads, func(r read) bool { return p.variable(r.name) != r.result }) {
		return false
	}
	p.Mask.Add(&o.mask)
	return true
}

// objectsResult makes a variable of live objects: a list of them, or the only one.
func (p *planner) objectsResult(objects []*object.Object, asList bool) *result {
	memo := p.Memo // The result outlives the planner, and must not keep it alive.
	r := &result{objects: objects, data: sync.OnceValue(func() any {
		values := make([]any, len(objects))
		for i, o := range objects {
			if o != nil {
				values[i] = memo.of(o).value()
			}
		}
		switch {
		case asList:
			return values
		case len(values) == 0:
			return nil
		}
		return values[0]
	})}
	for _, o := range objects {
		if o != nil && o.GroupKind() == object.Secret.GroupKind() {
			r.secret = true
			p.Mask.AddSecret(p.Memo.of(o).value())
		}
	}
	return r
}

// isPublic recognises the values that need no masking even next to a secret: those that stand in
// the parent or in the rule, and the names of children.
func (p *planner) isPublic() func(string) bool {
	known := sync.OnceValue(func() map[string]bool {
		known := map[string]bool{}
		if parent := p.parentValue(); !parent.Secret {
			object.MapScalars(parent.Data, func(scalar any) any {
				known[fmt.Sprint(scalar)] = true
				return nil
			})
		}
		for ref := range p.wanted {
			known[ref.Name], known[ref.Namespace] = true, true
		}
		return known
	})
	ruleText := sync.OnceValue(p.rule().Text)
	return func(text string) bool { return known()[text] || standsAlone(ruleText(), text) }
}

// standsAlone tells whether text occurs in source other than as a part of a longer word.
func standsAlone(source, text string) bool {
	const delimiters = " \n\"',:;[]{}()"
	for offset := 0; text != ""; {
		at := strings.Index(source[offset:], text)
		if at < 0 {
			break
		}
		start, end := offset+at, offset+at+len(text)
		if start > 0 && end < len(source) && strings.IndexByte(delimiters, source[start-1]) >= 0 && strings.IndexByte(delimiters, source[end]) >= 0 {
			return true
		}
		offset = start + 1
	}
	return false
}
