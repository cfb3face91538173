package rule

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

// Snapshot is a rule as text, which outlives its files.
type Snapshot struct {
	Document string            `json:"document"`
	Includes map[string]string `json:"includes,omitempty"`
}

// Snapshot writes the rule out.
func (r *Rule) Snapshot() Snapshot {
	return Snapshot{string(document.AppendYAML(nil, r.Source.Value())), r.includes}
}

// Restore compiles the rule again.
func (s Snapshot) Restore() (*Rule, error) {
	file := Parse(document.New("previous revision", s.Document), func(name string) (*document.File, error) {
		if text, ok := s.Includes[name]; ok {
			return document.New(name, text), nil
		}
		return nil, fs.ErrNotExist
	})
	switch {
	case len(file.Problems) > 0:
		return nil, file.Problems[0]
	case len(file.Rules) != 1:
		return nil, errors.New("the snapshot holds no rule")
	}
	return file.Rules[0], nil
}

// Text is all that the rule's author wrote: its file, and those it includes.
func (r *Rule) Text() string {
	if r.Source.IsNull() {
		return ""
	}
	return strings.Join(append(slices.Collect(maps.Values(r.includes)), r.Source.File().Text, ""), "\n")
}

// Compile compiles an expression that may use the rule's definitions and variables.
func (r *Rule) Compile(source string) (*expr.Expression, *document.Error) {
	return r.library.Compile(source, document.New("expression", source).Start())
}

// Bare is a rule that only has a parent, for trying expressions on an object that no rule serves.
func Bare(parent object.Type) *Rule {
	return &Rule{Name: "none", Parent: &Parent{Typed: Typed(parent)}, library: &expr.Library{}}
}
