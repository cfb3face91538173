package rule

import (
	"maps"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

func (p piece) trace(tracer expr.Tracer) {
	for _, expression := range p.all() {
		tracer.Whole(tracer.Trace(expression))
	}
}

// mayRead tells whether a piece may read a part of the parent.
func (p piece) mayRead(part ...string) (reads bool) {
	// A path that ends above the part reads it only if its whole value is used.
	leadsThere := func(path expr.Path, whole bool) bool {
		shared := min(len(path), len(part))
		return path != nil && (whole || shared == len(part)) &&
			slices.EqualFunc(path[:shared], part[:shared], func(step, key string) bool { return step == key || step == expr.Any })
	}
	p.trace(expr.Tracer{
		Variables: map[string]expr.Origins{"parent": expr.Parent},
		Step: func(from expr.Origins, key string, _ document.Place) {
			reads = reads || slices.ContainsFunc(from, func(path expr.Path) bool { return path != nil && leadsThere(append(slices.Clip(path), key), false) })
		},
		Whole: func(origins expr.Origins) {
			reads = reads || slices.ContainsFunc(origins, func(path expr.Path) bool { return leadsThere(path, true) })
		},
	})
	return reads
}

// defaultsRead lists the defaults of parent.schema that a piece may read. They are part of the
// rule, so an edit of one must not delete either.
func (c *compiler) defaultsRead(jq piece) (defaults []string) {
	if c.Parent == nil || c.Parent.schema == nil {
		return nil
	}
	spec, _ := c.Parent.schema.Field("spec")
	for _, name := range spec.FieldNames() {
		if field, _ := spec.Field(name); field.Defaults(name) != nil && jq.mayRead("spec", name) {
			defaults = append(defaults, field.Defaults(name)...)
		}
	}
	return defaults
}

// findStatusReaders notes what may change when only the parent's status does. All else is spared
// a new render after each status write.
func (c *compiler) findStatusReaders() {
	readsStatus := func(jq piece) bool { return jq.mayRead("status") || jq.mayRead("metadata", "resourceVersion") }
	for name, let := range c.Lets {
		let.ReadsStatus = readsStatus(c.definition(name))
	}
	for name, input := range c.Inputs {
		input.ReadsStatus = readsStatus(c.definition(name))
	}
	for _, e := range c.Entries {
		e.ReadsStatus = readsStatus(c.definition(e.ID))
	}
	c.ReadsStatus = slices.ContainsFunc(c.sites(), func(s site) bool { return readsStatus(s.piece) })
}

// metadataSchema has the fields of every object's metadata, which no CRD declares.
var metadataSchema = func() *schema.Schema {
	properties := map[string]any{}
	for name := range strings.FieldsSeq(`name generateName namespace uid resourceVersion generation creationTimestamp
		deletionTimestamp deletionGracePeriodSeconds labels annotations ownerReferences finalizers`) {
		properties[name] = map[string]any{"x-kubernetes-preserve-unknown-fields": true}
	}
	return schema.New(map[string]any{"type": "object", "properties": properties})
}()

// CheckPaths reports each path into the parent that its schema does not have. Such a path is null
// for every parent, so it is a misspelling.
func (r *Rule) CheckPaths(parent *schema.Schema) []*document.Error {
	var problems []*document.Error
	quiet := expr.Tracer{
		Variables: map[string]expr.Origins{"parent": expr.Parent},
		Step:      func(expr.Origins, string, document.Place) {},
		Whole:     func(expr.Origins) {},
	}
	// Two rounds let one let stand on another.
	for range 2 {
		for name, let := range r.Lets {
			quiet.Variables[name] = quiet.TraceTemplate(let.Template)
		}
	}
	for _, site := range r.sites() {
		tracer := quiet
		if site.entry != nil && site.entry.From != nil {
			tracer.Variables = maps.Clone(quiet.Variables)
			tracer.Variables["item"] = quiet.Trace(site.entry.From)
		}
		tracer.Step = func(from expr.Origins, key string, place document.Place) {
			if problem := checkStep(parent, from, key, place); problem != nil {
				problems = append(problems, problem)
			}
		}
		site.trace(tracer)
	}
	return problems
}

// checkStep complains only if no origin of the value can have the key.
func checkStep(parent *schema.Schema, from expr.Origins, key string, place document.Place) *document.Error {
	var problem *document.Error
	for _, path := range from {
		within := follow(parent, path)
		if _, kept := within.Field(key); kept || key == expr.Any {
			return nil
		}
		spelled := strings.ReplaceAll("."+strings.Join(append(slices.Clip(path), key), "."), "."+expr.Any, expr.Any)
		hint := document.Suggest(key, append(within.FieldNames(), "metadata"))
		if within.Type == "array" {
			hint = "; what stands before it is a list"
		}
		problem = place.Find(key).Errorf("the parent's schema has no %s%s", spelled, hint)
	}
	return problem
}

// follow returns the schema at a path, or nil where anything may stand.
func follow(s *schema.Schema, path expr.Path) *schema.Schema {
	if path == nil {
		return nil
	}
	for i, key := range path {
		switch {
		case i == 0 && key == "metadata":
			s = metadataSchema
		case key == expr.Any:
			s = s.Elements()
		default:
			s, _ = s.Field(key)
		}
	}
	return s
}
