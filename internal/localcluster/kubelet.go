package localcluster

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// A Kubelet stands in for the nodes. It runs nothing, and gives each Pod the status that its images ask for:
//
//   - an image with "unready" in its name runs for ever and is never ready;
//   - one with "failing" in its name fails, or crash-loops where the Pod always restarts;
//   - any other is ready at once, or succeeds where the Pod runs to completion.
type Kubelet struct {
	pods  dynamic.NamespaceableResourceInterface
	store cache.Store
	queue workqueue.TypedDelayingInterface[string]
	holds sync.Map // of heldImage
	stop  func()
}

type heldImage struct{ namespace, image string }

// Hold keeps the Pods of a namespace that run image unready, until release is called.
// Pods that have already succeeded or failed stay as they are.
func (k *Kubelet) Hold(namespace, image string) (release func()) {
	hold := heldImage{namespace, image}
	k.holds.Store(hold, true)
	k.revisit(namespace)
	return func() {
		k.holds.Delete(hold)
		k.revisit(namespace)
	}
}

func (k *Kubelet) revisit(namespace string) {
	for _, key := range k.store.ListKeys() {
		if strings.HasPrefix(key, namespace+"/") {
			k.queue.Add(key)
		}
	}
}

func startKubelet(ctx context.Context, client dynamic.Interface) (*Kubelet, error) {
	// DaemonSets make no Pod without a Node.
	node := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Node",
		"metadata": map[string]any{"name": "local", "labels": map[string]any{corev1.LabelOSStable: "linux"}},
	}}
	if _, err := client.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return nil, fmt.Errorf("create the Node: %w", err)
	}

	k := &Kubelet{
		pods:  client.Resource(corev1.SchemeGroupVersion.WithResource("pods")),
		queue: workqueue.NewTypedDelayingQueue[string](),
	}
	enqueue := func(pod any) { k.queue.Add(cache.MetaObjectToName(pod.(metav1.Object)).String()) }
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
				return k.pods.List(ctx, opts)
			},
			WatchFuncWithContext: k.pods.Watch,
		},
		ObjectType: &unstructured.Unstructured{},
		Handler:    cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, pod any) { enqueue(pod) }},
	})
	k.store = store

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	k.stop = func() {
		cancel()
		k.queue.ShutDown()
		running.Wait()
	}
	running.Go(func() { informer.RunWithContext(ctx) })
	for range 4 {
		running.Go(func() { k.work(ctx) })
	}
	return k, nil
}

func (k *Kubelet) work(ctx context.Context) {
	for {
		key, shutdown := k.queue.Get()
		if shutdown {
			return
		}
		if err := k.sync(ctx, key); err != nil {
			k.queue.AddAfter(key, 200*time.Millisecond)
		}
		k.queue.Done(key)
	}
}

func (k *Kubelet) sync(ctx context.Context, key string) error {
	cached, exists, err := k.store.GetByKey(key)
	if !exists {
		return err
	}
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(cached.(*unstructured.Unstructured).Object, &pod); err != nil {
		return err
	}
	pods := k.pods.Namespace(pod.Namespace)
	if pod.DeletionTimestamp != nil {
		// A bound Pod stays until its kubelet confirms that it has stopped.
		if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace == 0 {
			return nil
		}
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
		})
	}

	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	status := k.statusOf(&pod)
	if summary(status) == summary(pod.Status) {
		return nil
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": pod.ResourceVersion}, "status": status})
	if err != nil {
		return err
	}
	_, err = pods.Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "kubelet"}, "status")
	return err
}

// summary leaves out the timestamps, which differ each time.
func summary(status corev1.PodStatus) string {
	parts := []any{status.Phase}
	for _, container := range status.ContainerStatuses {
		parts = append(parts, container.Image, container.Ready)
	}
	return fmt.Sprintln(parts...)
}

func (k *Kubelet) statusOf(pod *corev1.Pod) corev1.PodStatus {
	now := metav1.Now()
	var unready, failing bool
	for _, container := range pod.Spec.Containers {
		_, held := k.holds.Load(heldImage{pod.Namespace, container.Image})
		unready = unready || held || strings.Contains(container.Image, "unready")
		failing = failing || strings.Contains(container.Image, "failing")
	}
	completes := pod.Spec.RestartPolicy != corev1.RestartPolicyAlways

	phase, ready := corev1.PodRunning, corev1.ConditionFalse
	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
	switch {
	case unready:
	case failing && completes:
		phase = corev1.PodFailed
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", FinishedAt: now}}
	case failing:
		state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	case completes:
		phase = corev1.PodSucceeded
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: now}}
	default:
		ready = corev1.ConditionTrue
	}

	status := corev1.PodStatus{Phase: phase, StartTime: &now, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: now},
		{Type: corev1.ContainersReady, Status: ready, LastTransitionTime: now},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: now},
	}}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: ready == corev1.ConditionTrue, State: state,
		})
	}
	return status
}
