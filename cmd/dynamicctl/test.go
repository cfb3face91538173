package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dynamicctl/dynamicctl/internal/offline"
	"github.com/dynamicctl/dynamicctl/internal/parallel"
	"github.com/dynamicctl/dynamicctl/internal/report"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

// testReport is the outcome of one test, as printed.
type testReport struct {
	Name     string `json:"name"`
	Position string `json:"position"`
	// Result is passed, failed or updated.
	Result string `json:"result"`
	Error  string `json:"error,omitempty"`
	Diff   string `json:"diff,omitempty"`
}

func testCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "test",
		Short:   "Run the RuleTest documents in the rules directory",
		Example: "  dynamicctl test\n  dynamicctl test --run scale\n  dynamicctl test --update",
		Args:    noArguments,
	}
	rules, output := newRulesFlag(cmd), outputFlag(cmd, "text", "json")
	update := cmd.Flags().Bool("update", false, "rewrite the expectations of failing tests to what happens")
	only := cmd.Flags().String("run", "", "run only the tests whose name matches this regular expression")

	cmd.RunE = func(*cobra.Command, []string) error {
		pattern, err := regexp.Compile(*only)
		if err != nil {
			return fmt.Errorf("--run: %w", err)
		}
		loaded, err := rules.load(s)
		if err != nil {
			return err
		}
		catalog := schema.NewCatalog(loaded.CRDs())
		var reports []testReport
		for _, file := range loaded.Files {
			tests := slices.DeleteFunc(slices.Clone(file.Tests), func(test *rule.Test) bool { return !pattern.MatchString(test.Name) })
			results := parallel.Map(tests, func(test *rule.Test) offline.Result { return offline.RunTest(test, loaded.rules, catalog) })
			outdated := slices.DeleteFunc(slices.Clone(results), func(r offline.Result) bool { return r.Err != nil || r.Passed() })
			if *update && len(outdated) > 0 {
				if err := offline.Update(outdated); err != nil {
					return err
				}
			}
			for _, result := range results {
				reports = append(reports, newTestReport(result, *update))
			}
		}
		if len(reports) == 0 && *only != "" {
			return cmp.Or(loaded.verdict(), fmt.Errorf("no RuleTest in %s matches %q", loaded.path, *only))
		} else if len(reports) == 0 {
			return cmp.Or(loaded.verdict(), errors.New("there is no RuleTest in "+loaded.path))
		}
		return cmp.Or(writeTestReports(s, reports, output.isJSON()), loaded.verdict())
	}
	return cmd
}

func newTestReport(result offline.Result, updated bool) testReport {
	r := testReport{Name: result.Test.Name, Position: result.Test.Source.Position().String(), Result: "failed"}
	switch {
	case result.Passed():
		r.Result = "passed"
	case result.Err != nil:
		r.Error = result.Err.Error()
	case updated:
		r.Result = "updated"
	case len(result.Expected) == 0:
		r.Error = "the test expects nothing; --update writes down what happens"
	default:
		r.Diff = report.Unified("expected", "actual", result.Expected, result.Actual)
	}
	return r
}

func writeTestReports(s streams, reports []testReport, asJSON bool) (err error) {
	counts, style := map[string]int{}, styleOf(s.out)
	for _, r := range reports {
		switch counts[r.Result]++; {
		case asJSON:
		case r.Result == "passed":
			fmt.Fprintln(s.out, style.Good("ok     "), report.OneLine(r.Name))
		case r.Result == "updated":
			fmt.Fprintln(s.out, style.Pending("updated"), report.OneLine(r.Name))
		default:
			fmt.Fprintf(s.out, "%s %s (%s)\n%s", style.Bad("FAIL   "), report.OneLine(r.Name), r.Position, style.Diff(r.Diff))
			if r.Error != "" {
				fmt.Fprintln(s.out, "       ", report.OneLine(r.Error))
			}
		}
	}
	if asJSON {
		err = report.JSON(s.out, map[string][]testReport{"tests": reports})
	} else {
		_, err = fmt.Fprintf(s.out, "%d passed, %d failed\n", counts["passed"]+counts["updated"], counts["failed"])
	}
	if err == nil && counts["failed"] > 0 {
		return errFinding
	}
	return err
}
