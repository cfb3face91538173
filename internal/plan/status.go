package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

// Status is what a parent should report.
type Status struct {
	// Verdict also covers failures of the status template itself.
	Verdict Verdict
	// Value is our part of the status.
	Value map[string]any
	// Write is nil if the parent has that status, or is to be left alone.
	Write *Action
}

var engineConditions = []string{"Ready", "Reconciling", "Stalled"}

// Status renders the parent's status. It is separate from Make, since only the last plan of a pass needs it.
func (p *Plan) Status() Status {
	planner := p.planner
	if !p.Rule.WritesStatus() || p.Suspended || planner.deleting() && planner.suspended() {
		return Status{Verdict: p.Verdict()}
	}
	kind, err := planner.View.Kind(p.Parent.Type())
	if err != nil {
		return Status{Verdict: p.Verdict()}
	}
	statusSchema, kept := kind.Schema.Field("status")
	status, failure := planner.renderStatus(p.Verdict(), statusSchema, p.Parent.Generation)
	// While children are on their way, a field that fails is to be expected.
	if failure != nil && status.Verdict.Ready {
		p.Fail(*renderFailed(failure).about("status"))
		status, _ = planner.renderStatus(p.Verdict(), statusSchema, p.Parent.Generation)
	}
	if !kept {
		return status
	}
	manager := object.Manager + "-status-" + p.Rule.Name
	if kind.HasStatus {
		status.Write = planner.statusAction(p.Parent, manager, status.Value)
	} else if !child.Holds(object.Map(p.Parent.Fields(manager, false), "f:status"), status.Value, p.Parent.Field("status")) {
		// Without the subresource the write itself raises the generation, and must report that one.
		status, _ = planner.renderStatus(status.Verdict, statusSchema, p.Parent.Generation+1)
		if status.Write = planner.statusAction(p.Parent, manager, status.Value); status.Write != nil {
			status.Write.Method = Apply
		}
	}
	return status
}

func (p *planner) statusFrame(verdict Verdict) *frame {
	return p.newFrame(local{"ready", expr.Value{Data: verdict.value()}}, local{"rollout", expr.Value{Data: p.Rollout.value()}})
}

// renderStatus also returns the first failure of a field, which has kept its old value.
func (p *planner) renderStatus(verdict Verdict, statusSchema *schema.Schema, generation int) (Status, error) {
	parent := object.Map(p.parentValue().Data)
	old, f := object.Map(parent, "status"), p.statusFrame(verdict)
	var scope expr.Scope = f
	if generation != p.parent().Generation {
		parent = object.With(parent, generation, "metadata", "generation")
		f.locals, scope = append(f.locals, local{"parent", expr.Value{Data: parent}}), rebased{f, parent}
	}
	rendered, failures := p.rule().Status.RenderOver(scope, old)
	value := child.DropNulls(object.Map(rendered))
	if rendered != nil && object.Map(rendered) == nil {
		failures = append(failures, fmt.Errorf("the template must give a map, not %s", expr.Describe(rendered)))
	}
	for _, name := range slices.Sorted(maps.Keys(value)) {
		field, _ := statusSchema.Field(name)
		if misfit := field.Misfit(value[name], name); misfit != "" {
			failures = append(failures, fmt.Errorf("the CRD's schema does not allow the value of %s", misfit))
			value = object.With(value, old[name], name)
		}
	}

	ownTypes := p.rule().ConditionTypes
	conditionsSchema, _ := statusSchema.Field("conditions")
	if template, rest := p.rule().Status.Field("conditions"); value["conditions"] == nil && (template == nil || len(rest) > 0) {
		ownTypes = engineConditions
		value = object.Merge(engineStatus(verdict, generation, statusSchema), value)
	}
	if conditions := p.conditions(value["conditions"], old["conditions"], ownTypes, conditionsSchema); conditions != nil {
		value["conditions"] = conditions
	}
	status := Status{Verdict: verdict, Value: object.Map(statusSchema.Prune(value, "", nil))}
	if len(failures) > 0 {
		return status, failures[0]
	}
	return status, nil
}

// engineStatus is observedGeneration and the kstatus conditions, as far as the schema has room.
func engineStatus(verdict Verdict, generation int, statusSchema *schema.Schema) map[string]any {
	status := map[string]any{}
	condition := func(conditionType, truth string) map[string]any {
		return map[string]any{"type": conditionType, "status": truth, "reason": string(verdict.Reason), "message": verdict.Message}
	}
	conditions := []any{condition("Ready", verdict.status())}
	if verdict.Reason.Failed() {
		conditions = append(conditions, condition("Stalled", "True"))
	} else if !verdict.Ready {
		conditions = append(conditions, condition("Reconciling", "True"))
	}
	if field, _ := statusSchema.Field("observedGeneration"); generation > 0 && field.Allows(generation) {
		status["observedGeneration"] = generation
	}
	field, _ := statusSchema.Field("conditions")
	conditions = slices.DeleteFunc(conditions, func(c any) bool { return field.Misfit([]any{c}, "conditions") != "" })
	if len(conditions) > 0 {
		status["conditions"] = conditions
	}
	// A built-in kind has no schema at hand, and its conditions may lack this field.
	for _, c := range conditions {
		if statusSchema != nil && generation > 0 {
			object.Map(c)["observedGeneration"] = generation
		}
	}
	return status
}

// conditions completes our conditions. Where the list is applied as a whole, it adds the other
// writers', which would otherwise be wiped.
func (p *planner) conditions(wanted, old any, ownTypes []string, listSchema *schema.Schema) []any {
	var ours []any
	for _, item := range object.List(wanted) {
		condition := maps.Clone(object.Map(item))
		if condition == nil {
			return nil // These are not conditions as Kubernetes knows them.
		}
		if message, isText := condition["message"].(string); isText {
			condition["message"] = p.Mask.Text(message)
		}
		if condition["lastTransitionTime"] == nil {
			condition["lastTransitionTime"] = timestamp(p.Now)
			if before := child.Condition(old, object.Text(item, "type")); before["lastTransitionTime"] != nil && object.Equal(before["status"], condition["status"]) {
				condition["lastTransitionTime"] = before["lastTransitionTime"]
			}
		}
		ours = append(ours, condition)
	}
	if listSchema == nil && p.isBuiltIn() || listSchema != nil && listSchema.Keyed || ours == nil && old == nil {
		return ours
	}
	merged := []any{}
	for _, item := range object.List(old) {
		conditionType := object.Text(item, "type")
		if replacement := child.Condition(ours, conditionType); replacement != nil {
			merged = append(merged, replacement)
		} else if !slices.Contains(ownTypes, conditionType) {
			merged = append(merged, item)
		}
	}
	for _, item := range ours {
		if child.Condition(old, object.Text(item, "type")) == nil {
			merged = append(merged, item)
		}
	}
	return merged
}

// isBuiltIn tells whether the parent's kind has no CRD. The conditions of such kinds are keyed by type.
func (p *planner) isBuiltIn() bool {
	kind, _ := p.View.Kind(p.parent().Type())
	return kind.Schema == nil
}
