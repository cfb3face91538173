// Package object holds Kubernetes objects in a compact form, and converts them to and from the
// values that jq works on.
package object

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Type is a kind at one version, as a manifest spells it.
type Type struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// Built-in types that the engine itself reads or writes.
var (
	ConfigMap = Type{"v1", "ConfigMap"}
	Secret    = Type{"v1", "Secret"}
	Namespace = Type{"v1", "Namespace"}
	Event     = Type{"v1", "Event"}
	Service   = Type{"v1", "Service"}
	Job       = Type{"batch/v1", "Job"}
	Lease     = Type{"coordination.k8s.io/v1", "Lease"}
	CRD       = Type{"apiextensions.k8s.io/v1", "CustomResourceDefinition"}
)

// GroupKind is the type without its version.
func (t Type) GroupKind() schema.GroupKind {
	group, _, versioned := strings.Cut(t.APIVersion, "/")
	if !versioned {
		group = ""
	}
	return schema.GroupKind{Group: group, Kind: t.Kind}
}

// Version is the apiVersion without its group.
func (t Type) Version() string {
	return t.APIVersion[strings.IndexByte(t.APIVersion, '/')+1:]
}

// Ref names an object of this type.
func (t Type) Ref(namespace, name string) Ref {
	return Ref{Group: t.GroupKind().Group, Kind: t.Kind, Namespace: namespace, Name: name}
}

// New returns the smallest manifest of an object of this type.
func (t Type) New(namespace, name string) map[string]any {
	metadata := map[string]any{"name": name}
	if namespace != "" {
		metadata["namespace"] = namespace
	}
	return map[string]any{"apiVersion": t.APIVersion, "kind": t.Kind, "metadata": metadata}
}

func (t Type) String() string { return t.Kind + " (" + t.APIVersion + ")" }

// Ref is an object's identity. It has no version, since one object is served under several.
type Ref struct {
	Group, Kind, Namespace, Name string
}

// GroupKind is the kind of the object.
func (r Ref) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// Key is "namespace/name", or the name of a cluster-scoped object.
func (r Ref) Key() string {
	if r.Namespace == "" {
		return r.Name
	}
	return r.Namespace + "/" + r.Name
}

// SplitKey undoes Ref.Key.
func SplitKey(key string) (namespace, name string) {
	if namespace, name, ok := strings.Cut(key, "/"); ok {
		return namespace, name
	}
	return "", key
}

func (r Ref) String() string { return r.Kind + "/" + r.Key() }

// SeenFrom is like String, but leaves out a namespace that the reader is already in.
func (r Ref) SeenFrom(namespace string) string {
	if r.Namespace == namespace {
		return r.Kind + "/" + r.Name
	}
	return r.String()
}

// Compare orders by namespace and name first.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(
		cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name),
		cmp.Compare(r.Kind, other.Kind), cmp.Compare(r.Group, other.Group))
}
