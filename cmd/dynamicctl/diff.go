package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/live"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/offline"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/report"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

func diffCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [-f FILE...]",
		Short: "Show what run would create, change and delete",
		Long: `Show what run would create, change and delete with these rules, and with the edited parents in the
files. It needs no running operator and changes nothing. It exits with 1 if there are differences.`,
		Example: `  dynamicctl diff --rules new-rules
  dynamicctl diff -f edited-webapp.yaml
  dynamicctl diff -n shop -o json`,
	}
	rules, files := newRulesFlag(cmd), filesFlag(cmd, "file of edited or new parents")
	flags := newConnectionFlags(cmd, "only the parents in this namespace (default: all)")
	output, showSecrets := outputFlag(cmd, "text", "json"), showSecretsFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, more []string) error {
		if len(more) > 0 && len(*files) == 0 {
			return errors.New("name the edited parents with -f FILE")
		}
		loaded, err := rules.load(s)
		if err != nil {
			return err
		}
		d := &differ{loaded: loaded, showSecrets: *showSecrets, used: map[document.Position]bool{}}
		if d.edits, err = readManifests(s, append(*files, more...)); err != nil {
			return err
		}
		if d.connection, err = flags.connect(cmd.Context(), s); err != nil {
			return err
		}
		for _, r := range loaded.rules {
			if err := d.addRule(cmd.Context(), r); err != nil {
				return err
			}
		}
		return cmp.Or(d.write(output.isJSON()), loaded.verdict())
	}
	return cmd
}

// differ collects the changes of all rules.
type differ struct {
	*connection
	report.Changes
	loaded      *loadedRules
	edits       []document.Manifest
	used        map[document.Position]bool
	showSecrets bool
}

func (d *differ) addRule(ctx context.Context, r *rule.Rule) error {
	wanted, installed, err := live.PlanCRD(ctx, d.cache.Client, r)
	switch {
	case errors.Is(err, live.ErrRefused):
		d.Failures = append(d.Failures, fmt.Sprintf("rule %s: %v", r.Name, err))
		return nil
	case err != nil:
		d.Notes = append(d.Notes, fmt.Sprintf("rule %s: its CRD is not compared: %v", r.Name, err))
	case wanted != nil:
		d.addCRD(r, wanted, installed)
	}
	survey, parents, err := d.survey(ctx, d.loaded, r, plan.Ahead)
	if err == nil && r.Parent != nil {
		parents, err = d.edit(ctx, survey, parents)
	}
	if err != nil {
		return err
	}
	perParent, err := eachPlan(ctx, d.streams, survey, parents, func(p *plan.Plan, view *live.View) report.Changes {
		return report.Diff(p, predictor(view), d.showSecrets)
	})
	for _, changes := range perParent {
		d.List, d.Notes, d.Failures = append(d.List, changes.List...), append(d.Notes, changes.Notes...), append(d.Failures, changes.Failures...)
	}
	return err
}

func (d *differ) addCRD(r *rule.Rule, wanted map[string]any, installed *object.Object) {
	action, before := report.Create, map[string]any(nil)
	if installed != nil {
		// Only the versions can change, and the server adds defaults to the rest.
		action, before = report.Update, object.With(wanted, installed.Field("spec.versions"), "spec", "versions")
	}
	change := report.NewChange(action, object.CRD, object.FromValue(wanted).Ref, before, wanted)
	if change.Rule = r.Name; change.Diff != "" {
		d.List = append(d.List, change)
	}
}

// edit puts the parents from the files in the place of the stored ones.
func (d *differ) edit(ctx context.Context, survey *live.Survey, parents []*object.Object) ([]*object.Object, error) {
	r := survey.Latest
	edited := map[object.Ref]*object.Object{}
	admission := offline.New(schema.NewCatalog(d.loaded.CRDs()), d.namespace)
	for _, manifest := range d.edits {
		if object.FromValue(manifest.Value).Type() != r.Parent.Type() {
			continue
		}
		_, dropped, err := admission.Admit(manifest)
		if d.Notes = append(d.Notes, dropped...); err != nil {
			return nil, err
		}
		parent, err := survey.Edited(ctx, manifest.Value, d.namespace)
		if err != nil {
			return nil, err
		}
		edited[parent.Ref] = parent
		d.used[manifest.Place.Position] = d.used[manifest.Place.Position] || r.Serves(parent)
	}
	parents = slices.DeleteFunc(parents, func(parent *object.Object) bool { return edited[parent.Ref] != nil })
	for _, parent := range edited {
		if r.Serves(parent) {
			parents = append(parents, parent)
		}
	}
	slices.SortFunc(parents, func(a, b *object.Object) int { return a.Compare(b.Ref) })
	return parents, nil
}

func (d *differ) write(asJSON bool) error {
	for _, manifest := range d.edits {
		if !d.used[manifest.Place.Position] {
			d.Notes = append(d.Notes, fmt.Sprintf("%s: %s is no rule's parent, and is left out", manifest.Place.Position, object.FromValue(manifest.Value).Ref))
		}
	}
	var err error
	if asJSON {
		err = report.JSON(d.out, map[string][]report.Change{"changes": append([]report.Change{}, d.List...)})
	} else {
		report.WriteDiff(d.out, styleOf(d.out), d.List)
	}
	if err = cmp.Or(err, d.remark(d.Notes, d.Failures)); err == nil && len(d.List) > 0 {
		return errFinding
	}
	return err
}
