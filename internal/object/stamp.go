package object

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"unique"

	"github.com/tidwall/gjson"
)

// What the operator writes on objects. docs/storage.md describes the format.
const (
	// Domain ends the prefix of each of our labels, annotations and finalizers.
	Domain = "dynamicctl.dev/"
	// Manager is the field manager of children, and begins the name of our other managers.
	Manager = "dynamicctl"

	RuleLabel       = Domain + "rule"
	ParentLabel     = Domain + "parent"
	ShardLabel      = Domain + "shard"
	StampAnnotation = Domain + "stamp"
	// PatchPrefix begins the label and the annotation on a patched object. Several rules and
	// parents may patch one object, so each needs keys of its own.
	PatchPrefix = "patch." + Domain
	// StatePrefix, with a rule's name, is the annotation for that rule's state on a parent.
	StatePrefix = "state." + Domain
	// OutcomeFinalizer keeps a Job that cleans itself up until its outcome is recorded.
	OutcomeFinalizer = Domain + "job.outcome"

	stampVersion = 1
)

// Stamp records who wrote a child and from what. It is all that teardown needs.
type Stamp struct {
	Rule string `json:"rule"`
	// Parent is the parent's key, and empty in a rule without one.
	Parent string `json:"parent,omitempty"`
	Entry  string `json:"id"`
	// Render is the hash of the rendered child.
	Render string `json:"render"`
	// Selection is the hash of all that decides whether the child is wanted.
	Selection string `json:"select"`
	// Depth is the length of the entry's longest chain of dependencies.
	Depth int `json:"depth,omitempty"`
	// Prune is the entry's prune policy, unless that is Delete.
	Prune   string `json:"prune,omitempty"`
	Outlive bool   `json:"outlive,omitempty"`
	// Owner stands in for an owner reference that cannot reach: it is the kind and group of the parent
	// that the object goes with.
	Owner string `json:"owner,omitempty"`
	// Trigger is the hash of the rollout trigger, and Wave numbers the rollout that last changed it.
	Trigger string `json:"trigger,omitempty"`
	Wave    int    `json:"wave,omitempty"`
	// Canary names the trial of a revision, if one created the child.
	Canary string `json:"canary,omitempty"`
	// Generated lists, with commas, the keys of a Secret whose values were made once and are kept.
	Generated string `json:"generated,omitempty"`
	// Sensitive says that the child holds values derived from a Secret.
	Sensitive bool `json:"sensitive,omitempty"`
	// Patch says that the object is somebody else's. The annotation's key stores it.
	Patch bool `json:"-"`
}

// Claim is a stamp as found on an object.
type Claim struct {
	Stamp
	// Intact is set once the object is known to hold all that the stamp's render set.
	Intact atomic.Bool
}

// Manager is the field manager that applies the stamped fields.
func (s Stamp) Manager() string {
	if s.Patch {
		return Manager + "-patch-" + s.patchID()
	}
	return Manager
}

// Annotation returns the key and the value that put the stamp on one object.
func (s Stamp) Annotation(on Ref) (key, value string) {
	text, _ := json.Marshal(struct { // Strings, numbers and booleans cannot fail.
		Version int `json:"v"`
		Stamp
		Seal string `json:"seal"`
	}{stampVersion, s, s.seal(on)})
	if s.Patch {
		return PatchPrefix + s.patchID(), string(text)
	}
	return StampAnnotation, string(text)
}

func (s Stamp) patchID() string {
	sum := sha256.Sum256([]byte(s.Rule + "\x00" + s.Parent))
	return hex.EncodeToString(sum[:8])
}

// seal binds a stamp to one object, so that metadata copied to another proves nothing. It holds no
// UID, so that a restored backup passes.
func (s Stamp) seal(on Ref) string {
	return Hash(s.Rule, s.Parent, on.Group, on.Kind, on.Namespace, on.Name)
}

// Claim returns the stamp that a rule put on the object for a parent, or nil.
func (o *Object) Claim(rule, parent string) *Claim {
	for _, claim := range o.Claims {
		if claim.Rule == rule && claim.Parent == parent {
			return claim
		}
	}
	return nil
}

// Bears tells whether the object has exactly this stamp.
func (o *Object) Bears(stamp Stamp) bool {
	return slices.ContainsFunc(o.Claims, func(claim *Claim) bool { return claim.Stamp == stamp })
}

func (o *Object) readClaims(annotations gjson.Result) {
	annotations.ForEach(func(key, value gjson.Result) bool {
		patch := strings.HasPrefix(key.Str, PatchPrefix)
		if patch || key.Str == StampAnnotation {
			claim := &Claim{Stamp: Stamp{Patch: patch}}
			if claim.read(value.Str) == claim.seal(o.Ref) {
				o.Claims = append(o.Claims, claim)
			}
		}
		return true
	})
}

// read fills the stamp and returns its seal. It runs for every watch event, which is why it avoids
// encoding/json.
func (s *Stamp) read(text string) (seal string) {
	gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
		// Copying lets the text go, and most values are the same on many objects.
		if key.Str == "render" || key.Str == "trigger" || key.Str == "parent" {
			value.Str = strings.Clone(value.Str)
		} else if key.Str != "seal" {
			value.Str = unique.Make(value.Str).Value()
		}
		switch key.Str {
		case "rule":
			s.Rule = value.Str
		case "parent":
			s.Parent = value.Str
		case "id":
			s.Entry = value.Str
		case "render":
			s.Render = value.Str
		case "select":
			s.Selection = value.Str
		case "depth":
			s.Depth = int(value.Int())
		case "prune":
			s.Prune = value.Str
		case "outlive":
			s.Outlive = value.Bool()
		case "owner":
			s.Owner = value.Str
		case "trigger":
			s.Trigger = value.Str
		case "wave":
			s.Wave = int(value.Int())
		case "canary":
			s.Canary = value.Str
		case "generated":
			s.Generated = value.Str
		case "sensitive":
			s.Sensitive = value.Bool()
		case "seal":
			seal = value.Str
		}
		return true
	})
	return seal
}
