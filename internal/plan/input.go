package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

// query is what an input asks the cluster for.
type query struct {
	namespace string
	// names is nil for a list by selector.
	names    []string
	asList   bool
	selector labels.Selector
}

func (p *planner) input(name string, input *rule.Input) *result {
	f := p.newFrame()
	enabled := true
	var err error
	if input.When != nil {
		enabled, err = input.When.Bool(f)
	}
	hold := f.outcome(err)
	switch {
	case input.HTTP != nil && (enabled || hold != nil):
		return p.fetch(name, input.HTTP, f, hold)
	case hold != nil:
		return heldInput(name, hold)
	case !enabled:
		return &result{data: constant(nil)}
	}
	q, err := p.query(input, f)
	if hold := f.outcome(err); hold != nil {
		return heldInput(name, hold)
	}
	r, hold := p.read(input, q)
	if hold != nil {
		return heldInput(name, hold)
	}
	r.secret = r.secret && !input.MetadataOnly
	return r
}

// heldInput is an input that could not be read.
func heldInput(name string, hold *Hold) *result {
	return &result{data: constant(nil), hold: hold.about(inputSubject(name))}
}

func inputSubject(name string) string {
	if id, part, ofCopy := strings.Cut(name, "."); ofCopy {
		return part + " of " + id
	}
	return "input " + name
}

func (p *planner) query(input *rule.Input, f *frame) (query, error) {
	q := query{selector: labels.Everything(), asList: true}
	values, err := renderAll(f, input.Location, input.Namespace, input.Name, input.Selector)
	if err != nil {
		return q, err
	}
	location, namespace, names, selector := values[0], values[1], values[2], values[3]
	if location != nil {
		text, err := asText("source", location)
		if err != nil {
			return q, err
		}
		if within, name := object.SplitKey(text); within != "" {
			namespace, names = within, name
		} else {
			names = text
		}
	}
	if namespace != nil {
		if q.namespace, err = asText("namespace", namespace); err != nil {
			return q, err
		}
	}
	if selector != nil {
		if q.selector, err = asSelector(selector, input.Selector); err != nil {
			return q, err
		}
	}
	if names != nil {
		_, q.asList = names.([]any)
		q.names, err = asTexts("name", names)
	}
	return q, err
}

func asSelector(value any, template *expr.Template) (labels.Selector, error) {
	selector, err := expr.Selector(value)
	if _, literal := template.Constant(); err == nil && selector.Empty() && !literal {
		return nil, errors.New("the selector came out empty, which would select everything")
	}
	return selector, err
}

func (p *planner) read(input *rule.Input, q query) (*result, *Hold) {
	kind, err := p.View.Kind(input.Type())
	if errors.Is(err, ErrNotInstalled) && input.Optional {
		return &result{data: constant(nil)}, nil
	} else if err != nil {
		return nil, unreadable(FetchFailed, err)
	}
	everywhere := kind.Namespaced && q.namespace == "*" && q.names == nil
	if everywhere {
		err = p.checkReach("*", input.Pinned, input.CrossNamespace)
	} else {
		q.namespace, err = p.place(kind.Namespaced, q.namespace, input.Pinned, input.CrossNamespace)
	}
	if err != nil {
		return nil, renderFailed(err)
	}
	if q.names == nil {
		objects, err := p.View.List(input.Type(), strings.TrimPrefix(q.namespace, "*"), q.selector, input.MetadataOnly)
		if err != nil {
			return nil, unreadable(FetchFailed, err)
		}
		return p.objectsResult(append([]*object.Object{}, objects...), true), nil
	}
	objects := make([]*object.Object, len(q.names))
	for i, name := range q.names {
		if err := checkName(name); err != nil {
			return nil, renderFailed(err)
		}
		ref := input.Type().Ref(q.namespace, name)
		if objects[i], err = p.View.Get(input.Type(), ref, input.MetadataOnly); err != nil {
			return nil, unreadable(FetchFailed, err)
		} else if objects[i] == nil && !input.Optional {
			return nil, holdf(WaitingForInput, "%s does not exist", ref.SeenFrom(p.Namespace()))
		}
	}
	return p.objectsResult(objects, q.asList), nil
}

// place settles the namespace of a target, and checks that the parent may reach it.
func (p *planner) place(namespaced bool, namespace string, pinned rule.Pinned, crossNamespace bool) (string, error) {
	switch {
	case !namespaced:
		namespace = ""
	case namespace == "" && p.Namespace() == "":
		return "", errors.New("a namespace is needed, as there is no namespaced parent to take it from")
	case namespace == "":
		namespace = p.Namespace()
	case namespace != p.Namespace() && len(validation.IsDNS1123Label(namespace)) > 0:
		return "", fmt.Errorf("%q is not a valid namespace", namespace)
	}
	return namespace, p.checkReach(namespace, pinned, crossNamespace)
}

// checkReach keeps whoever may edit a parent from using the operator's rights elsewhere.
func (p *planner) checkReach(namespace string, pinned rule.Pinned, crossNamespace bool) error {
	switch {
	case p.Namespace() == "" || namespace == p.Namespace() || crossNamespace || slices.Contains(pinned.Namespaces, namespace):
	case namespace == "" && !pinned.Name:
		return errors.New("a namespaced parent may not choose a cluster-scoped object, unless the rule says crossNamespace: true")
	case namespace != "" && !pinned.Namespace:
		return fmt.Errorf("a parent in %s may not reach the namespace %s, unless the rule says crossNamespace: true", p.Namespace(), namespace)
	}
	return nil
}

// checkName refuses what would not stay one segment of a request's path.
func checkName(name string) error {
	if len(name) > validation.DNS1123SubdomainMaxLength {
		return fmt.Errorf("a name has at most %d characters; dnslabel shortens one", validation.DNS1123SubdomainMaxLength)
	}
	if problems := content.IsPathSegmentName(name); len(problems) > 0 {
		return fmt.Errorf("%q is not a valid name: it %s", name, problems[0])
	}
	return nil
}
