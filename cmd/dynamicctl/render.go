package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/parallel"
	"github.com/dynamicctl/dynamicctl/internal/report"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

func renderCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render -f FILE...",
		Short: "Print the children of the parents in some files",
		Long: `Print the children of the parents in the files. The other objects in the files stand for the
cluster. A child that would wait is printed too, with a note on standard error.`,
		Example: `  dynamicctl render -f rules/example.yaml
  kubectl get webapps -A -o yaml | dynamicctl render -f - -o json
  dynamicctl render -f broker.yaml --http catalog=catalog.json`,
	}
	rules, files := newRulesFlag(cmd), newOfflineFlags(cmd)
	output, showSecrets := outputFlag(cmd, "yaml", "json"), showSecretsFlag(cmd)

	cmd.RunE = func(_ *cobra.Command, more []string) error {
		if len(*files.files) == 0 {
			return errors.New("name the parents with -f FILE")
		}
		*files.files = append(*files.files, more...)
		loaded, err := rules.load(s)
		if err != nil {
			return err
		}
		cluster, notes, err := files.cluster(s, loaded.CRDs(), loaded.rules)
		if err != nil {
			return err
		}
		renderer := report.Renderer{JSON: output.isJSON(), ShowSecrets: *showSecrets}
		renderings := []report.Rendering{{Notes: notes}}
		for _, r := range loaded.rules {
			parents, err := cluster.Parents(r)
			if err != nil {
				renderings = append(renderings, report.Rendering{Failures: []string{err.Error()}})
			}
			renderings = append(renderings, parallel.Map(parents, func(parent *object.Object) report.Rendering {
				return renderer.Render(cluster.Plan(r, parent))
			})...)
		}
		if len(renderings) == 1 && loaded.verdict() == nil {
			renderings[0].Failures = []string{noParents(loaded.rules, cluster.Objects())}
		}
		return cmp.Or(writeRenderings(s, renderer, renderings), loaded.verdict())
	}
	return cmd
}

func noParents(rules []*rule.Rule, objects []*object.Object) string {
	if len(objects) == 0 {
		return "the files hold no object"
	}
	var held, served []string
	for _, o := range objects {
		if kind := o.Type().String(); !slices.Contains(held, kind) {
			held = append(held, kind)
		}
	}
	for _, r := range rules {
		if r.Parent == nil {
			continue
		}
		kind := r.Parent.Type().String()
		if r.Parent.Name != "" || r.Parent.Namespaces != nil || r.Parent.Selector != nil {
			kind = "some of " + kind
		}
		served = append(served, kind)
	}
	return fmt.Sprintf("no object in the files is a parent; they hold %s, and the rules serve %s", strings.Join(held, ", "), strings.Join(served, ", "))
}

func writeRenderings(s streams, renderer report.Renderer, renderings []report.Rendering) error {
	var notes, failures []string
	for _, rendering := range renderings {
		notes, failures = append(notes, rendering.Notes...), append(failures, rendering.Failures...)
	}
	return cmp.Or(renderer.Write(s.out, renderings), s.remark(notes, failures))
}
