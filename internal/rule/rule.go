// Package rule turns rule files into checked, compiled rules.
package rule

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

// APIVersion is the apiVersion of Rule and RuleTest documents.
const APIVersion = "dynamicctl.dev/v1alpha1"

// The tags on the types below drive both the loader (decode.go) and the JSON Schema for editors.

// Rule is a compiled rule. Nothing changes it after loading.
type Rule struct {
	Source document.Node

	Parent            *Parent           `key:"parent" doc:"The kind of object that the rule serves. Without it the rule runs once for the cluster."`
	Defs              string            `key:"defs" doc:"jq definitions for every expression."`
	Include           []string          `key:"include" doc:".jq files beside the rule, with more definitions."`
	Lets              map[string]*Let   `key:"let" doc:"Named templates, each a jq variable."`
	Inputs            map[string]*Input `key:"inputs" doc:"Things to read, each a jq variable."`
	Children          []*ChildEntry     `key:"children" doc:"Entries that each map a part of the parent to objects of one kind."`
	Copies            []*Copy           `key:"copies" doc:"Objects to copy."`
	Rollout           *Rollout          `key:"rollout" doc:"The order of upgrades."`
	Status            *expr.Template    `key:"status" doc:"The parent's status."`
	Metrics           []*Metric         `key:"metrics" doc:"Gauges for each parent."`
	Suspend           *expr.Expression  `key:"suspend" doc:"While this is true, nothing of the parent is written."`
	Finalizer         string            `key:"finalizer" doc:"A finalizer name. Deleting the parent then deletes its children in order."`
	PruneOnRuleChange bool              `key:"pruneOnRuleChange" doc:"Lets an edit of the rule delete children."`
	Canary            *Canary           `key:"canary" doc:"Rolls an edit of the rule out to a few parents at a time."`

	Name string
	// Revision is a hash of the rule and the files it includes, without layout or YAML comments.
	Revision string
	// Entries holds children and copies, each after all that it depends on.
	Entries []*Entry
	// ConditionTypes are the types of condition that the status template spells out.
	ConditionTypes []string
	// ReadsStatus is set if anything in the rule may read the parent's status.
	ReadsStatus bool

	entries  map[string]*Entry
	includes map[string]string
	library  *expr.Library
}

// Parent says which objects a rule serves.
type Parent struct {
	Source document.Node
	Typed
	Name       string          `key:"name" doc:"Serve only the parent of this name."`
	Namespaces []string        `key:"namespaces" doc:"Serve only parents in these namespaces."`
	Selector   labels.Selector `key:"selector" doc:"Serve only parents with these labels."`
	Schema     map[string]any  `key:"schema" doc:"The OpenAPI v3 schema of the parent's spec. The operator then installs the CRD."`
	Scope      string          `key:"scope" enum:"Namespaced,Cluster" doc:"The scope of that CRD."`
	Plural     string          `key:"plural" doc:"The plural name of that CRD."`
	Columns    []any           `key:"columns" doc:"The additionalPrinterColumns of that CRD."`

	// CRD is the definition to install, if the rule has a schema.
	CRD map[string]any

	schema *schema.Schema
}

// Typed is the apiVersion and kind of what a part of a rule reads or writes.
type Typed struct {
	APIVersion string `key:"apiVersion" doc:"The group and version, such as apps/v1."`
	Kind       string `key:"kind" doc:"The kind, such as Deployment."`
}

// Type converts the pair.
func (t Typed) Type() object.Type { return object.Type(t) }

// Let is a named template.
type Let struct {
	Template *expr.Template
	// ReadsStatus is set if the value may change when only the parent's status does.
	ReadsStatus bool
}

// Input is something that a rule reads: objects, or a document over HTTP.
type Input struct {
	Source document.Node
	Typed
	Name           *expr.Template   `key:"name" doc:"One name, or a list of names. Without it the input is a list."`
	Namespace      *expr.Template   `key:"namespace" doc:"Default: the parent's. \"*\" lists all namespaces."`
	Selector       *expr.Template   `key:"selector" doc:"A label selector for a list."`
	When           *expr.Expression `key:"when" doc:"If false, the variable is null."`
	Optional       bool             `key:"optional" doc:"A missing object or kind is null, not a reason to wait."`
	MetadataOnly   bool             `key:"metadataOnly" doc:"Read only the objects' metadata."`
	CrossNamespace bool             `key:"crossNamespace" doc:"Lets a namespaced parent choose another namespace."`
	HTTP           *HTTP            `key:"http" doc:"A JSON or YAML document to fetch with GET."`

	// Location stands for Namespace and Name in the source of a copy, as "namespace/name".
	Location *expr.Template
	// Pinned is set where the rule, not the parent, chooses what is read.
	Pinned      Pinned
	ReadsStatus bool
}

// Pinned says which parts of a target's identity the rule gives as literals.
type Pinned struct {
	Namespace, Name bool
	// Namespaces are those that a copy spells out, beside any that it computes.
	Namespaces []string
}

// HTTP is a request.
type HTTP struct {
	Source      document.Node
	URL         *expr.Template `key:"url,required" doc:"The address."`
	Hosts       []string       `key:"hosts" doc:"The hosts that the URL and its redirects may name. * spans dots."`
	Headers     *expr.Template `key:"headers" doc:"Request headers."`
	BasicAuth   *expr.Template `key:"basicAuth" doc:"{username, password}."`
	BearerToken *expr.Template `key:"bearerToken" doc:"A token for the Authorization header."`
	CABundle    *expr.Template `key:"caBundle" doc:"PEM certificates that replace the system's."`
	Insecure    *expr.Template `key:"insecure" doc:"Do not verify the server's certificate."`
	Timeout     *expr.Template `key:"timeout" doc:"The limit for one request. Default: 30s."`
	Every       *expr.Template `key:"every" doc:"Fetch again after this long."`
	GiveUpAfter *expr.Template `key:"giveUpAfter" doc:"Stop retrying after failures that last this long."`
}

// Prune policies.
const (
	Delete          = "Delete"
	DeleteWhenReady = "DeleteWhenReady"
	Mark            = "Mark"
	Retain          = "Retain"
)

// Kinds of ownership.
const (
	Own   = "Own"
	Adopt = "Adopt"
	Patch = "Patch"
)

// Entry maps a part of the parent to objects of one kind.
type Entry struct {
	Source document.Node
	ID     string `key:"id" doc:"The entry's name, and the variable that holds its live children."`
	Typed
	Template       *expr.Template     `key:"template" doc:"The object. Name and namespace default to the parent's."`
	When           *expr.Expression   `key:"when" doc:"If false, the child is not wanted and is removed."`
	WaitFor        *expr.Expression   `key:"waitFor" doc:"If false, the child is neither created nor changed for now."`
	After          []string           `key:"after" doc:"Entries that must be up to date and ready first."`
	Ready          *expr.Expression   `key:"ready" doc:"Replaces the default test of readiness. error(\"…\") means failed."`
	Prune          string             `key:"prune" enum:"Delete,DeleteWhenReady,Mark,Retain" doc:"What happens to a child that is no longer wanted."`
	Mark           *expr.Template     `key:"mark" doc:"What prune: Mark merges into such a child."`
	OutliveParent  bool               `key:"outliveParent" doc:"Keep the child when the parent is deleted."`
	Ownership      string             `key:"ownership" enum:"Own,Adopt,Patch" doc:"What to do about an object that exists already."`
	Ignore         []*expr.Expression `key:"ignore" as:"path" doc:"jq paths that are set at creation and then left to others."`
	Replace        bool               `key:"replace" doc:"Delete and create again when an immutable field must change."`
	Generate       []*Generator       `key:"generate" doc:"Values of a Secret that are made once and then kept."`
	CrossNamespace bool               `key:"crossNamespace" doc:"Lets a namespaced parent choose another namespace."`

	// From is nil in an entry with one child, and in a copy.
	From *expr.Expression
	// Copy is set if the entry comes from copies.
	Copy *Copy
	// Name and Namespace are the parts of Template that give the child's identity.
	Name, Namespace Identity
	Pinned          Pinned
	// Predecessors are the entries that After names.
	Predecessors []*Entry
	// Uses lists the entries whose variables the render reads, directly or not.
	Uses []*Entry
	// SelectedBy lists those of them that decide which children are wanted.
	SelectedBy []*Entry
	// Needs lists all entries that it uses or comes after, directly or not.
	Needs []*Entry
	// Selection is a hash of all that decides which children are wanted.
	Selection string
	// Order is the index in Rule.Entries, and Depth the length of the longest chain of Needs.
	Order, Depth int
	// Stage is the entry's rollout stage, or -1.
	Stage       int
	ReadsStatus bool
}

// Identity is a template and the path to a name within its value.
type Identity struct {
	Template *expr.Template
	Path     []string
}

// Many tells whether the entry's variable is a list.
func (e *Entry) Many() bool { return e.From != nil || e.Copy != nil }

// DependsOn tells whether the entry uses or comes after another, directly or not.
func (e *Entry) DependsOn(other *Entry) bool { return slices.Contains(e.Needs, other) }

// ChildEntry is an element of children.
type ChildEntry struct {
	Entry
	Items *expr.Expression `key:"from" doc:"One child for each output, which is $item."`
}

// Copy is an element of copies.
type Copy struct {
	Entry
	Origin       *expr.Template `key:"source,required" doc:"The object to copy, as namespace/name."`
	To           *expr.Template `key:"to" doc:"Targets, each a namespace or namespace/name."`
	ToNamespaces *expr.Template `key:"toNamespaces" doc:"A label selector for target namespaces."`
	Keys         *expr.Template `key:"keys" doc:"Copy only these keys of the data."`
	Optional     bool           `key:"optional" doc:"Do not report a missing source."`

	// SourceInput and NamespacesInput name the inputs that the copy was turned into.
	SourceInput, NamespacesInput string
}

// Generator describes a value to make.
type Generator struct {
	Source     document.Node
	Type       string         `key:"type,required" enum:"Password,CA" doc:"What to make."`
	Key        *expr.Template `key:"key" doc:"Password: the key in the Secret."`
	Length     *expr.Template `key:"length" doc:"Password: the number of letters and digits. Default: 32."`
	CertKey    *expr.Template `key:"certKey" doc:"CA: the key for the certificate. Default: tls.crt."`
	PrivateKey *expr.Template `key:"privateKey" doc:"CA: the key for the private key. Default: tls.key."`
	Subject    *expr.Template `key:"subject" doc:"CA: the subject, as in CN=…,O=…. Default: CN=<the Secret's name>."`
	Bits       *expr.Template `key:"bits" doc:"CA: the size of the RSA key. Default: 4096."`
	Validity   *expr.Template `key:"validity" doc:"CA: how long it is valid. Default: 87600h."`
}

// Rollout orders upgrades.
type Rollout struct {
	Source         document.Node
	Stages         [][]string       `key:"stages,required" doc:"Entry ids, or lists of them, in order."`
	Trigger        *expr.Expression `key:"trigger" doc:"The part of $child whose change is staged. Default: all of it."`
	MaxUnavailable Share            `key:"maxUnavailable" doc:"How many children of a stage may be updating at once. Default: all."`
	Timeout        time.Duration    `key:"timeout" doc:"How long one stage may take before the parent is Stalled."`
}

// Metric is a gauge.
type Metric struct {
	Source document.Node
	Name   string                    `key:"name,required" doc:"The Prometheus name."`
	Help   string                    `key:"help" doc:"What it measures."`
	Labels map[string]*expr.Template `key:"labels" doc:"Label values."`
	Value  *expr.Template            `key:"value,required" doc:"A number or a boolean. Null leaves the gauge out."`
}

// Canary says how an edit of the rule spreads.
type Canary struct {
	Source  document.Node
	Batch   Share         `key:"batch,required" doc:"How many parents get the edit at a time."`
	Timeout time.Duration `key:"timeout,required" doc:"How long a batch may take to be ready again."`
}

// Share is a number or a percentage. The zero Share is everything.
type Share struct{ Count, Percent int }

// Of applies the share to a total. It rounds down, but never to nothing.
func (s Share) Of(total int) int {
	switch {
	case s.Count > 0:
		return s.Count
	case s.Percent > 0:
		return max(1, total*s.Percent/100)
	}
	return total
}

// Entry returns the entry with an id, or nil.
func (r *Rule) Entry(id string) *Entry { return r.entries[id] }

// WritesStatus tells whether the rule writes its parents' status.
func (r *Rule) WritesStatus() bool {
	return r.Parent != nil && (r.Status != nil || r.Parent.Schema != nil)
}

// FinalizerName is the finalizer that the rule puts on a parent that needs one.
func (r *Rule) FinalizerName() string {
	if r.Finalizer != "" {
		return r.Finalizer
	}
	return object.Domain + r.Name
}

// Serves tells whether an object is one of the rule's parents.
func (r *Rule) Serves(o *object.Object) bool {
	p := r.Parent
	return p != nil && o.GroupKind() == p.Type().GroupKind() && (p.Name == "" || p.Name == o.Name) &&
		(p.Namespaces == nil || slices.Contains(p.Namespaces, o.Namespace)) &&
		(p.Selector == nil || p.Selector.Matches(labels.Set(o.Labels())))
}
