package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/offline"
	"github.com/dynamicctl/dynamicctl/internal/report"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

func evalCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval EXPR -f FILE",
		Short: "Try a jq expression with a rule's variables in scope",
		Long: `Evaluate a jq expression for each parent in the files, with its rule's definitions, lets, inputs and
children in scope. If no rule serves any of the objects, "." is each object in turn.`,
		Example: `  dynamicctl eval '.spec.replicas' -f rules/example.yaml
  dynamicctl eval '$deployment.spec.template' -f rules/example.yaml -o yaml`,
		Args: oneArgument,
	}
	rules, files := newRulesFlag(cmd), newOfflineFlags(cmd)
	e := evaluator{streams: s, output: outputFlag(cmd, "json", "yaml", "raw"), showSecrets: showSecretsFlag(cmd)}
	only := cmd.Flags().StringSlice("rule", nil, "use only this rule")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(*files.files)+len(*only) == 0 {
			return errors.New("name a parent with -f FILE, or a rule without one with --rule")
		}
		loaded := &loadedRules{Set: &rule.Set{}, path: rules.path}
		if _, err := os.Stat(rules.path); err == nil || cmd.Flags().Changed("rules") || *only != nil {
			if loaded, err = rules.load(s, *only...); err != nil {
				return err
			}
		}
		cluster, notes, err := files.cluster(s, loaded.CRDs(), loaded.picked)
		if err != nil {
			return err
		}
		e.cluster, e.source = cluster, args[0]
		return cmp.Or(s.remark(notes, nil), e.forAll(loaded.picked, *only != nil), loaded.verdict())
	}
	return cmd
}

type evaluator struct {
	streams
	cluster     *offline.Cluster
	source      string
	output      *choice
	showSecrets *bool
}

func (e evaluator) forAll(rules []*rule.Rule, named bool) error {
	served := false
	for _, r := range rules {
		parents, err := e.cluster.Parents(r)
		for _, parent := range parents {
			if parent != nil || named {
				served, err = true, cmp.Or(err, e.forOne(r, parent))
			}
		}
		if err != nil {
			return err
		}
	}
	if served {
		return nil
	} else if named || len(e.cluster.Objects()) == 0 {
		return errors.New("no object in the files is a parent")
	}
	for _, o := range e.cluster.Objects() {
		if err := e.forOne(rule.Bare(o.Type()), o); err != nil {
			return err
		}
	}
	return nil
}

func (e evaluator) forOne(r *rule.Rule, parent *object.Object) error {
	expression, problem := r.Compile(e.source)
	if problem == nil {
		problem = unknownVariable(r, expression)
	}
	if problem != nil {
		fmt.Fprint(e.err, styleOf(e.err).Problem(problem))
		return errFinding
	}
	p := e.cluster.Plan(r, parent)
	outputs, missing, err := p.Eval(expression, *e.showSecrets)
	var notes []string
	if missing != nil {
		notes = []string{p.Subject() + ": " + missing.Message}
	}
	if err != nil {
		return e.remark(notes, []string{p.Subject() + ": " + p.Mask.Text(err.Error())})
	}
	for i, value := range outputs {
		switch text, isText := value.(string); {
		case e.output.value == "yaml":
			if i > 0 {
				fmt.Fprintln(e.out, "---")
			}
			_, err = e.out.Write(document.AppendYAML(nil, value))
		case e.output.value == "raw" && isText:
			_, err = fmt.Fprintln(e.out, text)
		default:
			err = report.JSON(e.out, value)
		}
		if err != nil {
			return err
		}
	}
	return e.remark(notes, nil)
}

// unknownVariable finds what the loader would, had the expression stood in the rule's status.
func unknownVariable(r *rule.Rule, expression *expr.Expression) *document.Error {
	known := slices.Concat([]string{"parent", "ready", "rollout"}, slices.Collect(maps.Keys(r.Lets)), slices.Collect(maps.Keys(r.Inputs)))
	for _, e := range r.Entries {
		known = append(known, e.ID)
	}
	variables := expression.Variables()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if !slices.Contains(known, name) {
			return variables[name].Errorf("unknown variable $%s%s", name, document.Suggest(name, known))
		}
	}
	return nil
}
