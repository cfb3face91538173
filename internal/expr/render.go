package expr

import (
	"fmt"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// Render evaluates the template. The result may share parts with its inputs and with other results.
func (t *Template) Render(scope Scope) (any, error) { return t.render(scope, nil) }

// RenderOver is Render, except that a map field which fails takes its value from old. The errors
// are those of the fields that failed.
func (t *Template) RenderOver(scope Scope, old any) (any, []error) {
	var failures []error
	value, err := t.render(scope, &fallback{old, &failures})
	if err != nil {
		return old, append(failures, err)
	}
	return value, failures
}

type fallback struct {
	old      any
	failures *[]error
}

func (t *Template) render(scope Scope, over *fallback) (any, error) {
	if constant, ok := t.Constant(); ok {
		return constant, nil
	}
	return t.build(scope, over)
}

func (t *Template) build(scope Scope, over *fallback) (any, error) {
	switch t.shape {
	case mapShape:
		return t.buildMap(scope, over)
	case listShape:
		return t.buildList(scope)
	case textShape:
		return t.buildText(scope)
	default:
	}
	outputs, err := t.outputs(scope)
	switch {
	case err != nil:
		return nil, err
	case len(outputs) > 1:
		return nil, t.parts[0].expression.errorf("gives %d results where one is needed; collect them with [ … ]", len(outputs))
	case len(outputs) == 1:
		return outputs[0], nil
	case t.required:
		return nil, t.parts[0].expression.errorf("gives no result where a value is needed")
	}
	return nil, nil
}

// outputs evaluates a template that is one ${ … }.
func (t *Template) outputs(scope Scope) ([]any, error) {
	expression := t.parts[0].expression
	outputs, err := expression.Values(scope)
	if t.required && holdsNull(outputs) {
		return nil, expression.errorf("gives null where a value is needed")
	}
	return outputs, err
}

func holdsNull(value any) bool {
	found := false
	object.MapScalars(value, func(scalar any) any {
		found = found || scalar == nil
		return scalar
	})
	return found
}

func (t *Template) buildMap(scope Scope, over *fallback) (any, error) {
	fields := make(map[string]any, len(t.fields))
	for _, f := range t.fields {
		rendered, err := f.key.render(scope, nil)
		if err != nil {
			return nil, err
		}
		key := object.Text(rendered)
		var inner *fallback
		if over != nil {
			inner = &fallback{object.Get(over.old, key), over.failures}
		}
		value, err := f.value.render(scope, inner)
		if err != nil {
			if inner == nil {
				return nil, err
			}
			value, *over.failures = inner.old, append(*over.failures, err)
		}
		if _, taken := fields[key]; taken && value != nil {
			return nil, &Error{Position: f.key.Place.Position, Cause: fmt.Errorf("two keys of this map are both %q", key)}
		}
		// A literal null stays, for a map that is written out with toyaml or tojson.
		if value != nil || !f.value.dynamic {
			fields[key] = value
		}
	}
	return fields, nil
}

func (t *Template) buildList(scope Scope) (any, error) {
	items := make([]any, 0, len(t.items))
	for _, item := range t.items {
		if item.shape != valueShape {
			value, err := item.render(scope, nil)
			if err != nil {
				return nil, err
			}
			items = append(items, value)
			continue
		}
		outputs, err := item.outputs(scope)
		if err != nil {
			return nil, err
		}
		for _, output := range outputs {
			if output != nil {
				items = append(items, output)
			}
		}
	}
	return items, nil
}

func (t *Template) buildText(scope Scope) (any, error) {
	var text strings.Builder
	var derived []any
	for _, p := range t.parts {
		if p.expression == nil {
			text.WriteString(p.text)
			continue
		}
		outputs, secret, err := p.expression.run(scope, true)
		if err != nil {
			return nil, err
		}
		if len(outputs) != 1 {
			return nil, p.expression.errorf("gives %d results inside a string, where exactly one is needed", len(outputs))
		}
		piece, ok := scalarText(outputs[0])
		if !ok {
			return nil, p.expression.errorf("gives %s inside a string, where a string, number or boolean is needed", Describe(outputs[0]))
		}
		if secret {
			derived = append(derived, piece)
		}
		text.WriteString(piece)
	}
	if derived != nil {
		scope.Derived(append(derived, text.String()))
	}
	return text.String(), nil
}
