package rule

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/expr"
)

// decoder fills tagged structs from YAML. Unlike a YAML library it compiles jq on the way, and
// goes on after a mistake, so that one run reports them all.
type decoder struct {
	library  expr.Library
	problems []*document.Error
}

func (d *decoder) report(problem *document.Error) {
	if problem != nil {
		d.problems = append(d.problems, problem)
	}
}

func (d *decoder) errorf(at document.Node, format string, args ...any) {
	d.report(at.Errorf(format, args...))
}

// taggedField is a struct field that a file can set.
type taggedField struct {
	reflect.StructField
	key      string
	required bool
}

func taggedFields(t reflect.Type) []taggedField {
	var fields []taggedField
	for _, field := range reflect.VisibleFields(t) {
		if tag, ok := field.Tag.Lookup("key"); ok {
			key, option, _ := strings.Cut(tag, ",")
			fields = append(fields, taggedField{field, key, option == "required"})
		}
	}
	return fields
}

// decode fills target. The name is the key that the node stands under, for messages.
func (d *decoder) decode(node document.Node, name string, tag reflect.StructTag, target reflect.Value) {
	switch target := target.Addr().Interface().(type) {
	case *document.Node:
		*target = node
	case **expr.Template:
		*target = d.library.Template(node, d.report)
	case **Let:
		*target = &Let{Template: d.library.Template(node, d.report)}
	case **expr.Expression:
		*target = d.expression(node, name, tag.Get("as") == "path")
	case *any:
		*target = node.Value()
	case *string:
		*target = d.text(node, name, tag)
	case *bool:
		var ok bool
		if *target, ok = node.Value().(bool); !ok {
			d.errorf(node, "%s must be true or false", name)
		}
	case *time.Duration:
		text, _ := node.Text()
		if *target, _ = time.ParseDuration(text); *target <= 0 {
			d.errorf(node, "%s must be a duration such as 90s or 30m", name)
		}
	case *Share:
		*target = d.share(node, name)
	case *labels.Selector:
		var err error
		if *target, err = expr.Selector(node.Value()); err != nil {
			d.errorf(node, "%v", err)
		}
	default:
		d.decodeContainer(node, name, tag, reflect.ValueOf(target).Elem())
	}
}

func (d *decoder) decodeContainer(node document.Node, name string, tag reflect.StructTag, target reflect.Value) {
	kind := target.Kind()
	if kind == reflect.Slice {
		items := node.Items()
		if !node.IsList() {
			// One string may stand for a list of one.
			if _, isText := node.Text(); !isText {
				d.errorf(node, "%s must be a list", name)
				return
			}
			items = []document.Node{node}
		}
		target.Set(reflect.MakeSlice(target.Type(), 0, len(items)))
		for _, item := range items {
			element := reflect.New(target.Type().Elem()).Elem()
			if d.decode(item, "an element of "+name, tag, element); element.Kind() != reflect.Pointer || !element.IsNil() {
				target.Set(reflect.Append(target, element))
			}
		}
		return
	}
	switch {
	case !node.IsMap():
		d.errorf(node, "%s must be a map", name)
	case kind == reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		for _, field := range node.Fields() {
			element := reflect.New(target.Type().Elem()).Elem()
			if d.decode(field.Value, field.Name, "", element); element.Kind() != reflect.Pointer || !element.IsNil() {
				target.SetMapIndex(reflect.ValueOf(field.Name), element)
			}
		}
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.decodeStruct(node, name, target.Elem())
	default:
		d.decodeStruct(node, name, target)
	}
}

func (d *decoder) decodeStruct(node document.Node, name string, target reflect.Value) {
	if source := target.FieldByName("Source"); source.IsValid() {
		source.Set(reflect.ValueOf(node))
	}
	known := taggedFields(target.Type())
	keys := make([]string, len(known))
	for i, field := range known {
		keys[i] = field.key
		if field.required && node.Get(field.key).IsNull() {
			d.errorf(node, "%s needs the field %s", name, field.key)
		}
	}
	for _, field := range node.Fields() {
		switch at := slices.Index(keys, field.Name); {
		case at < 0:
			hint := document.Suggest(field.Name, keys)
			if hint == "" {
				hint = "; the fields here are " + strings.Join(keys, ", ")
			}
			d.errorf(field.Key, "unknown field %q%s", field.Name, hint)
		case !field.Value.IsNull():
			d.decode(field.Value, field.Name, known[at].Tag, target.FieldByIndex(known[at].Index))
		case isExpression(known[at].Type):
			// Reading "when:" as no condition at all would do the opposite of what null means in jq.
			d.errorf(field.Key, "%s is empty; if its jq begins with #, %s", field.Name, document.QuotingHint)
		}
	}
}

func isExpression(t reflect.Type) bool { return t == reflect.TypeFor[*expr.Expression]() }

func (d *decoder) text(node document.Node, name string, tag reflect.StructTag) string {
	text, ok := node.Text()
	enum, hasEnum := tag.Lookup("enum")
	switch allowed := strings.Split(enum, ","); {
	case !ok:
		d.errorf(node, "%s must be text, not %s; put it in quotes", name, expr.Describe(node.Value()))
	case hasEnum && !slices.Contains(allowed, text):
		d.errorf(node, "%s must be one of %s%s", name, strings.Join(allowed, ", "), document.Suggest(text, allowed))
	case strings.Contains(text, "${") && name != "defs" && name != "help":
		d.errorf(node, "%s is a literal, and cannot hold ${ … }", name)
	}
	return text
}

func (d *decoder) expression(node document.Node, name string, isPath bool) *expr.Expression {
	source, ok := node.Text()
	if truth, isBool := node.Value().(bool); isBool {
		source, ok = strconv.FormatBool(truth), true
	}
	switch {
	case !ok:
		d.errorf(node, "%s must be a jq expression, not %s; %s", name, expr.Describe(node.Value()), document.QuotingHint)
		return nil
	case strings.HasPrefix(strings.TrimSpace(source), "${"):
		d.errorf(node, "%s holds bare jq; leave out the ${ }", name)
		return nil
	case isPath:
		source = "path( " + source + "\n)"
	}
	expression, problem := d.library.Compile(source, node.Place())
	d.report(problem)
	if problem != nil {
		return nil
	}
	return expression
}

func (d *decoder) share(node document.Node, name string) Share {
	if count, ok := node.Value().(int); ok && count > 0 {
		return Share{Count: count}
	}
	text, _ := node.Text()
	digits, isPercent := strings.CutSuffix(text, "%")
	percent, _ := strconv.Atoi(digits)
	if !isPercent || percent < 1 || percent > 100 {
		d.errorf(node, "%s must be a number from 1, or a percentage from 1%% to 100%%", name)
	}
	return Share{Percent: percent}
}
