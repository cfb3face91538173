package plan

import (
	"slices"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

// Memo carries work from one plan to the next, so that a change to one child does not cost a render
// of all. It never changes what a plan decides. The zero Memo is ready, for one plan at a time.
type Memo struct {
	rule       *rule.Rule
	results    map[string]*result
	renderings map[*rule.Entry]*rendering

	parent      *object.Object
	parentData  map[string]any
	now, before map[*object.Object]*facts
}

// facts is what was worked out about one version of an object.
type facts struct {
	object  *object.Object
	decoded map[string]any
	health  *child.Health
	stale   *bool
	// exactFor is the render of a copy against which the object was found to have no extra keys.
	exactFor string
	// claim and controlled are valid once judged is set.
	judged, controlled bool
	claim              *object.Claim
}

func (m *Memo) begin(r *rule.Rule) {
	if m.rule != r {
		*m = Memo{rule: r, results: map[string]*result{}, renderings: map[*rule.Entry]*rendering{}}
	}
	// What the last plan did not look at is dropped.
	m.before, m.now = m.now, make(map[*object.Object]*facts, len(m.now))
}

// Objects is how many children and inputs the last plan looked at.
func (m *Memo) Objects() int { return len(m.now) }

func (m *Memo) parentValue(parent *object.Object) map[string]any {
	if m.parent != parent {
		if m.parent != nil && m.parent.UID != parent.UID {
			m.before = nil // Whose an object is depends on the parent's UID.
		}
		m.parent, m.parentData = parent, m.rule.Parent.WithDefaults(parent.Value())
	}
	return m.parentData
}

func (m *Memo) of(o *object.Object) *facts {
	known := m.now[o]
	if known == nil {
		if known = m.before[o]; known == nil {
			known = &facts{object: o}
		}
		m.now[o] = known
	}
	return known
}

func (f *facts) value() map[string]any {
	if f.decoded == nil {
		f.decoded = f.object.Value()
		// kubectl keeps a copy of a Secret's data there, which even a metadataOnly input would show.
		if f.object.Kind == object.Secret.Kind {
			delete(object.Map(f.decoded, "metadata", "annotations"), object.LastApplied)
		}
	}
	return f.decoded
}

func (f *facts) defaultHealth() child.Health {
	if f.health == nil {
		f.health = new(child.DefaultHealth(f.object))
	}
	return *f.health
}

func (f *facts) isStale() bool {
	if f.stale == nil {
		f.stale = new(child.Stale(f.object))
	}
	return *f.stale
}

// ownership tells by which stamp an object is the claimant's, and whether the parent controls it.
func (f *facts) ownership(claimant child.Claimant) (claim *object.Claim, controlled bool) {
	if !f.judged {
		f.judged, f.claim, f.controlled = true, claimant.Claim(f.object), claimant.Controls(f.object)
	}
	return f.claim, f.controlled
}

// unlessSame returns the last plan's result for a variable if it is made of the same things as the
// new one. What has read the variable then stays valid.
func (m *Memo) unlessSame(name string, fresh *result) *result {
	last := m.results[name]
	if last != nil && (last.objects == nil) == (fresh.objects == nil) && slices.Equal(last.objects, fresh.objects) &&
		last.secret == fresh.secret && samePointee(last.hold, fresh.hold) && samePointee(last.answer, fresh.answer) {
		return last
	}
	return fresh
}

func samePointee[T comparable](a, b *T) bool { return a == b || a != nil && b != nil && *a == *b }
