package live

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dynamicctl/dynamicctl/internal/cluster"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
)

// ErrStale says that an action was planned from a view that was behind. The view has caught up, and
// a new plan is due.
var ErrStale = errors.New("the object changed while it was being written")

// ParallelWrites is how many actions one pass or one command has under way at once.
const ParallelWrites = 16

// Perform carries out an action, and takes its result into the view. Several may run at once.
func (v *View) Perform(action *plan.Action) (*object.Object, error) {
	if action.Method == plan.Remove {
		return nil, v.delete(action)
	}
	body, err := v.withValues(action)
	if err != nil {
		return nil, err
	}
	if body, err = v.takeOverFields(action, body); err != nil {
		return nil, v.explain(action, err)
	}
	result, err := v.send(action, body, false)
	if apierrors.IsInvalid(err) && action.Live != nil && !isStale(err) {
		result, err = v.overcome(action, body, err)
	}
	if err == nil || isStale(err) || IsTransient(err) {
		v.spendValues(action)
	}
	if err != nil || result == nil {
		return nil, v.explain(action, err)
	}
	// The server's answer is the truth about what our write comes to, whatever it made of it.
	if action.Stamp != nil {
		if claim := result.Claim(action.Stamp.Rule, action.Stamp.Parent); claim != nil {
			claim.Intact.Store(true)
		}
	} else if action.Body["status"] != nil || action.Method == plan.ApplyStatus {
		result.SentStatus.Store(new(action.Hash)) // A pointer into the action would keep it alive, and all before it.
	}
	v.site.observe(result)
	return result, nil
}

func (v *View) send(action *plan.Action, body map[string]any, dryRun bool) (*object.Object, error) {
	write := cluster.Write{
		Type: action.Type, Ref: action.Ref, PatchType: types.ApplyPatchType, Body: object.Encode(body), Manager: action.Manager,
		Status: action.Method == plan.ApplyStatus, DryRun: dryRun,
	}
	if action.Method == plan.MergePatch {
		write.PatchType = types.MergePatchType
	}
	return v.site.Cache.Patch(v.ctx, write)
}

func (v *View) mergePatch(o *object.Object, patch map[string]any) (*object.Object, error) {
	result, err := v.send(&plan.Action{Method: plan.MergePatch, Type: o.Type(), Ref: o.Ref, Manager: object.Manager}, patch, false)
	if err == nil {
		v.site.observe(result)
	}
	return result, err
}

// delete deletes the object that an action is about.
func (v *View) delete(action *plan.Action) error {
	o := action.Live
	err := v.site.Cache.Delete(v.ctx, o, action.IfUnchanged)
	if isStale(err) {
		return v.explain(action, err)
	} else if err != nil {
		return err
	}
	for _, set := range v.site.setsOf(o) {
		set.MarkDeleting(o)
	}
	v.site.Cache.Invalidate(o.Type(), o.Ref)
	return nil
}

// isStale tells whether an error may be due to the object not being the one that the plan saw.
func isStale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) ||
		slices.ContainsFunc(causes(err), func(cause metav1.StatusCause) bool { return cause.Field == "metadata.uid" })
}

func causes(err error) []metav1.StatusCause {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		return status.ErrStatus.Details.Causes
	}
	return nil
}

// explain turns an error into ErrStale if a new look at the object accounts for it.
func (v *View) explain(action *plan.Action, err error) error {
	if !isStale(err) || action.Live == nil && apierrors.IsNotFound(err) {
		return err
	}
	v.site.Cache.Invalidate(action.Type, action.Ref)
	if action.Live != nil {
		if _, problem := v.refresh(action.Live); problem != nil {
			return problem
		}
		return ErrStale
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.occupied == nil {
		v.occupied = map[object.Ref]bool{}
	}
	v.occupied[action.Ref] = true
	return ErrStale
}

// IsTransient tells whether an error lies with the server or the network, not with what was sent.
func IsTransient(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return true
	}
	// An apply that does not fit the schema is answered with a 500.
	code, misfit := status.ErrStatus.Code, strings.Contains(status.ErrStatus.Message, "typed patch object")
	return code == http.StatusTooManyRequests || code == http.StatusConflict || code >= http.StatusInternalServerError && !misfit
}

// serverJargon matches how the server words a value of the wrong type. Its group is the part to keep.
var serverJargon = regexp.MustCompile(`failed to create typed patch object \(.*?\): |&value\.valueUnstructured\{Value:(.*?)\}`)

// Describe says why an action failed, in words that stay the same from one try to the next.
func Describe(action *plan.Action, err error) string {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		err = network.Err
	}
	message := fmt.Sprintf("cannot %s it: %v", action.Verb, err)
	if action.Verb == plan.SetStatus {
		message = fmt.Sprintf("cannot write its status: %v", err)
	}
	// The server quotes the whole value that it refuses, which for a pod template fills pages.
	if isImmutable(err) {
		var fields []string
		for _, cause := range causes(err) {
			fields = append(fields, cause.Field)
		}
		message = fmt.Sprintf("cannot %s it, because %s is immutable; delete it, or let the rule say replace: true",
			action.Verb, strings.Join(slices.Compact(fields), " or "))
	}
	return strings.Replace(serverJargon.ReplaceAllString(message, "$1"), "expected string,", "expected a string (use quotes or tostring),", 1)
}
