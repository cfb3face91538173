package localcluster

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
)

// Tests of the operator pass all too easily if a fault does nothing, so the faults are checked here.
func TestProxyFaults(t *testing.T) {
	ctx := t.Context()
	cluster, err := Start(ctx, Options{APIOnly: true})
	must(t, err)
	defer cluster.Stop()
	proxy, err := cluster.NewProxy()
	must(t, err)
	defer proxy.Close()
	client := dynamic.NewForConfigOrDie(proxy.Config).Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace("default")
	create := func(name string) error {
		object := map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": name}}
		_, err := client.Create(ctx, &unstructured.Unstructured{Object: object}, metav1.CreateOptions{})
		return err
	}

	for name, fault := range map[string]Fault{"refused": http.StatusConflict, "dropped": Drop, "lost": LoseAnswer} {
		remove := proxy.Inject(func(Request) Fault { return fault })
		if err := create(name); err == nil || apierrors.IsConflict(err) != (name == "refused") {
			t.Errorf("%s: the client got %v", name, err)
		}
		remove()
		if err := create(name); apierrors.IsAlreadyExists(err) != (name == "lost") {
			t.Errorf("%s: the second attempt got %v", name, err)
		}
	}
	if writes := proxy.Requests().Writes().Resource("configmaps").Verb("create"); len(writes) != 6 {
		t.Errorf("recorded:\n%s", writes)
	}

	must(t, cluster.RestartAPIServer(ctx))
	list, err := client.List(ctx, metav1.ListOptions{})
	must(t, err)
	resume := metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}
	watch, err := client.Watch(ctx, resume)
	must(t, err)
	must(t, create("seen"))
	<-watch.ResultChan()
	proxy.StallWatches()
	must(t, create("missed"))
	select {
	case event := <-watch.ResultChan():
		t.Fatalf("a stalled watch gave %v", event)
	case <-time.After(300 * time.Millisecond):
	}

	proxy.ExpireWatches()
	if event, open := <-watch.ResultChan(); open {
		t.Fatalf("an ended watch gave %v", event)
	}
	watch, err = client.Watch(ctx, resume)
	must(t, err)
	if event := <-watch.ResultChan(); !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("resuming gave %v", event)
	}
}
