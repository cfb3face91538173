package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

const deployDir = repoRoot + "/deploy"

func TestDeployedRolesAreWhatTheRulesNeed(t *testing.T) {
	e := newEnv(t)
	rules, err := filepath.Abs(deployDir + "/rules")
	e.must(err)
	if diff := cmp.Diff(e.cli("rbac", "--rules", rules).stdout, e.fileText(deployDir+"/rbac.yaml")); diff != "" {
		t.Errorf("run dynamicctl rbac --rules deploy/rules > deploy/rbac.yaml:\n%s", diff)
	}
}

// No container runs here, so the test starts the binary as the Deployment describes it.
func TestOperatorWorksAsDeployed(t *testing.T) {
	e := newIsolatedEnv(t, localcluster.Options{})
	e.kubectlOutput("apply", "--kustomize", deployDir, "--warnings-as-errors")
	// The namespace enforces the restricted profile, so Pods exist only if they meet it.
	e.expect("Deployment/dynamicctl/dynamicctl", `.status.replicas == .spec.replicas`)
	var deployment appsv1.Deployment
	e.must(runtime.DefaultUnstructuredConverter.FromUnstructured(e.get("Deployment/dynamicctl/dynamicctl").Object, &deployment))
	pod := deployment.Spec.Template.Spec
	container := pod.Containers[0]

	var files map[string]string
	e.must(json.Unmarshal([]byte(e.jq(e.get("ConfigMap/dynamicctl/"+pod.Volumes[0].ConfigMap.Name), `.data | tojson`).(string)), &files))
	for name, text := range files {
		e.write("volume/"+name, text)
	}
	local := []string{container.VolumeMounts[0].MountPath, e.path("volume")}
	addresses := map[string]string{}
	for _, port := range container.Ports {
		addresses[port.Name] = localcluster.FreeAddress()
		local = append(local, fmt.Sprint(":", port.ContainerPort), addresses[port.Name])
	}
	args := strings.Fields(strings.NewReplacer(local...).Replace(strings.Join(container.Args, " ")))
	for _, arg := range args {
		if strings.Contains(arg, "=:") {
			t.Fatalf("%s is no port of the container", arg)
		}
	}
	if args[0] != "run" {
		t.Fatalf("the container's command is %s", args[0])
	}

	e.ns = deployment.Namespace
	e.proxy.Config.BearerToken = strings.TrimSpace(e.kubectlOutput("create", "token", "--namespace", e.ns, pod.ServiceAccountName))
	e.start(args[1:]...)
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		e.awaitPage("http://"+addresses[probe.HTTPGet.Port.String()]+probe.HTTPGet.Path, anyText)
	}

	e.apply(`
		{apiVersion: v1, kind: ConfigMap, metadata: {name: shared-config}, data: {a: b}}
		---
		{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {example.com/shared-config: "true"}}}`)
	e.expect("ConfigMap/team/shared-config", `.data == {a: "b"}`)
	e.delete("ConfigMap/shared-config")
	e.gone("ConfigMap/team/shared-config")
	gaugePage{e, addresses["metrics"]}.expect("dynamicctl_leader 1")
	e.stop()
	e.assertNothingForbidden()
}

func TestDashboardAndAlertsUseExportedMetrics(t *testing.T) {
	dashboard, alerts := deployDir+"/monitoring/dashboard.json", deployDir+"/monitoring/alerts.yaml"
	e := newEnv(t)
	if !json.Valid([]byte(e.fileText(dashboard))) {
		t.Fatalf("%s is not JSON", dashboard)
	}
	// A series appears once it has something to count: here a write, a fetch, a reload and a canary.
	source := e.httpSource(`{}`)
	rule := func(version string) {
		e.rule(`
			canary: {batch: 1, timeout: 1h}
			inputs:
			  stock: {http: {url: "` + source.URL + `", hosts: [127.0.0.1]}}
			children:
			  - {id: config, apiVersion: v1, kind: ConfigMap, ready: '$child.data.v == "old"', template: {data: {v: ` + version + `, stock: "${$stock.body | tojson}"}}}
			status: {}`)
	}
	rule("old")
	e.parent("app", `{}`)
	page := e.startWithGauges()
	e.expectReady("App/app")
	page.expect(`ready="true"`)
	rule("new")
	page.expect(`ready="false"`)

	queries := strings.ReplaceAll(e.fileText(dashboard), `\"`, `"`) + e.fileText(alerts)
	e.mentions(queries, `ready="true"`, `ready="false"`)
	for _, name := range regexp.MustCompile(`\b(dynamicctl|process)_\w+`).FindAllString(queries, -1) {
		page.expect("\n" + name)
	}
}

func (e *env) kubectlOutput(args ...string) string {
	e.t.Helper()
	output, err := e.cluster.Kubectl(e.t.Context(), args...).CombinedOutput()
	if err != nil {
		e.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}
