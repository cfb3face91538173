package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// chaosRule has children that owner references reach, one that they do not, and a patch that all parents share.
const chaosRule = `
	pruneOnRuleChange: true
	status: {items: "${$items | length}"}
	inputs:
	  settings: {apiVersion: v1, kind: ConfigMap, name: settings}
	children:
	  - id: config
	    apiVersion: v1
	    kind: ConfigMap
	    template: {data: {text: "${.spec.text}", setting: "${$settings.data.text}", revision: %[1]s}}
	  - id: items
	    apiVersion: v1
	    kind: ConfigMap
	    from: .spec.items[]
	    after: [config]
	    template: {metadata: {name: "${.metadata.name}-${$item}"}, data: {text: "${.spec.text}"}}
	  - id: remote
	    apiVersion: v1
	    kind: Secret
	    from: .spec.items[0]
	    template: {metadata: {name: "${.metadata.name}-${$item}", namespace: $NS-remote}, data: {text: "${.spec.text | @base64}"}}
	  - id: listing
	    apiVersion: v1
	    kind: ConfigMap
	    ownership: Patch
	    template: {metadata: {name: directory}, data: {"${.metadata.name}": "${.spec.text}"}}
	  - {id: %[1]s, apiVersion: v1, kind: ConfigMap, template: {metadata: {name: "${.metadata.name}-%[1]s"}}}`

// chaosCanaryRule serves the same parents. A revision that is never ready gets rolled back.
const chaosCanaryRule = `
	canary: {batch: 2, timeout: 2s}
	children:
	  - id: staged
	    apiVersion: v1
	    kind: ConfigMap
	    ready: %t
	    template: {metadata: {name: "${.metadata.name}-staged"}, data: {text: "${.spec.text}", revision: %s}}`

// A chaosWorld edits parents, inputs, rules and children at random. It uses no name twice, so a child that
// has become unwanted stays so, and no stale view can excuse the deletion of any other.
type chaosWorld struct {
	*env
	random   *rand.Rand
	names    int
	parents  []*chaosParent
	revision string
	foreign  []func() // each fails unless its object is kept
	retired  sync.Map // the names of parents, items and revisions that are no longer wanted
}

type chaosParent struct {
	name  string
	items []string
}

func newChaosWorld(e *env, random *rand.Rand) *chaosWorld {
	w := &chaosWorld{env: e, random: random}
	e.namespace("$NS-remote")
	e.configMap("directory", `{}`)
	w.foreign = append(w.foreign, e.keep("ConfigMap/directory"))
	w.editInput()
	w.editMainRule()
	w.editCanaryRule(true)
	for range 6 {
		w.parents = append(w.parents, w.newParent())
	}
	return w
}

func (w *chaosWorld) newName(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, w.names)
}

func (w *chaosWorld) edit() {
	index := w.random.IntN(len(w.parents))
	parent := w.parents[index]
	switch w.random.IntN(12) {
	case 0:
		w.retired.Store(parent.name, true)
		if w.random.IntN(3) == 0 {
			w.patch("App/"+parent.name, releaseDeletion) // so that it most likely goes without a teardown
		}
		w.delete("App/" + parent.name)
		w.parents[index] = w.newParent()
	case 1:
		w.editInput()
	case 2:
		w.editMainRule()
	case 3:
		w.editCanaryRule(w.random.IntN(2) == 0)
	case 4:
		name := w.newName("foreign")
		if child := w.get("ConfigMap/" + parent.name); child != nil {
			w.lookalike(child, name)
			w.foreign = append(w.foreign, w.keep("ConfigMap/"+name))
		}
	case 5:
		if w.get("ConfigMap/"+parent.name) != nil {
			w.patch("ConfigMap/"+parent.name, `data: {text: drifted}`)
		}
	case 6:
		if w.get("ConfigMap/"+parent.name) != nil {
			w.delete("ConfigMap/" + parent.name)
		}
	case 7, 8:
		if len(parent.items) > 0 {
			w.retired.Store(parent.items[0], true)
			parent.items = parent.items[1:]
		}
		w.applyParent(parent)
	default:
		parent.items = append(parent.items, w.newName("item"))
		w.applyParent(parent)
	}
}

func (w *chaosWorld) newParent() *chaosParent {
	parent := &chaosParent{w.newName("app"), []string{w.newName("item")}}
	w.applyParent(parent)
	return parent
}

func (w *chaosWorld) applyParent(parent *chaosParent) {
	w.parent(parent.name, fmt.Sprintf(`{text: %s, items: [%s]}`, w.newName("text"), strings.Join(parent.items, ", ")))
}

func (w *chaosWorld) editInput() {
	w.configMap("settings", `{text: `+w.newName("setting")+`}`)
}

func (w *chaosWorld) editMainRule() {
	w.retired.Store(w.revision, true)
	w.revision = w.newName("revision")
	w.rule(fmt.Sprintf(chaosRule, w.revision))
}

func (w *chaosWorld) editCanaryRule(healthy bool) {
	w.write("rules/canary.yaml", w.ruleText("$RULE-canary", fmt.Sprintf(chaosCanaryRule, healthy, w.newName("revision"))))
}

// guard fails the test when the operator tries to delete anything but a child with a retired name.
func (w *chaosWorld) guard(r localcluster.Request) localcluster.Fault {
	isRetired := func(name string) bool {
		_, retired := w.retired.Load(name)
		return retired && name != ""
	}
	if r.Verb == "delete" && !slices.ContainsFunc(strings.Split(r.Name, "-"), isRetired) {
		w.t.Errorf("a wanted or foreign object is deleted: %s", r)
	}
	return localcluster.Pass
}

// compareWithRender checks that the parents' children are exactly what render gives, and that no deleted parent lingers.
func (w *chaosWorld) compareWithRender() error {
	parents := w.list("App", "")
	if len(parents) != len(w.parents) {
		return fmt.Errorf("%d parents exist, want %d", len(parents), len(w.parents))
	}
	items := []any{w.get("ConfigMap/settings")}
	for _, parent := range parents {
		items = append(items, parent.Object)
	}
	input, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	w.must(err)

	want, got := map[string]map[string]string{}, map[string]map[string]string{}
	add := func(contents map[string]map[string]string, child *unstructured.Unstructured) {
		key := child.GetKind() + "/" + child.GetNamespace() + "/" + child.GetName()
		if contents[key] == nil {
			contents[key] = map[string]string{}
		}
		data, _, _ := unstructured.NestedStringMap(child.Object, "data")
		maps.Copy(contents[key], data) // Each parent renders its part of the patched object.
	}
	add(got, w.get("ConfigMap/directory"))
	for _, child := range w.parse(w.cli("render", "--show-secrets", "-f", w.write("cluster.json", string(input))).stdout) {
		add(want, child)
	}
	for _, child := range append(w.list("ConfigMap/*", "dynamicctl.dev/parent"), w.list("Secret/*", "dynamicctl.dev/parent")...) {
		if !strings.HasPrefix(child.GetName(), "foreign") {
			add(got, &child)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("-render +cluster:\n%s", diff)
	}
	return nil
}
