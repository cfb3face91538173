package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dynamicctl/dynamicctl/internal/localcluster/rig"
)

// A tour is the steps of the demo. After the first error they do nothing.
type tour struct {
	*rig.Rig

	ctx context.Context
	err error
}

func (t *tour) start(brokerURL string) {
	t.say("Running the operator on rules/, and applying each pack's example.")
	t.apply("rules/*/crds.yaml")
	t.do(func() error {
		_, err := t.Spawn(rig.Binary, "run", "--rules", "rules")
		return err
	})
	t.do(func() error { return t.StartServiceControllers(t.ctx, 1) })
	t.apply("rules/*/example.yaml")
	// The example's own Secret is never made, so nothing is fetched from the example's own address.
	t.kubectl("create", "secret", "generic", "demo-broker", "--from-literal=username=demo", "--from-literal=password=demo")
	t.kubectl("patch", "clusterservicebroker/example", "--type=merge", "-p",
		fmt.Sprintf(`{"spec":{"url":%q,"authInfo":{"basic":{"secretRef":{"name":"demo-broker"}}}}}`, brokerURL))
	t.await("condition=Ready", "webapp/hello", "databaseapp/shop", "opentelemetrycollector/gateway",
		"tenant/payments", "clusterservicebroker/example", "manager/cluster1")
}

func (t *tour) showResults() {
	t.say("Every parent has its children.")
	t.show("dynamicctl", "status")
	t.show("dynamicctl", "explain", "databaseapp/shop")
	t.show("kubectl", "get", "deployments,jobs")
	t.show("kubectl", "get", "clusterserviceplans", "-o", "custom-columns=PLAN:.spec.externalName,FREE:.spec.free,DESCRIPTION:.spec.description")
}

func (t *tour) changeCopies() {
	t.say("Copies follow their source: etcd-sync keeps this ConfigMap in three other places.")
	t.show("kubectl", "patch", "-n", "openshift-config", "configmap/etcd-ca-bundle", "-p", `{"data":{"ca-bundle.crt":"rotated"}}`)
	const rotated = `jsonpath={.data.ca-bundle\.crt}=rotated`
	t.await(rotated, "-n", "openshift-etcd", "configmap/etcd-ca-bundle", "configmap/etcd-peer-client-ca")
	t.await(rotated, "-n", "openshift-etcd-operator", "configmap/etcd-ca-bundle")
	t.show("kubectl", "get", "configmaps", "-A", "-l", "dynamicctl.dev/rule=etcd-sync", "-o",
		`custom-columns=NAMESPACE:.metadata.namespace,NAME:.metadata.name,DATA:.data.*`)
}

func (t *tour) upgradeManager() {
	t.say("Every image of the Manager goes from 1.0 to 2.0. Each stage waits until the pods of the one before are ready.")
	stopPrinting := func() {}
	t.do(func() (err error) {
		stopPrinting, err = t.printEvents("Manager")
		return err
	})
	upgraded := filepath.Join(t.Dir, "manager-2.0.yaml")
	t.do(func() error {
		example, err := os.ReadFile("rules/tf-manager/example.yaml")
		if err != nil {
			return err
		}
		return os.WriteFile(upgraded, []byte(strings.ReplaceAll(string(example), ":1.0", ":2.0")), 0o600)
	})
	t.apply(upgraded)
	t.await("jsonpath={.spec.template.spec.containers[0].image}=example.com/tf/vrouter-agent:2.0", "statefulset/vrouter1-vrouter-statefulset")
	t.await("condition=Ready", "manager/cluster1")
	stopPrinting()
	t.show("kubectl", "get", "statefulsets", "-o",
		"custom-columns=NAME:.metadata.name,READY:.status.readyReplicas,IMAGE:.spec.template.spec.containers[0].image")
}

// printEvents prints the new Events about objects of a kind, until stop is called.
func (t *tour) printEvents(kind string) (stop func(), err error) {
	events := t.Client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "events"})
	opts := metav1.ListOptions{FieldSelector: "involvedObject.kind=" + kind}
	earlier, err := events.List(t.ctx, opts)
	if err != nil {
		return func() {}, err
	}
	opts.ResourceVersion = earlier.GetResourceVersion()
	watch, err := events.Watch(t.ctx, opts)
	if err != nil {
		return func() {}, err
	}
	go func() {
		for change := range watch.ResultChan() {
			if event, ok := change.Object.(*unstructured.Unstructured); ok {
				fmt.Println("  ", event.Object["message"])
			}
		}
	}()
	return watch.Stop, nil
}

func (t *tour) do(step func() error) {
	if t.err == nil {
		t.err = step()
	}
}

func (t *tour) say(text string) {
	if t.err == nil {
		fmt.Println("\n==", text)
	}
}

func (t *tour) apply(pattern string) {
	paths, _ := filepath.Glob(pattern) // the patterns are well formed
	t.do(func() error { return t.Apply(t.ctx, paths...) })
}

func (t *tour) kubectl(args ...string) {
	t.do(func() error {
		_, err := t.Output(t.ctx, args...)
		return err
	})
}

func (t *tour) await(condition string, objects ...string) {
	t.kubectl(append([]string{"wait", "--timeout=2m", "--for=" + condition}, objects...)...)
}

// show prints a kubectl or dynamicctl command as one would type it, and runs it.
func (t *tour) show(program string, args ...string) {
	t.do(func() error {
		typed := []string{"\n$", program}
		for _, arg := range args {
			if strings.ContainsAny(arg, `{[*`) {
				arg = "'" + arg + "'"
			}
			typed = append(typed, arg)
		}
		fmt.Println(strings.Join(typed, " "))
		cmd := t.Kubectl(t.ctx, args...)
		if program == "dynamicctl" {
			env := cmd.Env
			cmd = exec.CommandContext(t.ctx, rig.Binary, args...)
			cmd.Env = env
		}
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		return cmd.Run()
	})
}
