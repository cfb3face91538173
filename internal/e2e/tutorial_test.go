package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// TestTutorialWorksAsWritten makes the page's edits, runs its commands and compares their output.
func TestTutorialWorksAsWritten(t *testing.T) {
	// The page's names are fixed, so it cannot share a cluster.
	e := newIsolatedEnv(t, localcluster.Options{APIOnly: true})
	e.ns = "default"
	page := e.fileText(filepath.Join(repoRoot, "docs/tutorial.md"))
	for _, block := range regexp.MustCompile("(?s)```(console|diff)(\n.*?)\n```").FindAllStringSubmatch(page, -1) {
		if block[1] == "diff" {
			e.applyEdit(block[2])
			continue
		}
		for _, step := range strings.Split(block[2], "\n$ ")[1:] {
			command, output, _ := strings.Cut(step, "\n")
			switch command {
			case "dynamicctl run":
				e.start()
			case "kubectl delete crd greetings.example.com":
				e.stop()
				fallthrough
			default:
				e.expectOutput(command, output)
			}
		}
	}
	e.gone("CustomResourceDefinition/greetings.example.com")
}

// applyEdit applies a diff of one hunk that has no line numbers.
func (e *env) applyEdit(diff string) {
	e.t.Helper()
	name, hunk, _ := strings.Cut(strings.TrimPrefix(diff, "\n--- "), "\n")
	var before, after strings.Builder
	for line := range strings.Lines(hunk + "\n") {
		if line[0] != '+' {
			before.WriteString(line[1:])
		}
		if line[0] != '-' {
			after.WriteString(line[1:])
		}
	}
	text := e.fileText(e.path(name))
	e.mentions(text, before.String())
	e.write(name, strings.Replace(text, before.String(), after.String(), 1))
}

// expectOutput runs a shell command until it prints the text, in which … stands for anything.
func (e *env) expectOutput(command, text string) {
	e.t.Helper()
	pattern := regexp.MustCompile(`(?s)\A` + strings.ReplaceAll(regexp.QuoteMeta(text), "…", ".*") + `\n?\z`)
	template := e.command(e.newProxy())
	path := strings.Join([]string{filepath.Dir(template.Path), e.cluster.BinDir, os.Getenv("PATH")}, ":")
	e.eventually(func() error {
		shell := exec.CommandContext(e.t.Context(), "sh", "-c", command)
		shell.Dir, shell.Env = e.dir, append(template.Environ(), "PATH="+path)
		// Some of the page's commands end with a finding, which their output shows.
		if printed, _ := shell.CombinedOutput(); !pattern.Match(printed) {
			return fmt.Errorf("%s printed:\n%s\nbut the page says:\n%s", command, printed, text)
		}
		return nil
	})
}
