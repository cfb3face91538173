package e2e

import (
	"os"
	"path/filepath"
	"strings"
)

// useRenamedPack is usePack with text replaced in the pack's YAML, given as old and new in turn. With its API group and
// namespaces renamed, a pack that works on the whole cluster can share one with other tests.
func (e *env) useRenamedPack(name string, oldNew ...string) {
	e.t.Helper()
	e.usePack(name)
	files, err := filepath.Glob(e.path("rules/" + name + "/*.yaml"))
	e.must(err)
	renamer := strings.NewReplacer(append(oldNew, "\n  name: "+name+"\n", "\n  name: $RULE\n")...)
	for _, file := range files {
		e.write(filepath.Join("rules", name, filepath.Base(file)), renamer.Replace(e.fileText(file)))
	}
}

func (e *env) fileText(path string) string {
	e.t.Helper()
	text, err := os.ReadFile(path)
	e.must(err)
	return string(text)
}
