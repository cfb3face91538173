package child

import (
	"fmt"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// Claimant is a rule at work for one parent.
type Claimant struct {
	Rule string
	// Parent is nil in a rule without one.
	Parent *object.Object
	// IsLoaded tells whether another rule is in force. The stamp of one that is gone, or was renamed,
	// stands in nobody's way.
	IsLoaded func(rule string) bool
}

// ParentKey is how stamps name the parent.
func (c Claimant) ParentKey() string {
	if c.Parent == nil {
		return ""
	}
	return c.Parent.Key()
}

// Claim returns the stamp by which an object is this claimant's, or nil. An object that another
// controller has taken over since is no longer ours, whatever its stamp says.
func (c Claimant) Claim(live *object.Object) *object.Claim {
	claim := live.Claim(c.Rule, c.ParentKey())
	if claim != nil && !claim.Patch && c.otherController(live) != "" {
		return nil
	}
	return claim
}

// Controls tells whether the object's controller reference is this very parent.
func (c Claimant) Controls(live *object.Object) bool {
	owner, controlled := live.Controller()
	return controlled && c.Parent != nil && owner.UID == c.Parent.UID && owner.Name == c.Parent.Name
}

// Rival names who else controls an object that is not ours, or gives "".
func (c Claimant) Rival(live *object.Object) string {
	if c.Parent != nil && live.Ref == c.Parent.Ref {
		return "the user, since it is the parent itself"
	}
	for _, claim := range live.Claims {
		isOurs := claim.Rule == c.Rule && claim.Parent == c.ParentKey()
		if claim.Patch || isOurs || claim.Rule != c.Rule && (c.IsLoaded == nil || !c.IsLoaded(claim.Rule)) {
			continue
		}
		if claim.Parent == "" {
			return "the rule " + claim.Rule
		}
		return fmt.Sprintf("the rule %s for %s", claim.Rule, claim.Parent)
	}
	return c.otherController(live)
}

func (c Claimant) otherController(live *object.Object) string {
	owner, controlled := live.Controller()
	// The UID is not compared, since a restored parent has a new one.
	if !controlled || c.Parent != nil && owner.Name == c.Parent.Name && owner.GroupKind() == c.Parent.GroupKind() {
		return ""
	}
	// A template may itself give a child to another controller.
	if live.Claim(c.Rule, c.ParentKey()) != nil &&
		object.Get(live.Fields(object.Manager, false), "f:metadata", "f:ownerReferences", `k:{"uid":"`+owner.UID+`"}`) != nil {
		return ""
	}
	return owner.Kind + "/" + owner.Name
}

// CanOwn tells whether an owner reference to the parent works on an object.
func (c Claimant) CanOwn(ref object.Ref) bool {
	return c.Parent != nil && (c.Parent.Namespace == "" || c.Parent.Namespace == ref.Namespace)
}

// OwnerReference makes the parent a child's controller.
func (c Claimant) OwnerReference() map[string]any {
	return map[string]any{
		"apiVersion": c.Parent.APIVersion, "kind": c.Parent.Kind, "name": c.Parent.Name, "uid": c.Parent.UID,
		"controller": true, "blockOwnerDeletion": true,
	}
}
