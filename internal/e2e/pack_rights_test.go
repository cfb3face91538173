package e2e

import (
	"errors"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"sync"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

func TestEveryPackWorksWithOnlyItsOwnRights(t *testing.T) {
	// With this plugin, as on OpenShift, an owner reference needs rights of its own.
	cluster := newIsolatedEnv(t, localcluster.Options{
		APIServerFlags: []string{"--enable-admission-plugins=OwnerReferencesPermissionEnforcement"},
	}).cluster
	examples, err := filepath.Glob(repoRoot + "/rules/*/example.yaml")
	if err != nil || len(examples) == 0 {
		t.Fatalf("no packs: %v", err)
	}
	// The plugin refuses kinds that it has not seen, and looks only every 30 s. So all come before the first parent.
	var installing, running sync.WaitGroup
	installing.Add(len(examples))
	for _, example := range examples {
		installed := sync.OnceFunc(installing.Done)
		running.Go(func() {
			defer installed()
			pack := filepath.Base(filepath.Dir(example))
			t.Run(pack, func(t *testing.T) {
				e := newEnvOn(t, cluster)
				e.startPackWithOwnRights(pack)
				objects := e.parse(e.fileText(example))
				parent := objects[len(objects)-1]
				e.kind(parent.GetKind())
				installed()
				installing.Wait()

				if pack == "service-broker" {
					parent.Object["spec"] = map[string]any{"url": e.httpSource(e.fileText(brokerExampleCatalog)).URL}
				}
				e.applyObjects(objects...)
				if pack == "tf-manager" { // most services wait for this
					e.setStatus("Vrouter/default/vrouter1", `{activeOnControllers: true}`)
				}
				e.assertRightsSuffice(path.Join(parent.GetKind(), parent.GetNamespace(), parent.GetName()))
			})
		})
	}
	running.Wait()
}

func (e *env) startPackWithOwnRights(pack string) {
	e.t.Helper()
	e.usePack(pack)
	crds := e.path("rules/" + pack + "/crds.yaml")
	if _, err := os.Stat(crds); err == nil {
		e.applyFile(crds)
	}
	e.apply(e.cli("rbac", "--name", pack, "--state-namespace", "$NS", "--service-account", "operator").stdout)
	account := e.expand("system:serviceaccount:$NS:operator")
	e.eventually(func() error { // the authorizer learns of bindings by a watch
		return e.cluster.Kubectl(e.t.Context(), "auth", "can-i", "create", "leases", "--namespace", e.ns, "--as", account).Run()
	})
	e.proxy.Config.Impersonate.UserName = account
	e.start()
}

// assertRightsSuffice takes a parent through its life. Nothing may be refused, or left for an administrator to do.
func (e *env) assertRightsSuffice(parent string) {
	e.t.Helper()
	e.expect(parent, `.status != null`)
	e.eventually(func() error {
		e.settle()
		e.assertNothingForbidden()
		if diff := e.tryCLI("", "diff"); diff.code != 0 {
			return errors.New(diff.stdout + diff.stderr)
		}
		return nil
	})

	e.restart()
	e.delete(parent)
	e.gone(parent)
	e.settle()
	e.assertNothingForbidden()
}

func (e *env) assertNothingForbidden() {
	e.t.Helper()
	e.none(e.proxy.Requests().Where(func(r localcluster.Request) bool { return r.Status == http.StatusForbidden }))
}
