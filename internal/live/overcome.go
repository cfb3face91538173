package live

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/dynamicctl/dynamicctl/internal/cluster"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
)

// immutability matches the ways in which the API server says that a field cannot change.
var immutability = regexp.MustCompile(`(?i)immutable|may not change|cannot change|cannot be changed|updates .* are forbidden|may not be updated`)

func isImmutable(err error) bool {
	found := causes(err)
	return slices.ContainsFunc(found, func(cause metav1.StatusCause) bool { return immutability.MatchString(cause.Message) }) &&
		!slices.ContainsFunc(found, func(cause metav1.StatusCause) bool { return strings.HasPrefix(cause.Field, "metadata") })
}

// canUpdateInstead tells whether a merge patch may succeed where an apply was refused. An apply
// merges lists, so that somebody's changed port or volume clashes with ours, while a merge patch
// replaces them. If that is refused too, the fault is the render's.
func canUpdateInstead(action *plan.Action, refusal error) bool {
	return apierrors.IsInvalid(refusal) && !isImmutable(refusal) && action.Stamp != nil && !action.Stamp.Patch
}

// overcome deals with a write that the server found invalid, where the fault may be the live
// object's. It returns no object and no error if it has deleted the object to make room.
func (v *View) overcome(action *plan.Action, body map[string]any, refusal error) (*object.Object, error) {
	switch {
	case isImmutable(refusal) && action.Replace:
		if err := v.checkReplacement(action, body); err != nil {
			return nil, err
		}
		return nil, v.delete(action)
	case !canUpdateInstead(action, refusal):
		return nil, refusal
	}
	updated, err := v.mergePatch(action.Live, body)
	if err != nil {
		return nil, refusal
	}
	if body, err = v.foldManagers(updated, body); err != nil {
		return nil, err
	}
	return v.send(action, body, false)
}

// checkReplacement makes sure that the new object could be created, before the old one is deleted.
func (v *View) checkReplacement(action *plan.Action, body map[string]any) error {
	if action.Method != plan.Apply {
		body = object.Merge(action.Live.Value(), body)
	}
	body = object.Merge(body, map[string]any{"metadata": map[string]any{"uid": nil, "resourceVersion": nil}})
	if action.Type == object.Service {
		var err error
		if body, err = v.checkService(action.Live, body); err != nil {
			return err
		}
	}
	if err := v.site.Cache.TryCreate(v.ctx, action.Type, action.Ref.Namespace, object.Encode(body)); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// checkService makes up for two ways in which a dry run misleads about a Service: it refuses a node
// port that the old Service holds, and accepts an address that another one does.
func (v *View) checkService(old *object.Object, body map[string]any) (map[string]any, error) {
	if address := object.Text(body, "spec", "clusterIP"); address != "" && address != "None" {
		holders, _, err := v.site.Cache.List(v.ctx, cluster.Query{Type: object.Service, Fields: "spec.clusterIP=" + address, MetadataOnly: true})
		if err != nil {
			return nil, err
		}
		if len(holders) > 0 && holders[0].UID != old.UID {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("the address %s belongs to another Service", address))
		}
	}
	held, ports := object.List(old.Field("spec.ports.#.nodePort")), slices.Clone(object.List(body, "spec", "ports"))
	for i, port := range ports {
		if slices.Contains(held, object.Get(port, "nodePort")) {
			ports[i] = object.With(object.Map(port), nil, "nodePort")
			body = object.With(body, ports, "spec", "ports")
		}
	}
	return body, nil
}

// takeOverFields prepares the first apply to an object that was written for this parent by other
// means: by the controller that the rule replaces, or by a restore. Without it, a field that the
// rule stops setting would stay, since that writer would still own it.
func (v *View) takeOverFields(action *plan.Action, body map[string]any) (map[string]any, error) {
	if action.Stamp == nil || action.Stamp.Patch || action.Live == nil || action.Live.ManagedBy(action.Manager, false) {
		return body, nil
	}
	if _, controlled := action.Live.Controller(); !controlled && action.Verb == plan.Adopt {
		return body, nil
	}
	return v.foldManagers(action.Live, body)
}

// foldManagers gives our apply manager the fields that were set by an update on this parent's
// behalf. It returns the body with its precondition moved on.
func (v *View) foldManagers(live *object.Object, body map[string]any) (map[string]any, error) {
	entries, version, err := v.site.Cache.ManagedFields(v.ctx, live)
	if err != nil {
		return body, err
	}
	guarded := object.Text(body, "metadata", "resourceVersion") != ""
	if guarded && version != live.ResourceVersion {
		return body, apierrors.NewConflict(metav1.SchemeGroupVersion.WithResource(live.Kind).GroupResource(), live.Name, ErrStale)
	}
	managers := sets.New(object.Manager)
	for _, entry := range entries {
		owned := object.Map(entry, "fieldsV1", "f:metadata")
		if owned["f:ownerReferences"] != nil || object.Get(owned, "f:annotations", "f:"+object.StampAnnotation) != nil {
			managers.Insert(object.Text(entry, "manager"))
		}
	}
	metadata := map[string]any{"managedFields": object.Unstructured(entries), "resourceVersion": version}
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(&unstructured.Unstructured{Object: map[string]any{"metadata": metadata}}, managers, object.Manager)
	if err == nil && patch != nil {
		live, err = v.site.Cache.Patch(v.ctx, cluster.Write{
			Type: live.Type(), Ref: live.Ref, PatchType: types.JSONPatchType, Body: patch, Manager: object.Manager,
		})
	}
	if err != nil || !guarded {
		return body, err
	}
	return object.With(body, live.ResourceVersion, "metadata", "resourceVersion"), nil
}
