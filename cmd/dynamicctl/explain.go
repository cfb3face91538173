package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/live"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/report"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

func explainCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Show a parent's children, and what each is waiting for",
		Long: `Show a parent's children as a tree, with what blocks each. KIND is spelled as for kubectl.
For a rule without a parent, give rule/NAME.`,
		Example: `  dynamicctl explain webapp/hello -n shop
  dynamicctl explain webapps.example.com hello -o json
  dynamicctl explain rule/pull-secret`,
	}
	rules, flags := newRulesFlag(cmd), newConnectionFlags(cmd, "the parent's namespace")
	output, showSecrets := outputFlag(cmd, "text", "json"), showSecretsFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kind, name, _ := strings.Cut(strings.Join(args, "/"), "/")
		if kind == "" || name == "" || strings.Contains(name, "/") {
			return errors.New("name one parent, as KIND/NAME")
		}
		loaded, err := rules.load(s)
		if err != nil {
			return err
		}
		c, err := flags.connect(cmd.Context(), s)
		if err != nil {
			return err
		}
		explanations, err := c.explain(cmd.Context(), loaded, strings.ToLower(kind), name, *showSecrets)
		if err != nil {
			return err
		}
		for _, explanation := range explanations {
			if output.isJSON() {
				err = cmp.Or(err, report.JSON(s.out, explanation))
			} else {
				explanation.Write(s.out, styleOf(s.out))
			}
		}
		return cmp.Or(err, loaded.verdict())
	}
	return cmd
}

// explain gives an explanation for each rule that serves the parent.
func (c *connection) explain(ctx context.Context, loaded *loadedRules, kind, name string, showSecrets bool) ([]report.Explanation, error) {
	var explanations []report.Explanation
	var spellings []string
	var missing error
	for _, r := range loaded.rules {
		names, err := c.spellings(ctx, r)
		if spellings = append(spellings, names...); !slices.Contains(names, kind) || r.Parent == nil && r.Name != name {
			continue
		} else if err != nil {
			return nil, err
		}
		// A canary's progress is told among all parents.
		if c.scope = (live.Scope{}); r.Parent != nil && r.Canary == nil {
			c.scope = live.Scope{Namespace: c.namespace, Name: name}
		}
		survey, parents, err := c.survey(ctx, loaded, r, plan.Exact)
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(parents, func(p *object.Object) bool {
			return p == nil || p.Name == name && (p.Namespace == "" || p.Namespace == c.namespace)
		})
		if at < 0 {
			missing = c.whyNoParent(ctx, r, name)
			continue
		}
		survey.AsRunning = true
		p, view := survey.Plan(ctx, parents[at])
		explanation := report.Explain(p, predictor(view), showSecrets)
		if parent := parents[at]; parent != nil {
			shard := parent.Label(object.ShardLabel)
			explanation.Shard, explanation.Canary = shard, survey.Record.Canaries[shard].Describe(keysOfShard(parents, shard))
		}
		explanations = append(explanations, explanation)
	}
	if explanations == nil {
		return nil, cmp.Or(missing, fmt.Errorf("no rule in %s serves %s/%s%s", loaded.path, kind, name, document.Suggest(kind, spellings)))
	}
	return explanations, nil
}

// spellings lists the ways in which kubectl takes the kind of a rule's parent.
func (c *connection) spellings(ctx context.Context, r *rule.Rule) ([]string, error) {
	if r.Parent == nil {
		return []string{"rule", "rules"}, nil
	}
	t := r.Parent.Type()
	_, err := c.cache.Kind(ctx, t)
	var spellings []string
	for _, alias := range append([]string{strings.ToLower(t.Kind)}, c.cache.Aliases(t)...) {
		spellings = append(spellings, alias, alias+"."+t.GroupKind().Group, alias+"."+t.Version()+"."+t.GroupKind().Group)
	}
	return spellings, err
}

func (c *connection) whyNoParent(ctx context.Context, r *rule.Rule, name string) error {
	t := r.Parent.Type()
	ref := t.Ref(c.namespace, name)
	if kind, _ := c.cache.Kind(ctx, t); !kind.Namespaced {
		ref.Namespace = ""
	}
	found, err := c.cache.Get(ctx, t, ref, true)
	if found == nil {
		return cmp.Or(err, fmt.Errorf("%s does not exist", ref))
	}
	return fmt.Errorf("the rule %s does not serve %s, because of its parent's name, namespaces or selector", r.Name, ref)
}
