package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// codeBlocks returns the blocks of one language on a page of the manual.
func codeBlocks(t *testing.T, page, language string) []string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../docs", page))
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(match[1]))
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s block: %v", page, language, err)
	}
	return blocks
}

func save(t *testing.T, directory, text string) (path string) {
	t.Helper()
	path = filepath.Join(directory, "saved.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRecipesPassTheirTests(t *testing.T) {
	for _, recipe := range codeBlocks(t, "recipes.md", "yaml") {
		path := save(t, t.TempDir(), recipe)
		succeed(t, "check", "--rules", path)
		succeed(t, "test", "--rules", path)
	}
}

func TestExampleOfARuleTestPasses(t *testing.T) {
	rules := t.TempDir()
	succeed(t, "init", rules)
	save(t, rules, codeBlocks(t, "testing.md", "yaml")[0])
	if printed := succeed(t, "test", "--rules", rules); !strings.Contains(printed, "2 passed") {
		t.Errorf("the example did not run:\n%s", printed)
	}
}

func TestJQPrimerShowsTheRealOutputs(t *testing.T) {
	shop := save(t, t.TempDir(), codeBlocks(t, "jq.md", "yaml")[0])
	for example := range strings.Lines(strings.Join(codeBlocks(t, "jq.md", "jq"), "")) {
		expression, want, _ := strings.Cut(strings.TrimSpace(example), " # ")
		printed := succeed(t, "eval", "["+expression+"]", "-f", shop)
		var got bytes.Buffer
		if err := json.Compact(&got, []byte(printed)); err != nil || got.String() != "["+strings.ReplaceAll(want, ", ", ",")+"]" {
			t.Errorf("%s gives %s, but the page says %s", expression, printed, want)
		}
	}
}
