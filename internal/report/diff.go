package report

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/secret"
)

// The kinds of change.
const (
	Create  = "create"
	Update  = "update"
	Replace = "replace"
	Delete  = "delete"
)

// Change is what run would do to one object.
type Change struct {
	Action string `json:"action"`
	object.Type
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Rule      string `json:"rule"`
	Parent    string `json:"parent,omitempty"`
	// Waits is why the change would not come at once.
	Waits string `json:"waits,omitempty"`
	Diff  string `json:"diff"`
}

// Predict gives an object as it would be after an action, or nil if it would be replaced, and
// describes a failure.
type Predict func(*plan.Action) (after map[string]any, failure string)

// Changes is the difference that one parent's plan makes.
type Changes struct {
	List            []Change
	Notes, Failures []string
}

// differ builds the Changes of one plan.
type differ struct {
	Changes
	plan        *plan.Plan
	predict     Predict
	showSecrets bool
	tried       map[string]bool
}

// Diff lists what a plan and those after it would change.
func Diff(p *plan.Plan, predict Predict, showSecrets bool) Changes {
	d := &differ{plan: p, predict: predict, showSecrets: showSecrets, tried: map[string]bool{}}
	if d.Notes, d.Failures = Remarks(p); p.Suspended {
		return d.Changes
	}
	for _, c := range p.Children() {
		switch {
		case c.Next == nil || c.Next.Verb == plan.Restamp:
		case c.Live == nil:
			d.add(Create, c.Next, c.Hold, c.Manifest(), c.Sensitive)
			d.tryCreating(c)
		default:
			if after, ok := d.after(c.Next); ok && after == nil {
				d.add(Replace, c.Next, c.Hold, c.Manifest(), c.Sensitive)
			} else if ok {
				d.add(Update, c.Next, c.Hold, c.Outcome(after), c.Sensitive)
			}
		}
	}
	for _, l := range p.Leftovers {
		switch {
		case l.Next == nil:
		case l.Next.Verb == plan.Delete:
			d.add(Delete, l.Next, l.Hold, nil, false)
		default:
			if after, ok := d.after(l.Next); ok {
				d.add(Update, l.Next, l.Hold, after, l.Claim.Sensitive)
			}
		}
	}
	return d.Changes
}

// tryCreating asks the server about one new child of each entry. A refusal is only a note, since what
// the child lacks, such as its namespace, may be created first. A parent that is not stored yet can own nothing.
func (d *differ) tryCreating(c *plan.Child) {
	if parent := d.plan.Parent; d.tried[c.Entry.ID] || c.Hold != nil || parent != nil && parent.UID == "" {
		return
	}
	d.tried[c.Entry.ID] = true
	if _, failure := d.predict(c.Next); failure != "" {
		d.Notes = append(d.Notes, d.describe(c.Next, "as the cluster is now, "+failure))
	}
}

func (d *differ) describe(action *plan.Action, failure string) string {
	return OneLine(d.plan.Mask.Text(fmt.Sprintf("%s: %s: %s", d.plan.Subject(), action.Ref, failure)))
}

func (d *differ) after(action *plan.Action) (map[string]any, bool) {
	after, failure := d.predict(action)
	if failure != "" {
		d.Failures = append(d.Failures, d.describe(action, failure))
	}
	return after, failure == ""
}

func (d *differ) add(kind string, action *plan.Action, hold *plan.Hold, after map[string]any, sensitive bool) {
	var before map[string]any
	wasSensitive := false
	if action.Live != nil {
		before = action.Live.Value()
		wasSensitive = slices.ContainsFunc(action.Live.Claims, func(claim *object.Claim) bool { return claim.Sensitive })
	}
	if kind == Delete || kind == Replace {
		before = object.With(before, nil, "status")
	}
	before, after = presentable(before), presentable(after)
	if object.Equal(before, after) && action.Verb != plan.Adopt {
		return
	}
	if !d.showSecrets {
		before, after = maskBoth(maskFor(d.plan, sensitive || wasSensitive), before, after, sensitive || wasSensitive)
	}
	change := NewChange(kind, action.Type, action.Ref, before, after)
	if change.Rule = d.plan.Rule.Name; d.plan.Parent != nil {
		change.Parent = d.plan.Subject()
	}
	if hold != nil {
		change.Waits = OneLine(d.plan.Mask.Text(hold.Message))
	}
	d.List = append(d.List, change)
}

// NewChange describes the change of one object.
func NewChange(kind string, t object.Type, ref object.Ref, before, after map[string]any) Change {
	name := OneLine(ref.String())
	return Change{
		Action: kind, Type: t, Namespace: ref.Namespace, Name: ref.Name,
		Diff: Unified("live/"+name, "planned/"+name, presentable(before), presentable(after)),
	}
}

// presentable leaves out what the server and the operator keep for themselves, and kubectl's copy
// of the object, which may hold secrets.
func presentable(manifest map[string]any) map[string]any {
	if manifest == nil {
		return nil
	}
	metadata := map[string]any{}
	for _, key := range []string{"name", "namespace", "labels", "annotations"} {
		value := object.Get(manifest, "metadata", key)
		if fields := maps.Clone(object.Map(value)); fields != nil {
			maps.DeleteFunc(fields, func(name string, _ any) bool {
				return child.IsOurMark(name) || name == object.LastApplied
			})
			if value = fields; len(fields) == 0 {
				continue
			}
		}
		if value != nil {
			metadata[key] = value
		}
	}
	return object.With(manifest, metadata, "metadata")
}

// maskedBefore stands for a secret value that is about to change.
const maskedBefore = "<masked, before>"

// maskBoth masks the two sides of a change. The secrets that went into the live side are not known
// any more, so there every value is masked that the new side does not show in clear.
func maskBoth(mask *secret.Mask, before, after map[string]any, sensitive bool) (map[string]any, map[string]any) {
	var maskedAfter map[string]any
	if after != nil {
		maskedAfter, _ = mask.Manifest(after)
	}
	shown := map[any]bool{nil: true, true: true, false: true}
	object.MapScalars(maskedAfter, func(scalar any) any {
		shown[scalar] = true
		return nil
	})
	var hide func(old, now, masked any, always bool) any
	hide = func(old, now, masked any, always bool) any {
		switch old := old.(type) {
		case map[string]any:
			fields := map[string]any{}
			for key, field := range old {
				fields[mask.Text(key)] = hide(field, object.Get(now, key), object.Get(masked, key), always)
			}
			return fields
		case []any:
			items := make([]any, len(old))
			for i, item := range old {
				items[i] = hide(item, element(now, i), element(masked, i), always)
			}
			return items
		}
		switch {
		case object.Equal(old, now) && masked != nil:
			return masked
		case shown[old] && !always:
			return old
		}
		return maskedBefore
	}
	if before == nil {
		return nil, maskedAfter
	}
	maskedOld := maps.Clone(before)
	for key, value := range before {
		isSecretData := key == "data" && before["kind"] == object.Secret.Kind
		if isSecretData || sensitive && key != "apiVersion" && key != "kind" {
			maskedOld[key] = hide(value, after[key], maskedAfter[key], isSecretData)
		}
	}
	for _, key := range []string{"name", "namespace"} {
		maskedOld = object.With(maskedOld, object.Get(before, "metadata", key), "metadata", key)
	}
	return maskedOld, maskedAfter
}

func element(list any, i int) any {
	if items := object.List(list); i < len(items) {
		return items[i]
	}
	return nil
}

// WriteDiff prints changes and their summary.
func WriteDiff(out io.Writer, style Style, changes []Change) {
	counts := map[string]int{}
	for _, change := range changes {
		counts[change.Action]++
		heading := fmt.Sprintf("# %s %s", change.Action, change.Ref(change.Namespace, change.Name))
		if change.Parent != "" {
			heading += " for " + change.Parent
		}
		if change.Waits != "" {
			heading += " (" + change.Waits + ")"
		}
		fmt.Fprint(out, style.Pending(OneLine(heading)), "\n", style.Diff(change.Diff))
	}
	if len(changes) == 0 {
		fmt.Fprintln(out, "No changes.")
		return
	}
	fmt.Fprintf(out, "%d to create, %d to update, %d to replace, %d to delete.\n", counts[Create], counts[Update], counts[Replace], counts[Delete])
}
