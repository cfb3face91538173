package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

// testManager is the field manager of the tests' own writes. They go past the operator's proxy.
const testManager = "e2e"

// apply applies a YAML stream server-side, by default in $NS. It waits until a CRD is served.
func (e *env) apply(text string) {
	e.t.Helper()
	e.applyObjects(e.parse(e.expand(text))...)
}

// applyFile is apply for a file, whose text is taken as it is.
func (e *env) applyFile(path string) {
	e.t.Helper()
	text, err := os.ReadFile(path)
	e.must(err)
	e.applyObjects(e.parse(string(text))...)
}

func (e *env) applyObjects(objects ...*unstructured.Unstructured) {
	e.t.Helper()
	for _, object := range objects {
		gvk := object.GroupVersionKind()
		kind := e.kind(gvk.Kind + "." + gvk.Group)
		kind.resource.Version = gvk.Version
		_, err := e.clientFor(kind, object.GetNamespace()).Apply(e.t.Context(), object.GetName(), object,
			metav1.ApplyOptions{FieldManager: testManager, Force: true})
		if err != nil {
			e.t.Fatalf("apply %s/%s: %v", gvk.Kind, object.GetName(), err)
		}
	}
	for _, object := range objects {
		if object.GetKind() == "CustomResourceDefinition" {
			e.expect("CustomResourceDefinition/"+object.GetName(), `condition("Established").status == "True"`)
		}
	}
}

// parse reads a YAML or JSON stream, such as the output of render.
func (e *env) parse(text string) []*unstructured.Unstructured {
	e.t.Helper()
	var objects []*unstructured.Unstructured
	for decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var object *unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		if err != nil {
			e.t.Fatalf("%v in:\n%s", err, text)
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
}

// patch sends a merge patch, given as YAML.
func (e *env) patch(ref, patch string, subresource ...string) {
	e.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(e.expand(patch)))
	e.must(err)
	client, name := e.locate(ref)
	_, err = client.Patch(e.t.Context(), name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: testManager}, subresource...)
	e.must(err)
}

// setStatus merges one line of YAML into an object's status, once the object exists.
func (e *env) setStatus(ref, status string) {
	e.t.Helper()
	e.exists(ref)
	e.patch(ref, "status: "+status, "status")
}

// delete deletes in the background, or as the policy says. It does not wait.
func (e *env) delete(ref string, policy ...metav1.DeletionPropagation) {
	e.t.Helper()
	policy = append(policy, metav1.DeletePropagationBackground)
	client, name := e.locate(ref)
	e.must(client.Delete(e.t.Context(), name, metav1.DeleteOptions{PropagationPolicy: &policy[0]}))
}

// get returns an object, or nil if there is none.
func (e *env) get(ref string) *unstructured.Unstructured {
	e.t.Helper()
	client, name := e.locate(ref)
	object, err := client.Get(e.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	e.must(err)
	return object
}

// list returns the objects of "Kind" in $NS, of "Kind/namespace" or of "Kind/*" that match a label selector.
func (e *env) list(ref, selector string) []unstructured.Unstructured {
	e.t.Helper()
	kind, namespace, _ := strings.Cut(e.expand(ref), "/")
	list, err := e.clientFor(e.kind(kind), namespace).List(e.t.Context(), metav1.ListOptions{LabelSelector: e.expand(selector)})
	e.must(err)
	return list.Items
}

// locate turns a reference into a client and a name.
func (e *env) locate(ref string) (dynamic.ResourceInterface, string) {
	e.t.Helper()
	kind, name, _ := strings.Cut(e.expand(ref), "/")
	namespace := ""
	if before, after, ok := strings.Cut(name, "/"); ok {
		namespace, name = before, after
	}
	return e.clientFor(e.kind(kind), namespace), name
}

type kindInfo struct {
	resource   schema.GroupVersionResource
	namespaced bool
}

func (e *env) clientFor(kind kindInfo, namespace string) dynamic.ResourceInterface {
	client := e.cluster.Client.Resource(kind.resource)
	if !kind.namespaced || namespace == "*" {
		return client
	}
	return client.Namespace(cmp.Or(namespace, e.ns))
}

// kind resolves "Kind" or "Kind.group", and waits until it is served. It never picks another test's group.
func (e *env) kind(name string) kindInfo {
	e.t.Helper()
	if known, ok := e.kinds.Load(name); ok {
		return known.(kindInfo)
	}
	var found kindInfo
	e.eventually(func() (err error) {
		found, err = e.discover(name)
		return err
	})
	e.kinds.Store(name, found)
	return found
}

func (e *env) discover(name string) (kindInfo, error) {
	kind, wantedGroup, qualified := strings.Cut(name, ".")
	for _, path := range []string{"/api", "/apis"} {
		body, err := e.cluster.Get(e.t.Context(), path, "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList")
		var groups discoveryv2.APIGroupDiscoveryList
		if err = cmp.Or(err, json.Unmarshal(body, &groups)); err != nil {
			return kindInfo{}, err
		}
		for _, group := range groups.Items {
			foreign := strings.HasSuffix(group.Name, testGroupSuffix) && !strings.HasSuffix(group.Name, e.group)
			if foreign || qualified && group.Name != wantedGroup {
				continue
			}
			for _, version := range group.Versions {
				for _, resource := range version.Resources {
					if resource.ResponseKind != nil && resource.ResponseKind.Kind == kind {
						gvr := schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: resource.Resource}
						return kindInfo{gvr, resource.Scope == discoveryv2.ScopeNamespace}, nil
					}
				}
			}
		}
	}
	return kindInfo{}, fmt.Errorf("the kind %s is not served", name)
}
