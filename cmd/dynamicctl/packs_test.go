package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

const packs = "../../rules"

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return paths
}

func TestPacksPassCheckAndTheirTests(t *testing.T) {
	// Each pack must stand alone, and beside the others.
	for _, directory := range append(glob(t, packs+"/*/rule.yaml"), packs+"/") {
		succeed(t, "check", "--rules", filepath.Dir(directory))
		succeed(t, "test", "--rules", filepath.Dir(directory))
	}
}

func TestEditorSchemaAcceptsThePacksAndRefusesMistakes(t *testing.T) {
	printed := succeed(t, "schema")
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("rule.json", asJSON(t, printed)); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("rule.json")

	for _, path := range append(glob(t, packs+"/*/*.yaml"), glob(t, "starter/*.yaml")...) {
		file, err := document.Open(path, document.MaxObjectsFile)
		if err != nil {
			t.Fatal(err)
		}
		documents, _ := file.Documents() // check reports them.
		for _, node := range documents {
			if err := schema.Validate(asJSON(t, string(object.Encode(node.Value())))); err != nil {
				t.Errorf("%s: %v", node.Position(), err)
			}
		}
	}

	for mistake, rest := range map[string]string{
		"chidren": `"kind": "Rule", "spec": {"chidren": []}`,
		"prune":   `"kind": "Rule", "spec": {"children": [{"id": "a", "apiVersion": "v1", "kind": "Pod", "prune": "Never"}]}`,
		"timeout": `"kind": "Rule", "spec": {"canary": {"batch": 1}}`,
		"wait":    `"kind": "RuleTest", "spec": {"expect": {"wait": []}}`,
	} {
		err := schema.Validate(asJSON(t, `{"apiVersion": "dynamicctl.dev/v1alpha1", "metadata": {"name": "a"}, `+rest+`}`))
		if err == nil || !strings.Contains(err.Error(), mistake) {
			t.Errorf("%s: got %v, want an error about %s", rest, err, mistake)
		}
	}
}

func asJSON(t *testing.T, text string) any {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}
