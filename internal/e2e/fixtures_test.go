package e2e

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// configRule gives each App a ConfigMap of its name that holds .spec.text.
const configRule = `
	status: {}
	children:
	  - {id: config, apiVersion: v1, kind: ConfigMap, template: {data: {text: "${.spec.text}"}}}`

// itemsRule gives each App a ConfigMap <parent>-<item> for each of .spec.items. Fields of the entry can be appended.
const itemsRule = `
	status: {}
	children:
	  - id: items
	    apiVersion: v1
	    kind: ConfigMap
	    from: .spec.items[]?
	    template:
	      metadata:
	        name: ${.metadata.name}-${$item}`

// workloadFields are the selector and Pod template of a workload that runs .spec.image, for use in a YAML flow map.
const workloadFields = `selector: {matchLabels: {app: "${.metadata.name}"}}, template: ` +
	`{metadata: {labels: {app: "${.metadata.name}"}}, spec: {containers: [{name: main, image: "${.spec.image}"}]}}`

// partEntry is a child of the kind Part, named after its id, which carries .spec.version and is
// ready once reportPart has confirmed that. Fields of the entry can be appended.
func partEntry(id string) string {
	return fmt.Sprintf(`
	  - id: %[1]s
	    apiVersion: $GROUP/v1
	    kind: Part
	    ready: $live.status.version == $live.spec.version
	    template: {metadata: {name: %[1]s}, spec: {version: "${.spec.version}"}}`, id)
}

func (e *env) installPart() {
	e.t.Helper()
	e.apply(crdText("Part", "Namespaced"))
}

// reportPart plays the controller of a Part, once that has the version.
func (e *env) reportPart(name string, version int) {
	e.t.Helper()
	e.expect("Part/"+name, fmt.Sprint(".spec.version == ", version))
	e.setStatus("Part/"+name, fmt.Sprintf("{version: %d}", version))
}

// configMap applies a ConfigMap, named "name" or "namespace/name", as somebody other than the operator.
func (e *env) configMap(name, data string) {
	e.t.Helper()
	namespace := "$NS"
	if before, after, ok := strings.Cut(name, "/"); ok {
		namespace, name = before, after
	}
	e.apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: %s}`, name, namespace, data))
}

// lookalike creates a ConfigMap with all the labels and annotations of another, as controllers that copy metadata do.
func (e *env) lookalike(original *unstructured.Unstructured, name string) {
	e.t.Helper()
	metadata, err := json.Marshal(map[string]any{"name": name, "labels": original.GetLabels(), "annotations": original.GetAnnotations()})
	e.must(err)
	e.apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: %s}`, metadata))
}

// editRule replaces a piece of rules/rule.yaml, wherever it occurs.
func (e *env) editRule(from, to string) {
	e.t.Helper()
	e.mentions(e.readRule(), from)
	e.write("rules/rule.yaml", strings.ReplaceAll(e.readRule(), e.expand(from), to))
}

func (e *env) readRule() string {
	e.t.Helper()
	return e.fileText(e.path("rules/rule.yaml"))
}

func isLease(r localcluster.Request) bool { return r.Resource == "leases" }
