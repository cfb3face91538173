package expr

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

// Template is a YAML value in which ${ … } is jq. The nil Template renders as null.
type Template struct {
	Place document.Place

	shape    shape
	constant any         // constantShape, and any other shape that holds no jq
	parts    []part      // textShape; one part in valueShape
	items    []*Template // listShape
	fields   []field     // mapShape
	dynamic  bool
	// required makes null an error where it would leave a field out.
	required bool
}

type shape int

const (
	constantShape shape = iota
	valueShape          // one ${ … }, whose result keeps its type
	textShape           // text with ${ … } inside
	listShape
	mapShape
)

type part struct {
	text       string
	expression *Expression
}

type field struct{ key, value *Template }

// Template compiles a YAML value, and reports every mistake in it.
func (l *Library) Template(node document.Node, report func(*document.Error)) *Template {
	t := &Template{Place: node.Place()}
	switch text, isText := node.Text(); {
	case node.IsMap():
		t.shape = mapShape
		for _, f := range node.Fields() {
			compiled := field{l.text(f.Name, f.Key.Place(), false, report), l.Template(f.Value, report)}
			t.fields = append(t.fields, compiled)
			t.dynamic = t.dynamic || compiled.key.dynamic || compiled.value.dynamic
		}
	case node.IsList():
		t.shape = listShape
		for _, item := range node.Items() {
			compiled := l.Template(item, report)
			t.items = append(t.items, compiled)
			t.dynamic = t.dynamic || compiled.dynamic
		}
	case isText:
		return l.text(text, t.Place, true, report)
	default:
		t.constant = node.Value()
		return t
	}
	if !t.dynamic {
		t.constant, _ = t.build(nil, nil) // Without jq nothing can fail.
	}
	return t
}

var shellVariable = regexp.MustCompile(`^[A-Za-z_][A-Z0-9_]*([:#%/-].*)?$`)

func (l *Library) text(text string, place document.Place, typed bool, report func(*document.Error)) *Template {
	t := &Template{Place: place}
	segments, err := scan(text)
	if err != nil {
		report(place.Find("${").Errorf("%v; if it has, %s", err, document.QuotingHint))
	}
	var plain strings.Builder
	var expressions []part
	for _, segment := range segments {
		if !segment.jq {
			plain.WriteString(segment.text)
			t.parts = append(t.parts, part{text: segment.text})
			continue
		}
		expression, problem := l.Compile(segment.text, place.Find("${"))
		if problem != nil {
			if shellVariable.MatchString(segment.text) {
				problem.Message += "; for a literal ${, write $${"
			}
			report(problem)
			continue
		}
		place = expression.Place
		t.parts = append(t.parts, part{expression: expression})
		expressions = append(expressions, part{expression: expression})
	}
	switch t.dynamic = len(expressions) > 0; {
	case !t.dynamic:
		t.constant = plain.String()
	case typed && len(expressions) == 1 && strings.TrimSpace(plain.String()) == "":
		t.shape, t.parts = valueShape, expressions
	default:
		t.shape = textShape
	}
	return t
}

// Constant returns the template's value, if it holds no jq.
func (t *Template) Constant() (any, bool) {
	if t == nil {
		return nil, true
	}
	return t.constant, !t.dynamic
}

// Prefix returns the literal text that a string template begins with.
func (t *Template) Prefix() string {
	if t == nil || len(t.parts) == 0 {
		return ""
	}
	return t.parts[0].text
}

// Require makes a null anywhere in the template an error. It returns the template.
func (t *Template) Require() *Template {
	t.walk(func(inner *Template) { inner.required = true })
	return t
}

// Field returns the template at a path of literal keys, or nil. Where jq builds a map on the way,
// it returns the template that does so, and the rest of the path.
func (t *Template) Field(path ...string) (found *Template, rest []string) {
	if t == nil || len(path) == 0 || t.shape == valueShape {
		return t, path
	}
	for _, f := range t.fields {
		if f.key.constant == path[0] {
			return f.value.Field(path[1:]...)
		}
	}
	if slices.ContainsFunc(t.fields, func(f field) bool { return f.key.dynamic }) {
		return t, path
	}
	return nil, nil
}

func (t *Template) walk(visit func(*Template)) {
	if t == nil {
		return
	}
	visit(t)
	for _, item := range t.items {
		item.walk(visit)
	}
	for _, f := range t.fields {
		f.key.walk(visit)
		f.value.walk(visit)
	}
}

// Expressions lists the jq in the template.
func (t *Template) Expressions() []*Expression {
	var expressions []*Expression
	t.walk(func(inner *Template) {
		for _, p := range inner.parts {
			if p.expression != nil {
				expressions = append(expressions, p.expression)
			}
		}
	})
	return expressions
}

// Variables maps each variable that the template uses to a place of use.
func (t *Template) Variables() map[string]document.Place {
	variables := map[string]document.Place{}
	for _, expression := range slices.Backward(t.Expressions()) {
		maps.Copy(variables, expression.variables)
	}
	return variables
}

// Types lists the constants that the template gives to a key "type", in YAML or in jq.
func (t *Template) Types() []string {
	var types []string
	t.walk(func(inner *Template) {
		for _, f := range inner.fields {
			if text, ok := f.value.constant.(string); ok && f.key.constant == "type" {
				types = append(types, text)
			}
		}
	})
	for _, expression := range t.Expressions() {
		types = append(types, expression.types...)
	}
	return types
}

// Canonical is the template without layout, comments or the order of keys.
func (t *Template) Canonical() string {
	if constant, ok := t.Constant(); ok {
		return string(object.Encode(constant))
	}
	pieces := make([]string, 0, len(t.fields)+len(t.items)+len(t.parts))
	for _, f := range t.fields {
		pieces = append(pieces, f.key.Canonical()+":"+f.value.Canonical())
	}
	slices.Sort(pieces)
	for _, item := range t.items {
		pieces = append(pieces, "-"+item.Canonical())
	}
	for _, p := range t.parts {
		pieces = append(pieces, string(object.Encode(p.text))+p.expression.Canonical())
	}
	return "(" + strings.Join(pieces, ",") + ")"
}

// Elements returns the elements of a list template, and any other template as a list of one.
func (t *Template) Elements() []*Template {
	switch {
	case t == nil:
		return nil
	case t.shape == listShape:
		return t.items
	}
	return []*Template{t}
}
