package e2e

import (
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// usePackInNamespace is usePack for a shared cluster: the rule is named $RULE and serves only $NS.
func (e *env) usePackInNamespace(pack string) {
	e.t.Helper()
	e.usePack(pack)
	file := "rules/" + pack + "/rule.yaml"
	e.editFile(file, "\n  name: "+pack+"\n", "\n  name: $RULE\n")
	e.editFile(file, "\n  parent:\n", "\n  parent:\n    namespaces: [$NS]\n")
}

// editFile replaces a text that must occur in a file of the test's directory.
func (e *env) editFile(file, before, after string) {
	e.t.Helper()
	text, err := os.ReadFile(e.path(file))
	e.must(err)
	e.mentions(string(text), before)
	e.write(file, strings.Replace(string(text), before, after, 1))
}

// packObjects reads a file of a pack, and moves its objects to $NS.
func (e *env) packObjects(pack, file string) []*unstructured.Unstructured {
	e.t.Helper()
	return e.readIntoNamespace(filepath.Join(repoRoot, "rules", pack, file))
}

// upstreamOrPack reads the original project's files where they lie beside the repository, and else the pack's own.
func (e *env) upstreamOrPack(pattern, pack, file string) []*unstructured.Unstructured {
	e.t.Helper()
	paths, err := filepath.Glob(filepath.Join(repoRoot, "../shared/upstream", pattern))
	e.must(err)
	if len(paths) == 0 {
		return e.packObjects(pack, file)
	}
	return e.readIntoNamespace(paths...)
}

func (e *env) readIntoNamespace(paths ...string) []*unstructured.Unstructured {
	e.t.Helper()
	var objects []*unstructured.Unstructured
	for _, path := range paths {
		text, err := os.ReadFile(path)
		e.must(err)
		objects = append(objects, e.parse(string(text))...)
	}
	for _, object := range objects {
		if object.GetNamespace() != "" {
			object.SetNamespace(e.ns)
		}
	}
	return objects
}
