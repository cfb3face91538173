package schema

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// clusterScoped lists the built-in kinds that have no namespace, as Kind.group.
var clusterScoped = strings.Fields(`Namespace Node PersistentVolume ComponentStatus
	ClusterRole.rbac.authorization.k8s.io ClusterRoleBinding.rbac.authorization.k8s.io
	CustomResourceDefinition.apiextensions.k8s.io APIService.apiregistration.k8s.io
	MutatingWebhookConfiguration.admissionregistration.k8s.io ValidatingWebhookConfiguration.admissionregistration.k8s.io
	MutatingAdmissionPolicy.admissionregistration.k8s.io MutatingAdmissionPolicyBinding.admissionregistration.k8s.io
	ValidatingAdmissionPolicy.admissionregistration.k8s.io ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io
	CertificateSigningRequest.certificates.k8s.io ClusterTrustBundle.certificates.k8s.io
	FlowSchema.flowcontrol.apiserver.k8s.io PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io
	IngressClass.networking.k8s.io IPAddress.networking.k8s.io ServiceCIDR.networking.k8s.io
	RuntimeClass.node.k8s.io PriorityClass.scheduling.k8s.io DeviceClass.resource.k8s.io ResourceSlice.resource.k8s.io
	StorageClass.storage.k8s.io CSIDriver.storage.k8s.io CSINode.storage.k8s.io
	VolumeAttachment.storage.k8s.io VolumeAttributesClass.storage.k8s.io`)

var (
	endsInConsonantY = regexp.MustCompile(`[^aeiou]y$`)
	endsInSibilant   = regexp.MustCompile(`(s|x|z|ch|sh)$`)
)

// Guess describes a type without a cluster or a CRD. It is right for the built-in kinds, and takes
// any other for namespaced.
func Guess(t object.Type) Kind {
	plural := strings.ToLower(t.Kind)
	switch {
	case plural == "endpoints":
	case endsInConsonantY.MatchString(plural):
		plural = strings.TrimSuffix(plural, "y") + "ies"
	case endsInSibilant.MatchString(plural):
		plural += "es"
	default:
		plural += "s"
	}
	hasStatus := t != object.ConfigMap && t != object.Secret
	return Kind{Type: t, Plural: plural, Namespaced: !slices.Contains(clusterScoped, t.GroupKind().String()), HasStatus: hasStatus}
}

// Catalog describes types without a cluster: from the CRDs at hand, or else by guessing.
type Catalog map[object.Type]Kind

// NewCatalog reads CRDs. Of two for one type the later counts.
func NewCatalog(crds []map[string]any) Catalog {
	catalog := Catalog{}
	for _, crd := range crds {
		for _, kind := range Kinds(crd) {
			catalog[kind.Type] = kind
		}
	}
	return catalog
}

// Kind describes a type.
func (c Catalog) Kind(t object.Type) Kind {
	if kind, defined := c[t]; defined {
		return kind
	}
	return Guess(t)
}
