// Package rbac works out the least rights that the operator needs for some rules.
package rbac

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

const group = "rbac.authorization.k8s.io"

// Subject names the roles, and the ServiceAccount that they are bound to.
type Subject struct{ Name, StateNamespace, ServiceAccount string }

// target is a resource, or one object of it.
type target struct{ group, resource, name string }

// grants maps each target to its verbs.
type grants map[target][]string

func (g grants) allow(t target, verbs ...string) { g[t] = append(g[t], verbs...) }

func resource(kind schema.Kind, subresource string) target {
	return target{group: kind.GroupKind().Group, resource: kind.Plural + subresource}
}

// Manifests gives a ClusterRole for the rules, a Role for the operator's records, and their bindings.
func Manifests(rules []*rule.Rule, catalog schema.Catalog, subject Subject) []map[string]any {
	cluster, records := grants{}, grants{}
	records.allow(resource(schema.Guess(object.ConfigMap), ""), "get", "create", "update")
	records.allow(resource(schema.Guess(object.Lease), ""), "get", "create", "update")
	for _, r := range rules {
		if r.Parent != nil {
			cluster.forParent(r, catalog)
		}
		for _, input := range r.Inputs {
			switch {
			case input.HTTP != nil:
				records.allow(resource(schema.Guess(object.Secret), ""), "get", "list", "create", "patch", "delete", "deletecollection")
			case input.Name == nil && input.Location == nil:
				cluster.allow(resource(catalog.Kind(input.Type()), ""), "list", "watch")
			default:
				cluster.allow(resource(catalog.Kind(input.Type()), ""), "get", "list", "watch")
			}
		}
		for _, e := range r.Entries {
			cluster.forEntry(r, e, catalog.Kind(e.Type()))
		}
	}
	return append(subject.bind("ClusterRole", "", cluster), subject.bind("Role", subject.StateNamespace, records)...)
}

func (g grants) forParent(r *rule.Rule, catalog schema.Catalog) {
	kind := catalog.Kind(r.Parent.Type())
	g.allow(resource(kind, ""), "get", "list", "watch")
	g.allow(resource(schema.Guess(object.Event), ""), "create")
	// A finalizer, the state of a rollout or of Jobs, and a status without a subresource go on the parent itself.
	if r.Finalizer != "" || r.Rollout != nil || r.WritesStatus() && (!kind.HasStatus || kind.Schema == nil && isCustom(kind)) ||
		slices.ContainsFunc(r.Entries, func(e *rule.Entry) bool {
			mayLeave := e.Namespace.Template != nil || e.Copy != nil || !catalog.Kind(e.Type()).Namespaced
			return e.Type().GroupKind() == object.Job.GroupKind() || !e.OutliveParent && (e.Ownership == rule.Patch || kind.Namespaced && mayLeave)
		}) {
		g.allow(resource(kind, ""), "patch")
	}
	// An owner reference that blocks foreground deletion needs this on some clusters.
	if slices.ContainsFunc(r.Entries, func(e *rule.Entry) bool { return !e.OutliveParent && e.Ownership != rule.Patch }) {
		g.allow(resource(kind, "/finalizers"), "update")
	}
	if !r.WritesStatus() {
		return
	}
	if kind.HasStatus {
		g.allow(resource(kind, "/status"), "patch")
	}
	definition := resource(schema.Guess(object.CRD), "")
	if definition.name = kind.Plural + "." + kind.GroupKind().Group; isCustom(kind) {
		g.allow(definition, "list", "watch")
	}
	if r.Parent.CRD != nil {
		g.allow(definition, "get", "create", "patch")
	}
}

func isCustom(kind schema.Kind) bool { return strings.Contains(kind.GroupKind().Group, ".") }

func (g grants) forEntry(r *rule.Rule, e *rule.Entry, kind schema.Kind) {
	g.allow(resource(kind, ""), "get", "list", "watch", "patch")
	if e.Ownership != rule.Patch {
		g.allow(resource(kind, ""), "create")
		if e.Prune != rule.Retain && (e.Prune != rule.Mark || r.Parent != nil && !e.OutliveParent || e.Replace) {
			g.allow(resource(kind, ""), "delete")
		}
	}
	if kind.HasStatus && (mayHave(e.Template, "status") || mayHave(e.Mark, "status")) {
		g.allow(resource(kind, "/status"), "patch")
	}
	if kind.GroupKind().Group != group {
		return
	}
	// Without these, the operator could grant only what it has itself.
	if !strings.HasSuffix(e.Kind, "Binding") {
		g.allow(target{group, kind.Plural, literal(e.Template, "metadata", "name")}, "escalate")
		return
	}
	for _, roleKind := range []string{"ClusterRole", "Role"} {
		if given := literal(e.Template, "roleRef", "kind"); given == roleKind || given == "" && (roleKind == "ClusterRole" || e.Kind == "RoleBinding") {
			g.allow(target{group, strings.ToLower(roleKind) + "s", literal(e.Template, "roleRef", "name")}, "bind")
		}
	}
}

func mayHave(template *expr.Template, field string) bool {
	found, _ := template.Field(field)
	return found != nil
}

// literal gives the text at a path if the rule spells it out, and otherwise "".
func literal(template *expr.Template, path ...string) string {
	found, _ := template.Field(path...)
	value, _ := found.Constant()
	return object.Text(value)
}

// rules writes the grants as policy rules, one for each group, name and set of verbs.
func (g grants) rules() []any {
	targets := slices.SortedFunc(maps.Keys(g), func(a, b target) int {
		return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.name, b.name), cmp.Compare(a.resource, b.resource))
	})
	rules := []any{}
	shared := map[[3]string]map[string]any{}
	for _, t := range targets {
		verbs := slices.Compact(slices.Sorted(slices.Values(g[t])))
		key := [3]string{t.group, t.name, strings.Join(verbs, " ")}
		if shared[key] == nil {
			shared[key] = map[string]any{"apiGroups": []any{t.group}, "verbs": object.Values(verbs)}
			if rules = append(rules, shared[key]); t.name != "" {
				shared[key]["resourceNames"] = []any{t.name}
			}
		}
		shared[key]["resources"] = append(object.List(shared[key], "resources"), t.resource)
	}
	return rules
}

func (s Subject) bind(kind, namespace string, g grants) []map[string]any {
	role := object.Type{APIVersion: group + "/v1", Kind: kind}.New(namespace, s.Name)
	role["rules"] = g.rules()
	binding := object.Type{APIVersion: group + "/v1", Kind: kind + "Binding"}.New(namespace, s.Name)
	binding["roleRef"] = map[string]any{"apiGroup": group, "kind": kind, "name": s.Name}
	binding["subjects"] = []any{map[string]any{"kind": "ServiceAccount", "name": s.ServiceAccount, "namespace": s.StateNamespace}}
	return []map[string]any{role, binding}
}
