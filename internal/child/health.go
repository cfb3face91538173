package child

import (
	"cmp"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// Health is whether a child does its job. The zero Health is "not yet".
type Health struct {
	Ready, Failed bool
	// Message says what is lacking.
	Message string
}

// Condition returns the condition of a type from a list of them, or nil.
func Condition(conditions any, conditionType string) map[string]any {
	for _, condition := range object.List(conditions) {
		if object.Text(condition, "type") == conditionType {
			return object.Map(condition)
		}
	}
	return nil
}

// Stale tells whether an object's status describes an older generation of it.
func Stale(o *object.Object) bool {
	for _, path := range []string{"status.observedGeneration", `status.conditions.#(type=="Ready").observedGeneration`} {
		if observed, ok := o.Field(path).(int); ok && observed < o.Generation {
			return true
		}
	}
	return false
}

// DefaultHealth is kstatus, without its blind spots: a running Job, a failed Pod and a
// LoadBalancer with no address are not ready.
func DefaultHealth(o *object.Object) Health {
	switch kind := o.GroupKind(); {
	case kind == object.Job.GroupKind():
		return jobHealth(o)
	case o.Deleting:
		return Health{Message: "is being deleted"}
	case kind == object.Service.GroupKind():
		if len(object.List(o.Field("status.loadBalancer.ingress"))) == 0 && o.Field("spec.type") == "LoadBalancer" {
			return Health{Message: "has no load balancer address yet"}
		}
		return Health{Ready: true}
	case kind == schema.GroupKind{Kind: "Pod"} && o.Field("status.phase") == "Pending":
		return Health{Message: "is pending"} // kstatus would ask the clock whether it has been so for too long.
	case kind == schema.GroupKind{Kind: "Pod"} && o.Field("status.phase") == "Failed":
		return Health{Failed: true, Message: cmp.Or(object.Text(o.Field("status.message")), "the Pod failed")}
	case o.Generation == 0 && o.Field("status") == nil && o.Field("spec") == nil:
		return Health{Ready: true} // Such as a ConfigMap, which has nothing to look at.
	}
	result, err := status.Compute(&unstructured.Unstructured{Object: object.Map(object.Unstructured(o.Outline()))})
	if err != nil {
		return Health{Message: "has a status that cannot be read: " + err.Error()}
	}
	health := Health{Ready: result.Status == status.CurrentStatus, Failed: result.Status == status.FailedStatus, Message: result.Message}
	if !health.Ready && !health.Failed {
		health.Message = strings.TrimSuffix("is not ready: "+result.Message, ": ")
	}
	return health
}

func jobHealth(job *object.Object) Health {
	conditions := job.Field("status.conditions")
	if failed := Condition(conditions, "Failed"); failed["status"] == "True" {
		return Health{Failed: true, Message: cmp.Or(object.Text(failed, "message"), "the Job failed")}
	}
	if Condition(conditions, "Complete")["status"] == "True" {
		return Health{Ready: true}
	}
	return Health{Message: "has not completed"}
}
