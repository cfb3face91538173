package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// An env is one test's share of a cluster. Its methods fail the test rather than return errors.
type env struct {
	// The test's operator: start, stop, kill, restart, logs, quiet, proxy and so on.
	*operator

	t       *testing.T
	cluster *localcluster.Cluster
	ns      string // $NS and $RULE; also the operator's state namespace
	group   string // $GROUP
	dir     string // where the operator and commands run; its "rules" is their default rules directory

	kinds      sync.Map // of kindInfo, by the name that a test used
	installApp sync.Once
}

const testGroupSuffix = ".e2e.test"

var envCount atomic.Int32

// newEnv makes the test parallel, and gives it a namespace and an API group in the shared cluster.
// They are left behind, since deleting a namespace costs a request for every kind.
func newEnv(t *testing.T) *env {
	t.Helper()
	t.Parallel()
	cluster, err := sharedCluster()
	if err != nil {
		t.Fatal(err)
	}
	return newEnvOn(t, cluster)
}

// newIsolatedEnv is newEnv with a control plane of its own, for tests that would disturb others. It takes seconds.
func newIsolatedEnv(t *testing.T, opts localcluster.Options) *env {
	t.Helper()
	t.Parallel()
	cluster, err := localcluster.Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	return newEnvOn(t, cluster)
}

func newEnvOn(t *testing.T, cluster *localcluster.Cluster) *env {
	t.Helper()
	name := fmt.Sprintf("t%03d", envCount.Add(1))
	e := &env{t: t, cluster: cluster, ns: name, group: name + testGroupSuffix, dir: t.TempDir()}
	e.must(os.Mkdir(e.path("rules"), 0o750))
	e.namespace("$NS")
	e.operator = e.newOperator()
	return e
}

func (e *env) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

var leadingTabs = regexp.MustCompile(`(?m)^\t+`)

// expand fills in the placeholders, and drops the tabs that indent text in Go source.
func (e *env) expand(text string) string {
	return strings.NewReplacer("$NS", e.ns, "$RULE", e.ns, "$GROUP", e.group).Replace(leadingTabs.ReplaceAllString(text, ""))
}

// path returns where a file of the test's directory lies.
func (e *env) path(name string) string {
	return filepath.Join(e.dir, name)
}

// write replaces a file of the test's directory in one step, and returns its path.
func (e *env) write(name, text string) string {
	e.t.Helper()
	path, staged := e.path(name), e.path(".staged")
	e.must(os.MkdirAll(filepath.Dir(path), 0o750))
	e.must(os.WriteFile(staged, []byte(e.expand(text)), 0o600))
	e.must(os.Rename(staged, path))
	return path
}

// rule writes rules/rule.yaml: the rule $RULE with this spec, as ruleText gives it.
func (e *env) rule(spec string) {
	e.t.Helper()
	e.write("rules/rule.yaml", e.ruleText("$RULE", spec))
}

// ruleText returns a Rule document. If spec has no parent, the parent is App, which is then installed.
// "parent: null" gives a rule without one.
func (e *env) ruleText(name, spec string) string {
	e.t.Helper()
	spec = "\n" + strings.TrimSpace(e.expand(spec))
	if !strings.Contains(spec, "\nparent:") {
		e.ensureApp()
		spec = "\nparent: {apiVersion: $GROUP/v1, kind: App}" + spec
	}
	spec = strings.Replace(spec, "\nparent: null", "", 1)
	return e.expand("apiVersion: dynamicctl.dev/v1alpha1\nkind: Rule\nmetadata: {name: " + name + "}\nspec:" +
		strings.ReplaceAll(spec, "\n", "\n  ") + "\n")
}

// usePack copies rules/<name> of the repository into the test's rules. It installs no CRD.
func (e *env) usePack(name string) {
	e.t.Helper()
	e.must(os.CopyFS(e.path("rules/"+name), os.DirFS(filepath.Join(repoRoot, "rules", name))))
}

// namespace creates a namespace, such as "$NS-other".
func (e *env) namespace(name string) {
	e.t.Helper()
	e.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + name + `}}`)
}

// parent creates an App, or replaces its spec.
func (e *env) parent(name, spec string) {
	e.t.Helper()
	e.ensureApp()
	e.apply("apiVersion: $GROUP/v1\nkind: App\nmetadata: {name: " + name + "}\nspec:\n  " +
		strings.ReplaceAll(e.expand(spec), "\n", "\n  "))
}

func (e *env) ensureApp() {
	e.t.Helper()
	e.installApp.Do(func() { e.apply(crdText("App", "Namespaced")) })
}

// crdText returns a CRD in $GROUP/v1 that takes any content and has a status subresource.
func crdText(kind, scope string) string {
	return fmt.Sprintf(`
		apiVersion: apiextensions.k8s.io/v1
		kind: CustomResourceDefinition
		metadata: {name: %[1]ss.$GROUP}
		spec:
		  group: $GROUP
		  scope: %[3]s
		  names: {kind: %[2]s, plural: %[1]ss}
		  versions:
		    - name: v1
		      served: true
		      storage: true
		      subresources: {status: {}}
		      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
		`, strings.ToLower(kind), kind, scope)
}
