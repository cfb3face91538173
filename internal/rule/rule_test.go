package rule_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

// head has five lines, so a spec's first line is line 6.
const head = "apiVersion: dynamicctl.dev/v1alpha1\nkind: Rule\nmetadata: {name: r}\nspec:\n  parent: {apiVersion: a.io/v1, kind: App}\n"

const configMap = "apiVersion: v1, kind: ConfigMap"

func parse(text string) *rule.File {
	return rule.Parse(document.New("r.yaml", text), func(name string) (*document.File, error) {
		if name == "lib.jq" {
			return document.New(name, "def suffix: $tail;\n"), nil
		}
		return nil, fs.ErrNotExist
	})
}

func withSpec(spec string) string {
	return head + "  " + strings.ReplaceAll(strings.ReplaceAll(spec, "CM", configMap), "\n", "\n  ") + "\n"
}

func compile(t *testing.T, spec string) *rule.Rule {
	t.Helper()
	file := parse(withSpec(spec))
	if len(file.Problems) > 0 {
		t.Fatal(file.Problems[0])
	}
	return file.Rules[0]
}

func TestMistakesAreNamedWithTheirPosition(t *testing.T) {
	for spec, want := range map[string]string{
		`childern: []`:                                          `r.yaml:6:3: unknown field "childern"; did you mean "children"?`,
		`children: [{id: a, CM, prune: delete}]`:                `6:62: prune must be one of Delete, DeleteWhenReady, Mark, Retain; did you mean "Delete"?`,
		`children: [{id: a, CM, when: "${.x}"}]`:                `when holds bare jq`,
		`children: [{id: a, CM, when: [.x]}]`:                   `when must be a jq expression, not a list`,
		`children: [{id: a, CM, when: }]`:                       `when is empty`,
		`children: [{id: a, CM, when: $item}]`:                  `$item exists only in an entry with from`,
		`children: [{id: a, CM, when: $rollout.active}]`:        `$rollout exists only in waitFor`,
		`children: [{id: abc, CM}, {id: b, CM, when: $abd}]`:    `unknown variable $abd; did you mean "abc"?`,
		`children: [{id: a, CM, after: [b]}]`:                   `no entry has the id "b"`,
		`children: [{id: a, CM, when: $a}]`:                     `these depend on each other: a → a`,
		`children: [{id: a, CM}, {id: a, CM}]`:                  `the name a is already used on line 6`,
		`children: [{id: live, CM}]`:                            `the name live is reserved`,
		`children: [{id: a, apiVersion: v1, kind: "${.k}"}]`:    `kind is a literal`,
		`children: [{CM}]`:                                      `the field id is missing`,
		`children: [{id: a, CM, prune: Retain, replace: true}]`: `replace does not go with prune: Retain`,
		`children: [{id: a, CM, prune: Mark}]`:                  `prune: Mark needs the field mark`,
		`children: [{id: a, CM, generate: [{type: CA}]}]`:       `generate needs a Secret`,
		`children: []`:                                                                `the rule does nothing`,
		`copies: [{kind: Secret, source: a/b}]`:                                       `a copy needs to or toNamespaces`,
		`copies: [{kind: Secret, source: a/b, to: c, from: .}]`:                       `unknown field "from"`,
		`inputs: {a: {CM, name: }}`:                                                   `name is empty`,
		`inputs: {a: {http: {url: "https://${.host}/x"}}}`:                            `needs hosts`,
		`inputs: {a: {http: {url: "https://a.io${.rest}"}}}`:                          `needs hosts`,
		`copies: [{kind: Secret, source: a/b, to: c, generate: [{type: CA}]}]`:        `generate does not go with a copy`,
		`include: [../x.jq]`:                                                          `include takes .jq files`,
		`defs: "def f: nope;"`:                                                        `function not defined: nope/0`,
		"include: lib.jq\nstatus: {a: '${suffix}'}":                                   `lib.jq:1:13: unknown variable $tail`,
		"let: {a: '${$b}'}\nchildren: [{id: b, CM, after: c}, {id: c, CM, when: $a}]": `b → c → a → b`,
		"children: [{id: a, CM, after: b}, {id: b, CM}]\nrollout: {stages: [a, b]}":   `a is in stage 0 but depends on b in stage 1`,
		"children: [{id: a, CM}]\nrollout: {stages: [a], maxUnavailable: 0}":          `maxUnavailable must be a number from 1`,
	} {
		file := parse(withSpec(spec))
		if !slices.ContainsFunc(file.Problems, func(p *document.Error) bool { return strings.Contains(p.Error(), want) }) || len(file.Rules) > 0 {
			t.Errorf("%s\n got %v\nwant %s", spec, file.Problems, want)
		}
	}
}

func TestNearMissesAreErrorsAndOtherObjectsAreNot(t *testing.T) {
	valid := withSpec(`children: [{id: a, CM}]`)
	for text, isError := range map[string]bool{
		strings.Replace(valid, "kind: Rule", "kind: rule", 1):                        true,
		strings.Replace(valid, "kind: Rule\n", "", 1):                                true,
		strings.Replace(valid, "v1alpha1", "v1", 1):                                  true,
		strings.Replace(valid, "dynamicctl.dev/v1alpha1", "dynamictl.io/v1beta1", 1): true,
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: a}":  false,
		"apiVersion: gateway.example/v1\nkind: Rule\nspec: {match: a}":               false,
		"apiVersion: demo.dynamicctl.dev/v1\nkind: App\nspec: {children: 1}":         false,
		"services: []": false,
	} {
		if file := parse(text); (len(file.Problems) > 0) != isError || len(file.Rules) > 0 {
			t.Errorf("%s\ngives %v", text, file.Problems)
		}
	}
}

const selected = `defs: 'def wanted: .spec.items[]?;'
let: {prefix: '${.metadata.name}', other: 1}
children:
- {id: items, CM, from: wanted, when: $item.on, template: {metadata: {name: '${$prefix}-${$item.name}'}, data: {a: '${$other}'}}}`

// A selection hash that changes needlessly rewrites children. One that fails to change lets a rule edit delete them.
func TestTheSelectionCoversJustWhatDecidesWhichChildrenExist(t *testing.T) {
	original := compile(t, selected).Entries[0].Selection
	if original != "AE74xbcvTWLE" {
		t.Errorf("the hash is %s, but clusters hold the old one", original)
	}
	for edit, changes := range map[[2]string]bool{
		{"id: items", "id: renamed"}:                            false,
		{"other: 1", "other: 2"}:                                false,
		{"data: {a:", "data: {b:"}:                              false,
		{".spec.items[]?;", " .spec.items[]? ; def unused: 1;"}: false,
		{"from: wanted", "from: 'wanted # all', ready: 'true'"}: false,
		{".spec.items", ".spec.itmes"}:                          true,
		{"$item.on", "$item.off"}:                               true,
		{"${.metadata.name}", "${.spec.name}"}:                  true,
		{"}-$", "}.$"}:                                          true,
		{"metadata: {", "metadata: {namespace: a, "}:            true,
		{"CM", "apiVersion: v1, kind: Secret"}:                  true,
	} {
		if edited := compile(t, strings.Replace(selected, edit[0], edit[1], 1)).Entries[0].Selection; (edited != original) != changes {
			t.Errorf("%q: the selection changes is %v", edit, !changes)
		}
	}
}

func TestEntriesFollowTheirDependenciesAndOtherwiseTheFile(t *testing.T) {
	r := compile(t, "let: {l: '${$d}'}\nchildren: [{id: a, CM, when: $l}, {id: b, CM}, {id: c, CM, after: a}, {id: d, CM}]")
	var order string
	for _, e := range r.Entries {
		order += e.ID
	}
	if c := r.Entry("c"); order != "dabc" || c.Depth != 2 || !c.DependsOn(r.Entry("d")) || c.DependsOn(r.Entry("b")) {
		t.Errorf("order %s, depth of c %d", order, c.Depth)
	}
}

func TestWhatMayReadTheParentsStatusIsKnown(t *testing.T) {
	for jq, reads := range map[string]bool{
		`.spec.a | length`: false, `$parent.metadata.labels`: false, `[.spec.items[] | .status]`: false, `name`: false,
		`.status.a`: true, `$parent | tojson`: true, `.[]`: true, `..`: true, `.metadata | keys`: true, `.["sta" + "tus"]`: true,
		`. as {status: $s} | $s`: true, `{status}`: true, `phase`: true, `getpath(["status"])`: true, `apply(.status)`: true,
		`. as $p | 1 | $p.status`: true, `def f: .status; f`: true, `.spec | $parent.metadata.resourceVersion`: true, `.`: true,
	} {
		r := compile(t, "defs: 'def name: .metadata.name; def phase: .status.phase; def apply(f): f;'\nlet: {a: '${"+jq+"}'}\nstatus: {}")
		if r.Lets["a"].ReadsStatus != reads {
			t.Errorf("%s: got %v", jq, !reads)
		}
	}
}

func TestPathsAreCheckedAgainstTheSchema(t *testing.T) {
	const parent = `kind: App, schema: {properties: {image: {type: string}, open: {x-kubernetes-preserve-unknown-fields: true},
    tags: {type: object, additionalProperties: {type: string}}, workers: {type: array, items: {type: object, properties: {name: {type: string}}}}}}}`
	for jq, want := range map[string]string{
		`.spec.image, .spec.open.a.b, .spec.tags.any, .metadata.labels.a, .status.x, $item.name, .spec.workers[0].name`: "",
		`(.spec, {imgae: 1}).imgae, (.spec | .extra = 1 | .extra), (.spec | has("x")), ({} | .nope)`:                    "",
		`.spec.imgae`:                        `has no .spec.imgae; did you mean "image"?`,
		`$item.nane`:                         `has no .spec.workers[].nane`,
		`.spec.workers | map(select(.size))`: `has no .spec.workers[].size`,
		`.spec as $s | "\($s.tag)"`:          `has no .spec.tag; did you mean "tags"?`,
		`.spec.workers.name`:                 `what stands before it is a list`,
		`$parent.metadata.nane`:              `did you mean "name"?`,
	} {
		text := withSpec("children:\n- {id: a, CM, from: '.spec.workers[]?', when: '" + jq + "'}")
		file := parse(strings.Replace(text, "kind: App}", parent, 1))
		if len(file.Problems) > 0 {
			t.Fatal(file.Problems[0])
		}
		r := file.Rules[0]
		problems := r.CheckPaths(schema.Kinds(r.Parent.CRD)[0].Schema)
		if want == "" && len(problems) > 0 || want != "" && (len(problems) != 1 || !strings.Contains(problems[0].Message, want)) {
			t.Errorf("%s\n got %v\nwant %s", jq, problems, want)
		}
	}
}

func TestASnapshotRestoresEachPack(t *testing.T) {
	set, err := rule.Load("../../rules")
	if err != nil {
		t.Fatal(err)
	}
	rules, problems := set.Rules(nil)
	if len(problems) > 0 || len(rules) == 0 {
		t.Fatal(problems)
	}
	for _, r := range rules {
		restored, err := r.Snapshot().Restore()
		if err != nil {
			t.Fatal(err)
		}
		if restored.Revision != r.Revision || !slices.EqualFunc(r.Entries, restored.Entries, func(a, b *rule.Entry) bool { return a.Selection == b.Selection }) {
			t.Errorf("%s comes back as another rule", r.Name)
		}
	}
}

// FuzzParse checks that any file gives either rules, or problems that say where they are.
func FuzzParse(f *testing.F) {
	paths, _ := filepath.Glob("../../rules/*/rule*.yaml") // The pattern is valid.
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Add(withSpec(selected + "\nrollout: {stages: [items], trigger: $child}\nmetrics: [{name: a, labels: {b: c}, value: 1}]\ncanary: {batch: 1, timeout: 1s}"))
	f.Add(withSpec("inputs: {a: {http: {url: 'http://a/b'}}, b: {CM, selector: {a: b}}}\ncopies: [{kind: Secret, source: a/b, to: [c], toNamespaces: d}]"))
	f.Fuzz(func(t *testing.T, text string) {
		file := parse(text)
		for _, problem := range file.Problems {
			if problem.Line < 1 || problem.Message == "" || len(file.Rules) > 0 {
				t.Fatalf("problem %+v, with %d rules", problem, len(file.Rules))
			}
		}
		for _, r := range slices.Concat(file.Rules, file.Drafts) {
			r.CheckPaths(schema.New(map[string]any{"type": "object"}))
		}
	})
}
