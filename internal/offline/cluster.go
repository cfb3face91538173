// Package offline plans without a cluster: files stand for it. It also runs rule tests.
package offline

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

// Now is the time in every offline plan, so that its output is the same each time.
var Now = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// placeholderUID stands for the UID of an object that has never been stored.
const placeholderUID = "00000000-0000-0000-0000-000000000000"

// Cluster is a set of objects that stands for a cluster. Once it is filled, plans may be made side by side.
type Cluster struct {
	// Answers are those of the http inputs, by name.
	Answers map[string]plan.Answer

	catalog   schema.Catalog
	guessed   sync.Map
	namespace string
	objects   map[object.Ref]*object.Object
	order     []object.Ref
	index     func() index
}

type index struct {
	byKind  map[runtimeschema.GroupKind][]*object.Object
	byClaim map[[2]string][]*object.Object
}

// New makes an empty cluster, in which an object without a namespace gets the one given.
func New(catalog schema.Catalog, namespace string) *Cluster {
	c := &Cluster{Answers: map[string]plan.Answer{}, catalog: catalog, namespace: namespace, objects: map[object.Ref]*object.Object{}}
	c.index = sync.OnceValue(c.buildIndex)
	return c
}

func (c *Cluster) kind(t object.Type) schema.Kind {
	kind, known := c.guessed.Load(t)
	if !known {
		kind = c.catalog.Kind(t)
		c.guessed.Store(t, kind)
	}
	return kind.(schema.Kind) // Nothing else is stored.
}

// Ref tells where a manifest goes.
func (c *Cluster) Ref(manifest map[string]any) (object.Type, object.Ref) {
	t := object.Type{APIVersion: object.Text(manifest, "apiVersion"), Kind: object.Text(manifest, "kind")}
	ref := t.Ref(object.Text(manifest, "metadata", "namespace"), object.Text(manifest, "metadata", "name"))
	if !c.kind(t).Namespaced {
		ref.Namespace = ""
	} else if ref.Namespace == "" {
		ref.Namespace = c.namespace
	}
	return t, ref
}

// Admit does to a manifest what the API server would. It returns a note for each field that the
// server would drop, and an error if the server would refuse the object.
func (c *Cluster) Admit(manifest document.Manifest) (admitted *object.Object, notes []string, err error) {
	t, ref := c.Ref(manifest.Value)
	value := manifest.Value
	metadata := object.Merge(map[string]any{"uid": placeholderUID, "generation": 1}, object.Map(value, "metadata"))
	if metadata["namespace"] = ref.Namespace; ref.Namespace == "" {
		delete(metadata, "namespace")
	}
	switch t {
	case object.Secret:
		value = child.FoldStringData(object.Merge(map[string]any{"type": "Opaque"}, value))
	case object.Namespace:
		metadata = object.With(metadata, ref.Name, "labels", "kubernetes.io/metadata.name")
	}
	s := c.kind(t).Schema
	if s != nil && validation.IsDNS1123Subdomain(ref.Name) != nil {
		return nil, nil, manifest.Place.Find(ref.Name).Errorf("%q is not a valid name: it takes lower case letters, digits, - and ., up to 253 of them", ref.Name)
	}
	if misfit := s.Misfit(value, ""); misfit != "" {
		return nil, nil, locate(manifest, misfit).Errorf("%s: the schema does not allow the value of %s%s", ref, misfit, wantedType(s, misfit))
	}
	value = s.Admit(value, func(path string) {
		notes = append(notes, fmt.Sprintf("%s: %s: the schema has no %s%s", locate(manifest, path).Position, ref, path, nearField(s, path)))
	})
	slices.Sort(notes)
	return object.Parse(t, string(object.Encode(object.With(value, metadata, "metadata")))), slices.Compact(notes), nil
}

// Put adds an object, or replaces the one of its name.
func (c *Cluster) Put(o *object.Object) {
	// A file tells nothing about drift.
	for _, claim := range o.Claims {
		claim.Intact.Store(true)
	}
	if c.objects[o.Ref] == nil {
		c.order = append(c.order, o.Ref)
	}
	c.objects[o.Ref] = o
}

// Objects lists the objects in the order of the files.
func (c *Cluster) Objects() []*object.Object {
	objects := make([]*object.Object, len(c.order))
	for i, ref := range c.order {
		objects[i] = c.objects[ref]
	}
	return objects
}

func (c *Cluster) buildIndex() index {
	built := index{map[runtimeschema.GroupKind][]*object.Object{}, map[[2]string][]*object.Object{}}
	for _, o := range c.Objects() {
		built.byKind[o.GroupKind()] = append(built.byKind[o.GroupKind()], o)
		for _, claim := range o.Claims {
			key := [2]string{claim.Rule, claim.Parent}
			built.byClaim[key] = append(built.byClaim[key], o)
		}
	}
	return built
}

// Parents lists what a rule plans for: its parents in the order of the files, or one nil for a rule without.
func (c *Cluster) Parents(r *rule.Rule) ([]*object.Object, error) {
	if r.Parent == nil {
		return []*object.Object{nil}, nil
	}
	var parents []*object.Object
	for _, o := range c.index().byKind[r.Parent.Type().GroupKind()] {
		if !r.Serves(o) {
			continue
		}
		if o.APIVersion != r.Parent.APIVersion {
			return nil, fmt.Errorf("%s is %s, but the rule %s reads %s, and only a cluster can convert it", o.Ref, o.APIVersion, r.Name, r.Parent.APIVersion)
		}
		parents = append(parents, o)
	}
	return parents, nil
}

// Plan plans for one parent.
func (c *Cluster) Plan(r *rule.Rule, parent *object.Object) *plan.Plan {
	v := view{Cluster: c, claimant: [2]string{r.Name}}
	request := plan.Request{Rule: r, Parent: parent, Now: Now, Preview: plan.Offline}
	if parent != nil {
		v.claimant[1], request.State = parent.Key(), parent.Annotation(object.StatePrefix+r.Name)
	}
	request.View = v
	return plan.Make(request)
}

// view is the cluster as one parent sees it.
type view struct {
	*Cluster
	claimant [2]string
}

func (v view) Kind(t object.Type) (schema.Kind, error) { return v.kind(t), nil }

func (v view) Child(_ object.Type, ref object.Ref) (*object.Object, error) {
	return v.objects[ref], nil
}

func (v view) Stamped() ([]*object.Object, error) { return v.index().byClaim[v.claimant], nil }

func (v view) Get(_ object.Type, ref object.Ref, metadataOnly bool) (*object.Object, error) {
	return narrowed(v.objects[ref], metadataOnly), nil
}

func (v view) List(t object.Type, namespace string, selector labels.Selector, metadataOnly bool) ([]*object.Object, error) {
	var listed []*object.Object
	for _, o := range v.index().byKind[t.GroupKind()] {
		if (namespace == "" || namespace == o.Namespace) && selector.Matches(labels.Set(o.Labels())) {
			listed = append(listed, narrowed(o, metadataOnly))
		}
	}
	slices.SortFunc(listed, func(a, b *object.Object) int { return a.Compare(b.Ref) })
	return listed, nil
}

func narrowed(o *object.Object, metadataOnly bool) *object.Object {
	if o == nil || !metadataOnly {
		return o
	}
	return object.Parse(o.Type(), string(object.Encode(map[string]any{"metadata": o.Field("metadata")})))
}

func (v view) Fetch(input string, _ *plan.FetchRequest) plan.Answer {
	answer, given := v.Answers[input]
	answer.Pending = !given
	return answer
}
