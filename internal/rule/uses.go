package rule

import (
	"maps"
	"slices"

	"github.com/dynamicctl/dynamicctl/internal/expr"
)

// piece is a group of expressions and templates that are evaluated together. Any may be nil.
type piece struct {
	expressions []*expr.Expression
	templates   []*expr.Template
	// inputs names the inputs that a copy reads without jq.
	inputs []string
}

func expressions(list ...*expr.Expression) piece { return piece{expressions: list} }

func templates(list ...*expr.Template) piece { return piece{templates: list} }

func (p piece) and(other piece) piece {
	return piece{
		slices.Concat(p.expressions, other.expressions), slices.Concat(p.templates, other.templates),
		slices.Concat(p.inputs, other.inputs),
	}
}

// all lists every expression of the piece.
func (p piece) all() []*expr.Expression {
	all := slices.Clone(p.expressions)
	for _, template := range p.templates {
		all = append(all, template.Expressions()...)
	}
	return slices.DeleteFunc(all, func(e *expr.Expression) bool { return e == nil })
}

// names lists the variables that the piece reads, sorted.
func (p piece) names() []string {
	names := slices.Clone(p.inputs)
	for _, expression := range p.all() {
		names = slices.AppendSeq(names, maps.Keys(expression.Variables()))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// canonical spells the piece without layout, for hashing.
func (p piece) canonical() []string {
	var texts []string
	for _, expression := range p.expressions {
		texts = append(texts, expression.Canonical())
	}
	for _, template := range p.templates {
		texts = append(texts, template.Canonical())
	}
	return texts
}

// source is what decides which data an input holds.
func (i *Input) source() piece {
	p := expressions(i.When).and(templates(i.Name, i.Namespace, i.Selector, i.Location))
	if i.HTTP != nil {
		p = p.and(templates(i.HTTP.URL, i.HTTP.Headers))
	}
	return p
}

func (i *Input) whole() piece {
	if h := i.HTTP; h != nil {
		return i.source().and(templates(h.BasicAuth, h.BearerToken, h.CABundle, h.Insecure, h.Timeout, h.Every, h.GiveUpAfter))
	}
	return i.source()
}

// targets is what gives an entry its items.
func (e *Entry) targets() piece {
	p := expressions(e.From)
	if c := e.Copy; c != nil {
		p.templates, p.inputs = []*expr.Template{c.To, c.Keys}, []string{c.SourceInput}
		if c.NamespacesInput != "" {
			p.inputs = append(p.inputs, c.NamespacesInput)
		}
	}
	return p
}

// selection is what decides which children an entry wants.
func (e *Entry) selection() piece {
	return e.targets().and(expressions(e.When)).and(templates(e.Name.Template, e.Namespace.Template))
}

// perItem is what is evaluated to render one child.
func (e *Entry) perItem() piece {
	p := expressions(e.When).and(expressions(e.Ignore...)).and(templates(e.Template))
	for _, g := range e.Generate {
		p = p.and(templates(g.Key, g.Length, g.CertKey, g.PrivateKey, g.Subject, g.Bits, g.Validity))
	}
	return p
}

// definition returns what a variable is computed from.
func (r *Rule) definition(name string) piece {
	if let := r.Lets[name]; let != nil {
		return templates(let.Template)
	}
	if input := r.Inputs[name]; input != nil {
		return input.whole()
	}
	if e := r.entries[name]; e != nil {
		return e.targets().and(e.perItem())
	}
	return piece{}
}

// Reads lists the lets, inputs and entries that a let, an input or an entry's render reads directly.
func (r *Rule) Reads(name string) []string {
	return slices.DeleteFunc(r.definition(name).names(), func(name string) bool { return !r.Defines(name) })
}

// Defines tells whether a name is one of the rule's lets, inputs or entries.
func (r *Rule) Defines(name string) bool {
	return r.Lets[name] != nil || r.Inputs[name] != nil || r.entries[name] != nil
}

// site is a piece with the variables that it has beyond the rule's own and $parent.
type site struct {
	piece
	extra []string
	entry *Entry
}

// sites lists all jq of the rule.
func (r *Rule) sites() []site {
	sites := []site{
		{piece: expressions(r.Suspend)},
		{piece: templates(r.Status), extra: []string{"rollout", "ready"}},
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(r.Lets)), slices.Sorted(maps.Keys(r.Inputs))) {
		sites = append(sites, site{piece: r.definition(name)})
	}
	for _, e := range r.Entries {
		var item []string
		if e.Many() {
			item = []string{"item"}
		}
		sites = append(sites,
			site{piece: e.targets().and(templates(e.Mark))},
			site{e.perItem(), item, e},
			site{expressions(e.Ready), append([]string{"child", "live"}, item...), e},
			site{expressions(e.WaitFor), append([]string{"child", "live", "rollout"}, item...), e})
	}
	if r.Rollout != nil {
		sites = append(sites, site{piece: expressions(r.Rollout.Trigger), extra: []string{"child", "item"}})
	}
	for _, metric := range r.Metrics {
		all := templates(slices.AppendSeq([]*expr.Template{metric.Value}, maps.Values(metric.Labels))...)
		sites = append(sites, site{piece: all, extra: []string{"rollout", "ready"}})
	}
	return sites
}
