package document_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/testgen"
)

// asKubectl reads YAML with kubectl's library.
func asKubectl(text string) (any, error) {
	asJSON, err := yaml.YAMLToJSON([]byte(text))
	return object.Decode(string(asJSON)), err
}

func TestYAMLReadsAsKubectlReadsIt(t *testing.T) {
	for _, text := range []string{
		`[yes, No, on, OFF, y, n, True, ~, null, "yes", !!str on, '']`,
		`[004, 0o14, 0x1F, 0b11, 1_000, 1e3, 1.0, .5, +1, 08, 1:30, 9007199254740993, 18446744073709551615]`,
		`[2001-01-01, 2001-01-01T10:00:00Z, !!binary aGk=, "1e3", 1.2.3, <<]`,
		`{on: 1, n: 2, 3: c, 1.5: d, "yes": e}`,
		"a: &a {x: 1, z: 1}\nb: &b {z: 2, w: 2}\nlater: {<<: *a, x: 9}\nearlier: {x: 9, <<: *a}\nlist: {<<: [*a, *b]}\nchained: {<<: {<<: *b}}",
		"a: |\n  one\n  two\nb: >-\n  one\n  two\n",
	} {
		want, err := asKubectl(text)
		if err != nil {
			t.Fatal(err)
		}
		got, err := document.New("f", text).Value()
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
	}
}

func TestWrittenYAMLReadsBackTheSame(t *testing.T) {
	testgen.Check(t, func(t *rapid.T) {
		value := map[string]any{strings.Repeat("k", rapid.SampledFrom([]int{1, 2000}).Draw(t, "key")): testgen.Value(3).Draw(t, "value")}
		text := string(document.AppendYAML(nil, value))
		byKubectl, err := asKubectl(text)
		if err != nil || !object.Equal(value, byKubectl) {
			t.Fatalf("kubectl reads\n%s\nas %v: %v", text, byKubectl, err)
		}
		if byUs, err := document.New("f", text).Value(); err != nil || !object.Equal(value, byUs) {
			t.Fatalf("we read\n%s\nas %v: %v", text, byUs, err)
		}
	})
}

func TestJSONReadsAsJSON(t *testing.T) {
	testgen.Check(t, func(t *rapid.T) {
		value := map[string]any{"value": testgen.Value(3).Draw(t, "value")}
		text, err := json.MarshalIndent(value, "", "\t")
		if err != nil {
			t.Fatal(err)
		}
		if got, err := document.New("f", string(text)).Value(); err != nil || !object.Equal(value, got) {
			t.Fatalf("%s\nreads as %v: %v", text, got, err)
		}
	})
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	const a, b = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  k: |\n    😀/\n", "apiVersion: v1\nkind: Secret\nmetadata: {name: b}\n"
	const aJSON = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"k":"\ud83d\ude00\/\n"}}`
	const bJSON = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"b"}}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "---\n" + b)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":           a + "---\n" + b,
		"CRLF":            strings.ReplaceAll(a+"---\n"+b, "\n", "\r\n"),
		"BOMs":            "\ufeff" + a + "\ufeff---\n" + b,
		"UTF-16":          utf16,
		"empty documents": "# head\n---\n---\n" + a + "--- # next\n# only a comment\n---\n" + b + "...\n---\n",
		"directive":       "%YAML 1.1\n---\n" + a + "---\n" + b,
		"JSON stream":     aJSON + "\n" + bJSON,
		"JSON in YAML":    aJSON + "\n---\n" + bJSON,
		"List":            `{"apiVersion":"v1","kind":"List","items":[` + aJSON + "," + bJSON + "]}",
		"JSON array":      "[" + aJSON + "," + bJSON + "]",
	} {
		file, err := document.Read("f", strings.NewReader(text), 1<<20)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		manifests, err := file.Manifests()
		if err != nil || len(manifests) != 2 || !object.Equal(manifests[0].Value, object.Decode(aJSON)) || !object.Equal(manifests[1].Value, object.Decode(bJSON)) {
			t.Errorf("%s reads as %v: %v", name, manifests, err)
		}
	}
}

func TestBadFilesAreRefusedWithTheirLine(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for text, want := range map[string]string{
		"a: 1\n---\nb: 1\nb: 2":                      `f:4:1: the key "b" stands twice`,
		"a: 1\nb: ${if .x then {a: 1} else 2 end}\n": "f:2:1: mapping values are not allowed in this context; YAML reads jq's punctuation",
		"a:\n  b: {c: ${.x}, d: 1}\n":                "f:2:3: did not find expected ',' or '}'; YAML reads jq's punctuation",
		"a:\n\tb: 1":                                 "f:2:1: found character that cannot start any token; indent with spaces",
		"a:\u00a01\nb: 1":                            "f:1:1: mapping values are not allowed in this context; the line holds a no-break space",
		"a: .inf":                                    "f:1:4: .inf is not a number that JSON has",
		"a: {<<: 1}":                                 "f:1:5: << merges a map",
		"a: 1\nb: caf\xe9":                           "f:2:1: the text is not UTF-8",
		"a: &a [*a]":                                 "limit",
		laughs:                                       "aliases expand to more than the limit",
		strings.Repeat("[", 300) + strings.Repeat("]", 300): "nested deeper than the limit",
		strings.Repeat(" ", 1<<20+1):                        "f: the file is larger than the limit of 1 MiB",
	} {
		file, err := document.Read("f", strings.NewReader(text), 1<<20)
		if err == nil {
			_, err = file.Value()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %v, want %q", text, err, want)
		}
	}
}

func BenchmarkAppendYAML(b *testing.B) {
	value := object.Decode(`{"spec":{"replicas":2,"template":{"spec":{"containers":[{"name":"web","image":"nginx:1.27","ports":[{"containerPort":80}]}]}}}}`)
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			document.AppendYAML(nil, value)
		}
	})
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			if _, err := yaml.Marshal(value); err != nil {
				b.Fatal(err)
			}
		}
	})
}
