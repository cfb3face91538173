package document

import (
	"errors"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/parallel"
)

// MaxObjectsFile is the size limit of a file of Kubernetes objects.
const MaxObjectsFile = 256 << 20

// Manifest is a Kubernetes object from a file.
type Manifest struct {
	Place Place
	Value map[string]any
}

// Manifests reads the Kubernetes objects in the file. A List gives its items.
func (f *File) Manifests() ([]Manifest, error) {
	type result struct {
		manifests []Manifest
		err       error
	}
	var manifests []Manifest
	var problems []error
	for _, parsed := range parallel.Map(f.chunks(), func(c chunk) (r result) {
		r.manifests, r.err = f.manifests(c)
		return r
	}) {
		manifests, problems = append(manifests, parsed.manifests...), append(problems, parsed.err)
	}
	return manifests, errors.Join(problems...)
}

func (f *File) manifests(c chunk) ([]Manifest, error) {
	documents, problem := f.parse(c)
	if problem != nil {
		return nil, problem
	}
	var manifests []Manifest
	for _, node := range Unlist(documents) {
		manifest, problem := node.Manifest()
		if problem != nil {
			return nil, problem
		}
		manifests = append(manifests, manifest)
	}
	return manifests, nil
}

// Unlist replaces each List, and each plain list of objects, by its items.
func Unlist(documents []Node) []Node {
	var items []Node
	for _, node := range documents {
		kind, _ := node.Get("kind").Text()
		switch {
		case node.IsList() && !slices.ContainsFunc(node.Items(), func(item Node) bool { return item.Get("kind").IsNull() }):
			items = append(items, Unlist(node.Items())...)
		case kind == "List" || strings.HasSuffix(kind, "List") && node.Get("items").IsList():
			items = append(items, Unlist(node.Get("items").Items())...)
		default:
			items = append(items, node)
		}
	}
	return items
}

// Manifest converts a node that must be a Kubernetes object.
func (n Node) Manifest() (Manifest, *Error) {
	value := object.Map(n.Value())
	if value == nil {
		return Manifest{}, n.Errorf("this is not a Kubernetes object, which is a map with apiVersion, kind and metadata")
	}
	for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
		field, optional := object.Get(value, path...), path[len(path)-1] == "namespace"
		if _, isText := field.(string); field != nil && !isText {
			return Manifest{}, n.Get(path...).Errorf("%s must be text; put it in quotes", strings.Join(path, "."))
		}
		if !optional && object.Text(field) == "" {
			return Manifest{}, n.Errorf("the object has no %s", strings.Join(path, "."))
		}
	}
	return Manifest{n.Place(), value}, nil
}

// Value reads a file that holds one JSON or YAML document.
func (f *File) Value() (any, error) {
	documents, problems := f.Documents()
	switch {
	case len(problems) > 0:
		return nil, problems[0]
	case len(documents) > 1:
		return nil, documents[1].Errorf("there is more than one document")
	case len(documents) == 0:
		return nil, nil
	}
	return documents[0].Value(), nil
}
