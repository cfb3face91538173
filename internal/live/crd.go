package live

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dynamicctl/dynamicctl/internal/cluster"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

// schemaAnnotation holds the hash of the CRD as the rule gave it.
const schemaAnnotation = object.Domain + "schema"

// ErrRefused marks an edit of parent.schema that is not installed, however often it is tried.
var ErrRefused = errors.New("parent.schema is refused")

// PlanCRD returns the CRD that a rule needs written, and the one that is installed. The first is
// nil if there is nothing to write.
func PlanCRD(ctx context.Context, client *cluster.Client, r *rule.Rule) (wanted map[string]any, installed *object.Object, err error) {
	if r.Parent == nil || r.Parent.CRD == nil {
		return nil, nil, nil
	}
	hash := object.Hash(string(object.Encode(r.Parent.CRD)))
	installed, err = client.Get(ctx, object.CRD, object.CRD.Ref("", object.Text(r.Parent.CRD, "metadata", "name")), false)
	if err != nil || installed != nil && installed.Annotation(schemaAnnotation) == hash {
		return nil, installed, err
	}
	if installed != nil {
		if installed.Annotation(schemaAnnotation) == "" {
			return nil, installed, fmt.Errorf("%w: somebody else installed the CRD %s; leave the schema out, or hand the CRD over with the annotation %s=adopt",
				ErrRefused, installed.Name, schemaAnnotation)
		}
		if err := checkNothingIsDropped(ctx, client, installed, schema.Kinds(r.Parent.CRD)[0]); err != nil {
			return nil, installed, err
		}
	}
	return object.With(r.Parent.CRD, hash, "metadata", "annotations", schemaAnnotation), installed, nil
}

// InstallCRD installs or updates the CRD of a rule that has a schema, and tells whether it wrote.
func InstallCRD(ctx context.Context, client *cluster.Client, r *rule.Rule) (bool, error) {
	wanted, _, err := PlanCRD(ctx, client, r)
	if wanted == nil {
		return false, err
	}
	_, err = client.Patch(ctx, cluster.Write{
		Type: object.CRD, Ref: object.CRD.Ref("", object.Text(wanted, "metadata", "name")),
		PatchType: types.ApplyPatchType, Body: object.Encode(wanted), Manager: object.Manager,
	})
	if err != nil && !apierrors.IsForbidden(err) && !IsTransient(err) {
		err = fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return err == nil, err
}

// checkNothingIsDropped looks at the stored objects, so that a field which none of them uses may go.
func checkNothingIsDropped(ctx context.Context, client *cluster.Client, installed *object.Object, next schema.Kind) error {
	for _, kind := range schema.Kinds(installed.Value()) {
		if kind.Type != next.Type {
			return fmt.Errorf("%w: the installed CRD has %s, which the rule's lacks", ErrRefused, kind.Type)
		}
		if kind.Namespaced != next.Namespaced {
			return fmt.Errorf("%w: the scope of an installed CRD cannot change", ErrRefused)
		}
		stored, _, err := client.List(ctx, cluster.Query{Type: kind.Type})
		if err != nil && !errors.Is(err, plan.ErrNotInstalled) {
			return err
		}
		for _, o := range stored {
			value := o.Value()
			lost := next.Schema.Misfit(value, "")
			next.Schema.Prune(value, "", func(path string) { lost = max(lost, path) })
			if lost != "" {
				return fmt.Errorf("%w: it has no room for %s of %s; remove that field from the parents first", ErrRefused, lost, o.Ref)
			}
		}
	}
	return nil
}
