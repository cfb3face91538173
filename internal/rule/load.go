package rule

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/parallel"
)

// MaxFileSize is the size limit of a file in a rules directory.
const MaxFileSize = 16 << 20

// Set is what a rules directory holds.
type Set struct {
	Files []*File
	// Directories are the ones that were read, for a caller that watches them.
	Directories []string
}

// File is what one file holds. A file with Problems gives no Rules.
type File struct {
	Path     string
	Rules    []*Rule
	Tests    []*Test
	CRDs     []map[string]any
	Problems []*document.Error
	// Drafts are the rules of a file with problems, as far as they could be built. Only check reads them.
	Drafts []*Rule
	// Blank is set if the file holds no Kubernetes object at all, as when it is half written.
	Blank bool
}

// Load reads a directory recursively, or one file. Its error means that the directory itself could
// not be read; what is wrong with a file is in that File.
func Load(root string) (*Set, error) {
	// In a ConfigMap volume, ..data points at one consistent version of all the files.
	actual, err := filepath.EvalSymlinks(filepath.Join(root, "..data"))
	if err != nil {
		actual = root
	}
	set := &Set{}
	paths, err := set.walk(actual, "", map[string]bool{})
	if err != nil {
		return nil, fmt.Errorf("cannot read the rules: %w", err)
	}
	set.Files = parallel.Map(paths, func(path string) *File { return loadFile(filepath.Join(root, path), filepath.Join(actual, path)) })
	return set, nil
}

// IsManifestName tells whether a file in a directory is one to read.
func IsManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// walk lists the files below root, relative to it. It follows links, but visits nothing twice.
func (s *Set) walk(root, relative string, seen map[string]bool) ([]string, error) {
	path := filepath.Join(root, relative)
	isRuleFile := relative == "" || IsManifestName(path)
	resolved, err := filepath.EvalSymlinks(path)
	switch {
	case err != nil && relative == "":
		return nil, err
	case err != nil && isRuleFile:
		return []string{relative}, nil // Reading it reports the broken link.
	case err != nil || seen[resolved]:
		return nil, nil // A broken link that names no rule file is none of our business.
	}
	info, err := os.Stat(resolved)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		if !isRuleFile || relative != "" && !info.Mode().IsRegular() {
			return nil, nil
		}
		seen[resolved] = true
		return []string{relative}, nil
	}
	seen[resolved] = true
	entries, err := os.ReadDir(path)
	if err != nil && relative != "" {
		return []string{relative}, nil // Reading it reports the problem, which stops no other file.
	}
	s.Directories = append(s.Directories, path)
	var files []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			found, problem := s.walk(root, filepath.Join(relative, entry.Name()), seen)
			files, err = append(files, found...), errors.Join(err, problem)
		}
	}
	return files, err
}

// loadFile reads the file at actual, and calls it name.
func loadFile(name, actual string) *File {
	open := func(name, actual string) (*document.File, error) {
		reader, err := os.Open(actual)
		if err != nil {
			return nil, errors.Unwrap(err)
		}
		defer reader.Close()
		return document.Read(name, reader, MaxFileSize)
	}
	text, err := open(name, actual)
	if err != nil {
		problem, ok := errors.AsType[*document.Error](err)
		if !ok {
			problem = &document.Error{Position: document.Position{File: name}, Message: err.Error()}
		}
		return &File{Path: name, Problems: []*document.Error{problem}}
	}
	return Parse(text, func(include string) (*document.File, error) {
		return open(filepath.Join(filepath.Dir(name), include), filepath.Join(filepath.Dir(actual), include))
	})
}

// Parse compiles the documents of one file.
func Parse(text *document.File, readInclude func(name string) (*document.File, error)) *File {
	if err := document.CheckFootprint(document.YAMLFootprint(text.Text)); err != nil {
		return &File{Path: text.Name, Problems: []*document.Error{text.Start().Errorf("the file %v", err)}}
	}
	documents, problems := text.Documents()
	file := &File{Path: text.Name, Problems: problems, Blank: true}
	for _, node := range document.Unlist(documents) {
		apiVersion, _ := node.Get("apiVersion").Text()
		kind, _ := node.Get("kind").Text()
		file.Blank = file.Blank && (kind == "" || node.Get("metadata").IsNull())
		switch t := (object.Type{APIVersion: apiVersion, Kind: kind}); t {
		case object.Type{APIVersion: APIVersion, Kind: "Rule"}:
			compiled, problems := compile(node, readInclude)
			if file.Problems = append(file.Problems, problems...); compiled != nil {
				file.Rules = append(file.Rules, compiled)
			}
		case object.Type{APIVersion: APIVersion, Kind: "RuleTest"}:
			test, problems := decodeTest(node)
			if file.Problems = append(file.Problems, problems...); len(problems) == 0 {
				file.Tests = append(file.Tests, test)
			}
		case object.CRD:
			file.CRDs = append(file.CRDs, object.Map(node.Value()))
		default:
			if problem := nearMiss(node, t); problem != nil {
				file.Problems = append(file.Problems, problem)
			}
		}
	}
	if len(file.Problems) > 0 {
		file.Rules, file.Drafts, file.Problems = nil, file.Rules, SortProblems(file.Problems)
	}
	return file
}

// nearMiss reports a document that was probably meant to be a Rule or a RuleTest.
func nearMiss(node document.Node, t object.Type) *document.Error {
	kinds := []string{"Rule", "RuleTest"}
	kindIsNear := document.Suggest(t.Kind, kinds) != "" && t.Kind != "Role"
	has := func(path ...string) bool { return !node.Get(path...).IsNull() }
	hasOurFields := has("spec", "children") || has("spec", "copies") || has("spec", "expect") || has("spec", "parent", "kind")
	group := t.GroupKind().Group
	switch {
	case group == "dynamicctl.dev":
	case kindIsNear && (hasOurFields || group == "" || strings.Contains(group, "dynamic")):
	case t.Kind == "" && hasOurFields:
	default:
		return nil
	}
	at := func(key string) document.Node {
		if has(key) {
			return node.Get(key)
		}
		return node
	}
	if t.APIVersion != APIVersion {
		return at("apiVersion").Errorf("the apiVersion of a Rule or a RuleTest is %s", APIVersion)
	}
	return at("kind").Errorf("the kind must be Rule or RuleTest%s", document.Suggest(t.Kind, kinds))
}

// SortProblems puts problems in file order, each once.
func SortProblems(problems []*document.Error) []*document.Error {
	slices.SortFunc(problems, func(a, b *document.Error) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column, cmp.Compare(a.Message, b.Message))
	})
	return slices.CompactFunc(problems, func(a, b *document.Error) bool { return *a == *b })
}

// Rules returns the rules that loaded, by name, and all problems. Of two rules with one name the
// first counts, unless the second stands in the file that preferred gives for that name.
func (s *Set) Rules(preferred map[string]*Rule) ([]*Rule, []*document.Error) {
	var rules []*Rule
	var problems []*document.Error
	definers := map[string]*Rule{}
	for _, file := range s.Files {
		problems = append(problems, file.Problems...)
		for _, r := range file.Rules {
			if problem := claimCRD(definers, r); problem != nil {
				problems = append(problems, problem)
				continue
			}
			at, taken := slices.BinarySearchFunc(rules, r.Name, func(r *Rule, name string) int { return cmp.Compare(r.Name, name) })
			if !taken {
				rules = slices.Insert(rules, at, r)
				continue
			}
			if running := preferred[r.Name]; running != nil && running.Path() == file.Path && rules[at].Path() != file.Path {
				r, rules[at] = rules[at], r
			}
			problems = append(problems, r.Source.Get("metadata", "name").Errorf("a rule named %s is already defined at %s", r.Name, rules[at].Source.Position()))
		}
	}
	return rules, problems
}

// claimCRD refuses a second rule that defines a kind differently, since each would undo the other's CRD.
func claimCRD(definers map[string]*Rule, r *Rule) *document.Error {
	if r.Parent == nil || r.Parent.CRD == nil {
		return nil
	}
	kind := r.Parent.Type().GroupKind().String()
	first := cmp.Or(definers[kind], r)
	if definers[kind] = first; first.Name == r.Name || object.Equal(first.Parent.CRD, r.Parent.CRD) {
		return nil
	}
	return r.Parent.Source.Get("schema").Errorf("the rule %s defines %s already, and differently; leave the schema out here", first.Name, kind)
}

// CRDs returns the definitions in the directory: those in files, and those that rules bring.
func (s *Set) CRDs() []map[string]any {
	var inFiles, inRules []map[string]any
	for _, file := range s.Files {
		inFiles = append(inFiles, file.CRDs...)
		for _, r := range slices.Concat(file.Rules, file.Drafts) {
			if r.Parent != nil && r.Parent.CRD != nil {
				inRules = append(inRules, r.Parent.CRD)
			}
		}
	}
	return append(inFiles, inRules...)
}

// Path is the file that the rule stands in.
func (r *Rule) Path() string { return r.Source.File().Name }
