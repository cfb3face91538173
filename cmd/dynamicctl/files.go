package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/fetch"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/offline"
	"github.com/dynamicctl/dynamicctl/internal/parallel"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

func filesFlag(cmd *cobra.Command, usage string) *[]string {
	return cmd.Flags().StringArrayP("filename", "f", nil, usage+"; a directory gives its files, and - is standard input")
}

// readManifests reads the objects in files and directories, in order.
func readManifests(s streams, paths []string) ([]document.Manifest, error) {
	var manifests []document.Manifest
	for _, path := range paths {
		var file *document.File
		var inFile []document.Manifest
		var err error
		if path == "-" {
			file, err = document.Read("standard input", s.in, document.MaxObjectsFile)
		} else if entries, notDirectory := os.ReadDir(path); notDirectory != nil {
			file, err = document.Open(path, document.MaxObjectsFile)
		} else {
			inFile, err = readManifests(s, manifestFiles(path, entries))
		}
		if file != nil {
			inFile, err = file.Manifests()
		}
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, inFile...)
	}
	return manifests, nil
}

func manifestFiles(directory string, entries []os.DirEntry) []string {
	var paths []string
	for _, entry := range entries {
		if !entry.IsDir() && rule.IsManifestName(entry.Name()) && !strings.HasPrefix(entry.Name(), ".") {
			paths = append(paths, filepath.Join(directory, entry.Name()))
		}
	}
	return paths
}

// offlineFlags describe the files that stand for a cluster.
type offlineFlags struct {
	files     *[]string
	answers   []string
	namespace string
}

func newOfflineFlags(cmd *cobra.Command) *offlineFlags {
	f := &offlineFlags{files: filesFlag(cmd, "file of parents, and of other objects that stand for the cluster")}
	cmd.Flags().StringArrayVar(&f.answers, "http", nil, "answer of an http input, as NAME=FILE")
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "default", "namespace of the objects that name none")
	return f
}

// cluster reads the files. It also returns notes on what the API server would drop from them.
func (f *offlineFlags) cluster(s streams, crds []map[string]any, rules []*rule.Rule) (*offline.Cluster, []string, error) {
	manifests, err := readManifests(s, *f.files)
	if err != nil {
		return nil, nil, err
	}
	for _, manifest := range manifests {
		if manifest.Value["kind"] == object.CRD.Kind {
			crds = append(crds, manifest.Value)
		}
	}
	cluster := offline.New(schema.NewCatalog(crds), f.namespace)
	type admission struct {
		object *object.Object
		notes  []string
		err    error
	}
	var notes []string
	for _, result := range parallel.Map(manifests, func(manifest document.Manifest) admission {
		admitted, notes, err := cluster.Admit(manifest)
		return admission{admitted, notes, err}
	}) {
		if result.err != nil {
			return nil, nil, cmp.Or(s.remark(nil, []string{result.err.Error()}), result.err)
		}
		cluster.Put(result.object)
		notes = append(notes, result.notes...)
	}
	for _, answer := range f.answers {
		if err := addAnswer(cluster, answer, rules); err != nil {
			return nil, nil, fmt.Errorf("--http %s: %w", answer, err)
		}
	}
	return cluster, notes, nil
}

func addAnswer(cluster *offline.Cluster, flag string, rules []*rule.Rule) error {
	name, path, _ := strings.Cut(flag, "=")
	if path == "" || !slices.ContainsFunc(rules, func(r *rule.Rule) bool { return r.Inputs[name] != nil && r.Inputs[name].HTTP != nil }) {
		return fmt.Errorf("give NAME=FILE, where NAME is an http input of a rule, which %q is not", name)
	}
	file, err := document.Open(path, fetch.MaxBody)
	if err != nil {
		return err
	}
	body, err := fetch.Decode([]byte(file.Text))
	cluster.Answers[name] = plan.Answer{Document: body, FetchedAt: offline.Now}
	return err
}
