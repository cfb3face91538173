package e2e

import (
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// usePackInNamespace is useRenamedPack with a rule that serves only $NS.
func (e *env) usePackInNamespace(pack string, oldNew ...string) {
	e.t.Helper()
	e.useRenamedPack(pack, append(oldNew, "\n  parent:\n", "\n  parent:\n    namespaces: [$NS]\n")...)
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
		objects = append(objects, e.parse(e.fileText(path))...)
	}
	for _, object := range objects {
		if object.GetNamespace() != "" {
			object.SetNamespace(e.ns)
		}
	}
	return objects
}
