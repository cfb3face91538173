package rule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

// retainedKinds take data with them when they are deleted.
var retainedKinds = []schema.GroupKind{
	{Kind: "PersistentVolumeClaim"}, {Kind: "PersistentVolume"}, object.Namespace.GroupKind(), object.CRD.GroupKind(),
}

// collectEntries gathers children and copies, in file order.
func (c *compiler) collectEntries() {
	for _, child := range c.Children {
		child.From = child.Items
		if child.Source.Get("id").IsNull() {
			c.errorf(child.Source, "the field id is missing")
		}
		if child.Source.Get("template").IsNull() && child.Generate == nil && child.Ownership == Patch {
			c.errorf(child.Source, "ownership: Patch needs a template")
		}
		c.checkEntry(&child.Entry)
		child.Pinned = Pinned{Namespace: child.Namespace.isLiteral(), Name: child.Name.isLiteral()}
	}
	for _, copied := range c.Copies {
		c.expandCopy(copied)
		c.checkEntry(&copied.Entry)
		if copied.Source.Get("replace").IsNull() {
			copied.Replace = copied.Prune != Retain && copied.Ownership != Patch
		}
	}
}

func (c *compiler) checkEntry(e *Entry) {
	c.Entries = append(c.Entries, e)
	c.checkType(e.Source, e.Typed)
	e.Stage = -1
	e.Ownership = cmp.Or(e.Ownership, Own)
	if e.Prune == "" {
		e.Prune = Delete
		if e.Generate != nil || e.Ownership != Patch && slices.Contains(retainedKinds, e.Type().GroupKind()) {
			e.Prune = Retain
		}
	}
	e.OutliveParent = e.OutliveParent || e.Prune == Retain

	if e.Replace && (e.Prune == Retain || e.Ownership == Patch || e.Generate != nil) {
		c.refuse(e.Source, "does not go with prune: Retain (the default of some kinds), ownership: Patch or generate", "replace")
	}
	if e.Prune != Mark {
		c.refuse(e.Source, "needs prune: Mark", "mark")
	} else if e.Mark == nil {
		c.errorf(e.Source.Get("prune"), "prune: Mark needs the field mark")
	}
	if e.Type() != object.Secret || e.Ownership == Patch {
		c.refuse(e.Source, "needs a Secret that the rule owns", "generate")
	}
	for _, generator := range e.Generate {
		c.checkGenerator(generator)
	}
	c.checkTemplate(e)
}

func (c *compiler) checkGenerator(g *Generator) {
	if g.Type == "CA" {
		c.refuse(g.Source, "is for a Password", "key", "length")
		return
	}
	c.refuse(g.Source, "is for a CA", "certKey", "privateKey", "subject", "bits", "validity")
	if g.Key.Require() == nil {
		c.errorf(g.Source, "a Password needs the field key")
	}
}

func (c *compiler) checkTemplate(e *Entry) {
	template := e.Source.Get("template")
	if e.Template != nil && !template.IsMap() && !hasJQ(e.Template) {
		c.errorf(template, "template must be a map")
	}
	for key, own := range map[string]string{"apiVersion": e.APIVersion, "kind": e.Kind} {
		if given := template.Get(key); !given.IsNull() && given.Value() != own {
			c.errorf(given, "the template's %s differs from the entry's", key)
		}
	}
	c.refuse(template.Get("metadata"), "cannot be used: a child is known by its name", "generateName")
	e.Name, e.Namespace = identity(e.Template, "name"), identity(e.Template, "namespace")
	if e.Copy != nil {
		c.refuse(template.Get("metadata"), "of a copy comes from to", "name", "namespace")
	}
}

func identity(template *expr.Template, key string) Identity {
	found, rest := template.Field("metadata", key)
	if len(rest) == 0 {
		found.Require()
	}
	return Identity{found, rest}
}

func (i Identity) isLiteral() bool { return isLiteral(i.Template) }

// expandCopy turns a copy into an entry and the inputs that it reads.
func (c *compiler) expandCopy(copied *Copy) {
	copied.Copy = copied
	copied.APIVersion = cmp.Or(copied.APIVersion, "v1")
	if copied.ID == "" {
		copied.ID = c.freeID(copied)
	}
	if copied.To == nil && copied.ToNamespaces == nil {
		c.errorf(copied.Source, "a copy needs to or toNamespaces")
	}
	copied.Keys.Require() // A null must not mean all keys.
	c.refuse(copied.Source, "does not go with a copy", "generate")
	if c.Inputs == nil {
		c.Inputs = map[string]*Input{}
	}
	// The dots keep these names apart from every name that a rule can give.
	copied.SourceInput = copied.ID + ".source"
	c.Inputs[copied.SourceInput] = &Input{
		Source: copied.Source, Typed: copied.Typed, Location: copied.Origin.Require(), Optional: true,
		CrossNamespace: copied.CrossNamespace, Pinned: Pinned{Namespace: pinsNamespace(copied.Origin)},
	}
	if copied.ToNamespaces != nil {
		copied.NamespacesInput = copied.ID + ".namespaces"
		c.Inputs[copied.NamespacesInput] = &Input{
			Source: copied.Source, Typed: Typed(object.Namespace), Selector: copied.ToNamespaces.Require(), MetadataOnly: true,
			CrossNamespace: copied.CrossNamespace, Pinned: Pinned{Name: !hasJQ(copied.ToNamespaces)},
		}
	}
	copied.Pinned.Namespace = true
	for _, target := range copied.To.Require().Elements() {
		if pinsNamespace(target) {
			namespace, _, _ := strings.Cut(target.Prefix(), "/")
			copied.Pinned.Namespaces = append(copied.Pinned.Namespaces, namespace)
		} else {
			copied.Pinned.Namespace = false
		}
	}
}

// pinsNamespace tells whether a "namespace/name" template spells out its namespace.
func pinsNamespace(t *expr.Template) bool { return !hasJQ(t) || strings.Contains(t.Prefix(), "/") }

// freeID names a copy after its source, not its position, so that reordering rewrites nothing.
func (c *compiler) freeID(copied *Copy) string {
	_, name := object.SplitKey(copied.Origin.Prefix())
	if hasJQ(copied.Origin) {
		name = strings.ToLower(copied.Kind)
	}
	base := "copy-" + object.DNSLabel(name)
	id := base
	for n := 2; slices.ContainsFunc(c.Entries, func(e *Entry) bool { return e.ID == id }); n++ {
		id = fmt.Sprintf("%s-%d", base, n)
	}
	return id
}
