package rule

import (
	"maps"
	"net/url"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

// header is what Rule and RuleTest documents share.
type header struct {
	Typed
	Metadata *struct {
		Name        string         `key:"name,required" doc:"A DNS label, unique among the rules."`
		Labels      map[string]any `key:"labels" doc:"Not used."`
		Annotations map[string]any `key:"annotations" doc:"Not used."`
	} `key:"metadata,required" doc:"The name."`
}

type ruleDocument struct {
	header
	Spec *Rule `key:"spec,required" doc:"The rule."`
}

// compiler checks one decoded rule, and works out what the planner needs to know about it.
type compiler struct {
	decoder
	*Rule
}

// compile builds a rule from its document. It returns the rule even when there are problems, as far
// as it could be built, so that check can go on with it.
func compile(node document.Node, readInclude func(name string) (*document.File, error)) (*Rule, []*document.Error) {
	var c compiler
	includes := c.define(node.Get("spec"), readInclude)
	var decoded ruleDocument
	c.decodeStruct(node, "a Rule", reflect.ValueOf(&decoded).Elem())
	if decoded.Spec == nil || decoded.Metadata == nil {
		return nil, c.problems
	}
	c.Rule = decoded.Spec
	c.Name, c.Source, c.includes, c.Rule.library = decoded.Metadata.Name, node, includes, &c.decoder.library
	revision := []string{string(object.Encode(node.Get("spec").Value()))}
	for _, name := range c.Include {
		revision = append(revision, includes[name])
	}
	c.Revision = object.Hash(revision...)

	if c.Name != "" && len(validation.IsDNS1123Label(c.Name)) > 0 {
		c.errorf(node.Get("metadata", "name"), "a rule's name has at most 63 lower-case letters, digits and dashes")
	}
	c.checkParent()
	for _, name := range slices.Sorted(maps.Keys(c.Inputs)) {
		c.checkInput(c.Inputs[name])
	}
	c.collectEntries()
	c.checkMetrics()
	c.link()
	if conditions, _ := c.Status.Field("conditions"); conditions != nil {
		c.ConditionTypes = c.conditionTypes(conditions)
	}
	if len(c.problems) == 0 && len(c.Entries) == 0 && c.Status == nil && c.Metrics == nil && (c.Parent == nil || c.Parent.CRD == nil) {
		c.errorf(node.Get("spec"), "the rule does nothing: it needs children, copies, status or metrics")
	}
	return c.Rule, c.problems
}

// define loads the rule's jq definitions, which must be known before any expression is compiled.
func (c *compiler) define(spec document.Node, readInclude func(string) (*document.File, error)) map[string]string {
	includes := map[string]string{}
	for _, node := range append(spec.Get("include").Items(), spec.Get("include")) {
		name, ok := node.Text()
		if !ok {
			continue
		}
		if !filepath.IsLocal(name) || filepath.Ext(name) != ".jq" {
			c.errorf(node, "include takes .jq files in the rule's directory or below it")
			continue
		}
		file, err := readInclude(name)
		if err != nil {
			c.errorf(node, "cannot include %s: %v", name, err)
			continue
		}
		includes[name] = file.Text
		c.report(c.decoder.library.Define(file.Text, file.Start()))
	}
	if defs, ok := spec.Get("defs").Text(); ok {
		c.report(c.decoder.library.Define(defs, spec.Get("defs").Place()))
	}
	return includes
}

func (c *compiler) checkParent() {
	spec := c.Source.Get("spec")
	if c.Parent == nil {
		for _, key := range []string{"status", "finalizer", "rollout", "canary"} {
			if !spec.Get(key).IsNull() && spec.Get("parent").IsNull() {
				c.errorf(spec.Get(key), "%s needs a parent", key)
			}
		}
		return
	}
	c.checkType(c.Parent.Source, c.Parent.Typed)
	if c.Parent.Namespaces != nil && len(c.Parent.Namespaces) == 0 {
		c.errorf(c.Parent.Source.Get("namespaces"), "namespaces is empty; leave it out to serve all namespaces")
	}
	if c.Parent.Scope == "Cluster" || !schema.Guess(c.Parent.Type()).Namespaced {
		c.refuse(c.Parent.Source, "cannot narrow a cluster-scoped kind; use name or selector", "namespaces")
	}
	if c.Finalizer != "" && (len(content.IsLabelKey(c.Finalizer)) > 0 || !strings.Contains(c.Finalizer, "/")) {
		c.errorf(spec.Get("finalizer"), "a finalizer is a name such as example.com/cleanup")
	}
	if status := spec.Get("status"); c.Status != nil && !status.IsMap() && len(c.Status.Expressions()) == 0 {
		c.errorf(status, "status must be a map")
	}
	c.buildCRD()
}

var (
	apiVersionForm = regexp.MustCompile(`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/[a-z][-a-z0-9]*|v1)$`)
	kindForm       = regexp.MustCompile(`^[A-Z][-A-Za-z0-9]*$`)
)

func (c *compiler) checkType(node document.Node, t Typed) {
	switch {
	case node.Get("apiVersion").IsNull() && t.APIVersion == "":
		c.errorf(node, "the field apiVersion is missing")
	case !apiVersionForm.MatchString(t.APIVersion):
		c.errorf(node.Get("apiVersion"), "an apiVersion is v1, or a group and a version such as apps/v1")
	}
	switch {
	case node.Get("kind").IsNull():
		c.errorf(node, "the field kind is missing")
	case !kindForm.MatchString(t.Kind):
		c.errorf(node.Get("kind"), "a kind is one capitalised word such as ConfigMap")
	}
}

// refuse reports each of the keys that is set on a node.
func (c *compiler) refuse(node document.Node, because string, keys ...string) {
	for _, key := range keys {
		if value := node.Get(key); !value.IsNull() {
			c.errorf(value, "%s %s", key, because)
		}
	}
}

func (c *compiler) checkInput(input *Input) {
	if input.HTTP != nil {
		c.refuse(input.Source, "does not go with http",
			"apiVersion", "kind", "name", "namespace", "selector", "optional", "metadataOnly", "crossNamespace")
		c.checkHTTP(input.HTTP)
		return
	}
	c.checkType(input.Source, input.Typed)
	// A null that meant "no restriction" would list every object of the kind.
	for _, field := range input.Source.Fields() {
		if field.Value.IsNull() && slices.Contains([]string{"name", "namespace", "selector"}, field.Name) {
			c.errorf(field.Key, "%s is empty; give a value or leave the field out", field.Name)
		}
	}
	if input.Name != nil {
		c.refuse(input.Source, "does not go with name", "selector")
	}
	input.Pinned = Pinned{
		Namespace: isLiteral(input.Namespace.Require()),
		Name:      !hasJQ(input.Name.Require()) && !hasJQ(input.Selector.Require()),
	}
	if selector, constant := input.Selector.Constant(); constant && selector != nil {
		if _, err := expr.Selector(selector); err != nil {
			c.errorf(input.Source.Get("selector"), "%v", err)
		}
	}
}

func hasJQ(t *expr.Template) bool {
	_, constant := t.Constant()
	return !constant
}

func isLiteral(t *expr.Template) bool { return t != nil && !hasJQ(t) }

func (c *compiler) checkHTTP(request *HTTP) {
	if request.URL.Require() == nil || len(request.Hosts) > 0 {
		return
	}
	// A host that the rule spells out to its end is allowed without being listed.
	address, err := url.Parse(request.URL.Prefix())
	if err != nil || address.Host == "" || hasJQ(request.URL) && address.Path == "" {
		c.errorf(request.Source.Get("url"), "a URL whose host is not written in the rule needs hosts, the list of those it may name")
		return
	}
	request.Hosts = []string{address.Host}
}

var prometheusName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

func (c *compiler) checkMetrics() {
	seen := map[string]bool{}
	for _, metric := range c.Metrics {
		prefix, _, _ := strings.Cut(metric.Name, "_")
		switch {
		case metric.Name == "":
		case !prometheusName.MatchString(metric.Name) || slices.Contains([]string{"dynamicctl", "go", "process"}, prefix):
			c.errorf(metric.Source.Get("name"), "a metric's name has letters, digits and _, and does not begin with dynamicctl_, go_ or process_")
		case seen[metric.Name]:
			c.errorf(metric.Source.Get("name"), "the metric %s is defined twice", metric.Name)
		}
		seen[metric.Name] = true
		for _, label := range metric.Source.Get("labels").Fields() {
			if !prometheusName.MatchString(label.Name) || strings.HasPrefix(label.Name, "__") {
				c.errorf(label.Key, "a metric's label has letters, digits and _")
			}
		}
	}
}

// conditionTypes finds the types that a template spells out, itself or in the lets it uses.
func (c *compiler) conditionTypes(conditions *expr.Template) []string {
	types := conditions.Types()
	for name := range conditions.Variables() {
		if let := c.Lets[name]; let != nil {
			types = append(types, let.Template.Types()...)
		}
	}
	return types
}
