package object

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unique"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Object is one version of a Kubernetes object. It keeps the JSON text and decodes on demand,
// since decoded trees take about eight times the memory. It is safe to share.
type Object struct {
	Ref
	APIVersion      string
	UID             string
	ResourceVersion string
	Generation      int
	Deleting        bool
	// Orphaning is set if this version, or an earlier one, was seen being deleted with --cascade=orphan.
	// The garbage collector takes the finalizer that says so off within moments.
	Orphaning atomic.Bool
	// Claims are the stamps on the object whose seals hold.
	Claims []*Claim
	// SentStatus is the hash of a status that we sent and that the server turned into this object's.
	// It ends the loop that a status would cause which the server stores differently.
	SentStatus atomic.Pointer[string]

	json string // without managedFields
	// These are parts of json that most plans look at.
	metadata, status, controller string
	managed                      []fieldSet
	content                      uint64 // a digest of all but metadata and status
}

// LastApplied is the annotation in which kubectl apply keeps a copy of the object.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// fieldSet is a managedFields entry of one of our own field managers.
type fieldSet struct {
	manager string
	status  bool
	// applied is when the manager last changed a field, in Unix seconds. At this width it fits in the padding.
	applied uint32
	fields  string
}

var contentSeed = maphash.MakeSeed()

// Parse reads an object from valid JSON, and keeps no reference to the text. The type is given
// because the items of a list, and answers that hold only metadata, do not state theirs.
func Parse(t Type, json string) *Object {
	o := &Object{APIVersion: t.APIVersion, Ref: t.Ref("", "")}
	var metadata gjson.Result
	var status string
	var content maphash.Hash
	content.SetSeed(contentSeed)
	parts := append(make([]string, 0, 64), `{"apiVersion":`, string(Encode(t.APIVersion)), `,"kind":`, string(Encode(t.Kind)))
	gjson.Parse(json).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "apiVersion", "kind":
		case "metadata":
			metadata = value
		case "status":
			status = value.Raw
		default:
			_, _ = content.WriteString(value.Raw) // It has no failing case.
			parts = append(parts, ",", key.Raw, ":", value.Raw)
		}
		return true
	})
	o.content = content.Sum64()

	if status != "" {
		parts = append(parts, `,"status":`, status)
	}
	const opening = `,"metadata":`
	parts = append(parts, opening+"{")
	separator, length := "", len("{}")
	metadata.ForEach(func(key, value gjson.Result) bool {
		if key.Str == "managedFields" {
			o.readManagedFields(value)
			return true
		}
		parts = append(parts, separator, key.Raw, ":", value.Raw)
		length += len(separator) + len(key.Raw) + len(":") + len(value.Raw)
		separator = ","
		return true
	})
	o.json = strings.Join(append(parts, "}}"), "")
	start := len(o.json) - len("}") - length
	o.metadata, o.status = o.json[start:start+length], o.json[start-len(opening)-len(status):start-len(opening)]
	o.readMetadata()
	return o
}

// FromValue makes an object of a manifest.
func FromValue(manifest map[string]any) *Object {
	return Parse(Type{Text(manifest, "apiVersion"), Text(manifest, "kind")}, string(Encode(manifest)))
}

func (o *Object) readMetadata() {
	var annotations gjson.Result
	gjson.Parse(o.metadata).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "name":
			o.Name = value.Str
		case "namespace":
			o.Namespace = value.Str
		case "uid":
			o.UID = value.Str
		case "resourceVersion":
			o.ResourceVersion = value.Str
		case "generation":
			o.Generation = int(value.Int())
		case "deletionTimestamp":
			o.Deleting = value.Str != ""
		case "annotations":
			annotations = value
		case "ownerReferences":
			value.ForEach(func(_, owner gjson.Result) bool {
				if owner.Get("controller").Bool() {
					o.controller = owner.Raw
				}
				return true
			})
		}
		return true
	})
	o.readClaims(annotations)
	o.Orphaning.Store(o.Deleting && slices.Contains(o.Finalizers(), metav1.FinalizerOrphanDependents))
}

func (o *Object) readManagedFields(entries gjson.Result) {
	entries.ForEach(func(_, entry gjson.Result) bool {
		manager := entry.Get("manager").Str
		if strings.HasPrefix(manager, Manager) && entry.Get("operation").Str == "Apply" {
			o.managed = append(o.managed, fieldSet{
				manager: unique.Make(manager).Value(),
				status:  entry.Get("subresource").Str == "status",
				applied: uint32(entry.Get("time").Time().Unix()),
				fields:  strings.Clone(entry.Get("fieldsV1").Raw),
			})
		}
		return true
	})
}

// Type is the type that the object was read as.
func (o *Object) Type() Type { return Type{o.APIVersion, o.Kind} }

// Value decodes the whole object.
func (o *Object) Value() map[string]any { return Map(Decode(o.json)) }

// Field decodes one part of the object, named by a dotted path such as "status.phase".
func (o *Object) Field(path string) any {
	if path == "status" {
		return Decode(o.status)
	} else if within, ok := strings.CutPrefix(path, "status."); ok {
		return decode(gjson.Get(o.status, within))
	}
	return decode(gjson.Get(o.json, path))
}

// Outline decodes the object without its pod template and nearly all of its metadata, which are
// most of a workload and say nothing about its health.
func (o *Object) Outline() map[string]any {
	spec := map[string]any{}
	gjson.Get(o.json, "spec").ForEach(func(key, value gjson.Result) bool {
		if key.Str != "template" {
			spec[key.Str] = decode(value)
		}
		return true
	})
	outline := o.Type().New(o.Namespace, o.Name)
	Map(outline, "metadata")["generation"], outline["spec"] = o.Generation, spec
	if o.status != "" {
		outline["status"] = Decode(o.status)
	}
	return outline
}

// Label returns a label's value, or "".
func (o *Object) Label(key string) string {
	return gjson.Get(o.metadata, "labels."+gjson.Escape(key)).Str
}

// Annotation returns an annotation's value, or "".
func (o *Object) Annotation(key string) string {
	return gjson.Get(o.metadata, "annotations."+gjson.Escape(key)).Str
}

// Labels returns all labels.
func (o *Object) Labels() map[string]string {
	labels := map[string]string{}
	for key, value := range gjson.Get(o.metadata, "labels").Map() {
		labels[key] = value.String()
	}
	return labels
}

// Finalizers returns the object's finalizers.
func (o *Object) Finalizers() []string {
	var names []string
	for _, name := range gjson.Get(o.metadata, "finalizers").Array() {
		names = append(names, name.Str)
	}
	return names
}

// Owner is a controller reference.
type Owner struct {
	Type
	Name, UID string
}

// Controller returns the object's controller reference, if it has one.
func (o *Object) Controller() (Owner, bool) {
	owner := Decode(o.controller)
	return Owner{Type{Text(owner, "apiVersion"), Text(owner, "kind")}, Text(owner, "name"), Text(owner, "uid")}, owner != nil
}

// Fields returns the FieldsV1 that one of our managers applied, to the object or to its status
// subresource, or nil.
func (o *Object) Fields(manager string, status bool) map[string]any {
	return Map(Decode(o.fieldSet(manager, status).fields))
}

// ManagedBy tells whether one of our managers still owns a field of the object or of its status.
func (o *Object) ManagedBy(manager string, status bool) bool {
	return o.fieldSet(manager, status).fields != ""
}

// AppliedBy tells whether one of our managers has written to this very object. One that was restored
// from a backup has no managed fields, or has ones that are older than itself.
func (o *Object) AppliedBy(manager string) bool {
	// The server notes the time of a creating apply before admission, and that of the creation after it.
	// Too little allowance leaves a child behind, and too much deletes a restored one.
	const admission = 5 * time.Second
	created := gjson.Get(o.metadata, "creationTimestamp").Time()
	return o.ManagedBy(manager, false) && created.Sub(time.Unix(int64(o.fieldSet(manager, false).applied), 0)) <= admission
}

func (o *Object) fieldSet(manager string, status bool) fieldSet {
	for _, set := range o.managed {
		if set.manager == manager && set.status == status {
			return set
		}
	}
	return fieldSet{}
}

// SameContent tells whether two versions differ in nothing but status and resourceVersion.
func (o *Object) SameContent(other *Object) bool {
	withoutVersion := func(o *Object) (string, string) {
		before, after, _ := strings.Cut(o.metadata, `"resourceVersion":"`+o.ResourceVersion+`"`)
		return before, after
	}
	before, after := withoutVersion(o)
	otherBefore, otherAfter := withoutVersion(other)
	return o.content == other.content && before == otherBefore && after == otherAfter
}

// Inherit carries over what is known about another version of the object, as far as it still holds.
func (o *Object) Inherit(other *Object) {
	if o.UID != other.UID {
		return
	}
	if other.Orphaning.Load() {
		o.Orphaning.Store(true)
	}
	for _, known := range other.Claims {
		claim, manager := o.Claim(known.Rule, known.Parent), known.Manager()
		if known.Intact.Load() && claim != nil && claim.Stamp == known.Stamp &&
			o.content == other.content && o.fieldSet(manager, false).fields == other.fieldSet(manager, false).fields {
			claim.Intact.Store(true)
		}
	}
	sent := other.SentStatus.Load()
	if sent != nil && o.status == other.status {
		o.SentStatus.Store(sent)
	}
}

// AsDeleting returns the object as it is once it has been deleted but is not yet gone.
func (o *Object) AsDeleting() *Object {
	return &Object{
		Ref: o.Ref, APIVersion: o.APIVersion, UID: o.UID, ResourceVersion: o.ResourceVersion, Generation: o.Generation,
		Deleting: true, Claims: o.Claims, json: o.json, metadata: o.metadata, status: o.status, controller: o.controller,
		managed: o.managed, content: o.content,
	}
}
