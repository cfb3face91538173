package offline

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

// Result is the outcome of a RuleTest.
type Result struct {
	Test *rule.Test
	// Err is set if the test could not be run.
	Err error
	// Expected is what the test says, and Actual is what happened, cut down to the same fields.
	Expected, Actual map[string]any
}

// Passed tells whether all happened as expected.
func (r Result) Passed() bool { return r.Err == nil && object.Equal(r.Expected, r.Actual) }

// RunTest runs one test against the rules of its directory.
func RunTest(test *rule.Test, rules []*rule.Rule, catalog schema.Catalog) Result {
	t := tester{Test: test, catalog: catalog}
	planned, err := t.run(rules)
	if err != nil {
		return Result{Test: test, Err: err}
	}
	expected := object.Map(test.Expect.Source.Value())
	// As everywhere in a rule file, one name stands for a list of one.
	for part, names := range map[string][]string{"waits": test.Expect.Waits, "deletions": test.Expect.Deletions} {
		if _, given := expected[part]; given {
			expected[part] = object.Values(names)
		}
	}
	return Result{Test: test, Expected: expected, Actual: observe(planned, expected)}
}

type tester struct {
	*rule.Test
	catalog schema.Catalog
	rule    *rule.Rule
}

func (t *tester) run(rules []*rule.Rule) (*plan.Plan, error) {
	if err := t.findRule(rules); err != nil {
		return nil, err
	}
	var existing []document.Manifest
	if t.Before != nil {
		earlier, cluster, err := t.plan(t.Before, nil)
		if err != nil {
			return nil, fmt.Errorf("before: %w", err)
		}
		for _, hold := range earlier.Holds() {
			if hold.Reason.Failed() {
				return nil, fmt.Errorf("before: %s", hold.Message)
			}
		}
		existing = t.settle(earlier, cluster)
	}
	planned, _, err := t.plan(t.Objects, existing)
	return planned, err
}

func (t *tester) findRule(rules []*rule.Rule) error {
	var names []string
	var found []*rule.Rule
	for _, r := range rules {
		if names = append(names, r.Name); r.Name == t.Rule || t.Rule == "" && filepath.Dir(r.Path()) == t.directory() {
			found = append(found, r)
		}
	}
	switch {
	case len(found) == 1:
		t.rule = found[0]
	case t.Rule != "":
		return fmt.Errorf("no rule named %q has loaded%s", t.Rule, document.Suggest(t.Rule, names))
	case len(rules) == 1:
		t.rule = rules[0]
	default:
		return fmt.Errorf("%d rules stand beside the test; name one in spec.rule", len(found))
	}
	return nil
}

func (t *tester) directory() string { return filepath.Dir(t.Source.File().Name) }

// plan plans for the one parent among the objects, which are laid over those that exist.
func (t *tester) plan(objects []document.Node, existing []document.Manifest) (*plan.Plan, *Cluster, error) {
	given, err := t.read(objects)
	if err != nil {
		return nil, nil, err
	}
	cluster := New(t.catalog, "default")
	for name, answer := range t.HTTP {
		if input := t.rule.Inputs[name]; input == nil || input.HTTP == nil {
			return nil, nil, fmt.Errorf("the rule has no http input %q", name)
		}
		cluster.Answers[name] = testAnswer(answer)
	}
	merged := map[object.Ref]map[string]any{}
	for _, manifest := range append(existing, given...) {
		_, ref := cluster.Ref(manifest.Value)
		if earlier := merged[ref]; earlier != nil {
			manifest.Value = object.Merge(earlier, manifest.Value)
		}
		admitted, dropped, err := cluster.Admit(manifest)
		if err != nil {
			return nil, nil, err
		}
		// A misspelt field would leave the test trying something else than it says.
		if len(dropped) > 0 && t.rule.Serves(admitted) {
			return nil, nil, errors.New(dropped[0])
		}
		merged[ref] = manifest.Value
		cluster.Put(admitted)
	}
	parents, err := cluster.Parents(t.rule)
	if err == nil && len(parents) != 1 {
		err = fmt.Errorf("the objects hold %d parents of the rule %s, and a test needs one", len(parents), t.rule.Name)
	}
	if err != nil {
		return nil, nil, err
	}
	parent := parents[0]
	if key := object.StatePrefix + t.rule.Name; t.Before != nil && parent != nil && parent.Annotation(key) == "" {
		parent = object.FromValue(object.With(parent.Value(), plan.InstalledState(parent.Key()), "metadata", "annotations", key))
	}
	return cluster.Plan(t.rule, parent), cluster, nil
}

func testAnswer(given *rule.TestAnswer) plan.Answer {
	answer := plan.Answer{Error: given.Error, GaveUp: given.GaveUp}
	if given.Body != nil {
		answer.Document, answer.FetchedAt = &plan.Document{Body: given.Body}, Now
	}
	if given.Error != "" {
		answer.FailingSince = Now
	}
	return answer
}

func (t *tester) read(objects []document.Node) ([]document.Manifest, error) {
	var manifests []document.Manifest
	for _, node := range objects {
		name, isFile := node.Text()
		if !isFile {
			manifest, problem := node.Manifest()
			if problem != nil {
				return nil, problem
			}
			manifests = append(manifests, manifest)
			continue
		}
		file, err := document.Open(filepath.Join(t.directory(), name), document.MaxObjectsFile)
		if err != nil {
			return nil, err
		}
		inFile, err := file.Manifests()
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, inFile...)
	}
	return manifests, nil
}

// settle gives the children as they are once a plan has been carried out, waits and all.
func (t *tester) settle(earlier *plan.Plan, cluster *Cluster) []document.Manifest {
	var children []document.Manifest
	for _, c := range earlier.Children() {
		if c.Next == nil {
			continue
		}
		value := c.Stamped()
		if given := cluster.objects[c.Ref]; given != nil {
			value = object.Merge(given.Value(), value)
		}
		children = append(children, document.Manifest{Place: t.Source.Place(), Value: value})
	}
	return children
}

// observe describes what a plan does, in the shape of an expectation. With no expectation, it
// describes all of it.
func observe(p *plan.Plan, expected map[string]any) map[string]any {
	var children []map[string]any
	var waits, deletions []string
	for _, c := range p.Children() {
		if c.Body != nil && !c.Supplied() {
			children = append(children, c.Manifest())
		}
		if c.Hold != nil && !c.Hold.Reason.Failed() {
			waits = append(waits, c.SeenFrom(p.Namespace()))
		}
	}
	for _, l := range p.Leftovers {
		if l.Next != nil && l.Hold == nil {
			deletions = append(deletions, l.Live.SeenFrom(p.Namespace()))
		}
	}
	status := p.Status()
	actual := map[string]any{
		"children":  projectChildren(children, object.List(expected, "children")),
		"waits":     projectSet(waits, object.List(expected, "waits")),
		"deletions": projectSet(deletions, object.List(expected, "deletions")),
	}
	if status.Value != nil || expected["status"] != nil {
		actual["status"] = project(status.Value, expected["status"])
	}
	for part := range actual {
		if _, wanted := expected[part]; !wanted && len(expected) > 0 {
			delete(actual, part)
		}
	}
	if problem := observeError(status.Verdict, object.Text(expected, "error")); problem != nil {
		actual["error"] = problem.Error()
	}
	return actual
}

// observeError gives the expected text if the plan has such an error. A failure to render is never
// passed over, expected or not.
func observeError(verdict plan.Verdict, expected string) error {
	switch {
	case expected != "" && slices.ContainsFunc(verdict.Errors, func(message string) bool { return strings.Contains(message, expected) }):
		return errors.New(expected)
	case len(verdict.Errors) > 0 && (expected != "" || verdict.Broken):
		return errors.New(verdict.Message)
	}
	return nil
}
