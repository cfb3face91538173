package cluster

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// Set is the objects that match a query, kept up to date by a watch and by the answers to our own
// writes, so that a plan never sees the state from before one of them.
type Set struct {
	Query
	cache *Cache
	stop  context.CancelFunc
	// settled is closed once the first list has succeeded or failed.
	settled chan struct{}
	settle  func()
	labels  labels.Selector
	// subscriptions is replaced as a whole, under the cache's lock.
	subscriptions atomic.Pointer[[]*Subscription]

	mu      sync.RWMutex
	objects map[string]*object.Object
	// stamped indexes the objects by their stamps.
	stamped map[claimant][]*object.Object
	// buried has the UIDs of objects that are known to be gone, until the watch has caught up.
	buried  map[string]bool
	sorted  []*object.Object
	version string
	err     error
}

type claimant struct{ rule, parent string }

// Wait returns once the first list has succeeded or failed.
func (s *Set) Wait() { <-s.settled }

// Get returns the object with a key, or nil. An error means that the set's content is unknown.
func (s *Set) Get(key string) (*object.Object, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.objects[key], s.err
}

// List returns all objects, sorted. The caller must not change the slice.
func (s *Set) List() ([]*object.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sorted == nil {
		s.sorted = slices.AppendSeq(make([]*object.Object, 0, len(s.objects)), maps.Values(s.objects))
		slices.SortFunc(s.sorted, func(a, b *object.Object) int { return a.Compare(b.Ref) })
	}
	return s.sorted, s.err
}

// AppendStamped appends the objects that a rule has stamped for a parent.
func (s *Set) AppendStamped(objects []*object.Object, rule, parent string) ([]*object.Object, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return append(objects, s.stamped[claimant{rule, parent}]...), s.err
}

// StampedParents lists the parents that a rule's stamps name.
func (s *Set) StampedParents(rule string) (parents []string) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for key := range s.stamped {
		if key.rule == rule {
			parents = append(parents, key.parent)
		}
	}
	return parents
}

// Matches tells whether an object of the set's type belongs in it.
func (s *Set) Matches(o *object.Object) bool {
	return (s.Namespace == "" || o.Namespace == "" || s.Namespace == o.Namespace) &&
		(s.Fields == "" || s.Fields == fields.OneTermEqualSelector("metadata.name", o.Name).String()) &&
		s.labels != nil && s.labels.Matches(labels.Set(o.Labels()))
}

// Put adds an object that was just written or read, unless the set already knows better.
func (s *Set) Put(o *object.Object) {
	s.change(o.Key(), o, func(known *object.Object) bool {
		if known != nil && !newer(o.ResourceVersion, known.ResourceVersion) {
			known.Inherit(o)
			return false
		}
		return newer(o.ResourceVersion, s.version) && !s.buried[o.UID]
	})
}

// Bury removes an object that is known to be gone. A watch that is behind may still bring older
// versions of it, and a parent that came back that way would get children which nothing removes.
func (s *Set) Bury(o *object.Object) {
	s.change(o.Key(), nil, func(known *object.Object) bool {
		if known == nil || known.UID != o.UID {
			return false
		}
		s.buried[strings.Clone(o.UID)] = true
		return true
	})
}

// Drop removes an object that is known to have left the set.
func (s *Set) Drop(o *object.Object) {
	s.change(o.Key(), nil, func(known *object.Object) bool {
		return known != nil && known.UID == o.UID && !newer(known.ResourceVersion, o.ResourceVersion)
	})
}

// change stores or removes an object and tells the handler, if applies agrees under the lock.
func (s *Set) change(key string, after *object.Object, applies func(known *object.Object) bool) {
	s.mu.Lock()
	if !applies(s.objects[key]) {
		s.mu.Unlock()
		return
	}
	before := s.replace(key, after)
	s.mu.Unlock()
	s.announce(before, after)
}

// MarkDeleting notes that we have deleted an object. It stays until the watch says that it is gone.
func (s *Set) MarkDeleting(o *object.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.objects[o.Key()]; known != nil && known.UID == o.UID && !known.Deleting {
		s.replace(o.Key(), known.AsDeleting())
	}
}

// replace stores or removes an object, and returns the one that it displaces. The lock is held.
func (s *Set) replace(key string, after *object.Object) (before *object.Object) {
	before, s.sorted = s.objects[key], nil
	// Deleting first frees the old key, which may share memory with the old object.
	delete(s.objects, key)
	if before != nil {
		for _, claim := range before.Claims {
			by := claimant{claim.Rule, claim.Parent}
			siblings := s.stamped[by]
			if at := slices.Index(siblings, before); at >= 0 {
				last := len(siblings) - 1
				siblings[at], siblings[last] = siblings[last], nil
				if s.stamped[by] = siblings[:last]; last == 0 {
					delete(s.stamped, by)
				}
			}
		}
	}
	if after == nil {
		return before
	}
	if before != nil {
		if before.Deleting && !after.Deleting && before.UID == after.UID {
			after = after.AsDeleting() // This version is from before our delete.
		}
		after.Inherit(before)
	}
	s.objects[key] = after
	for _, claim := range after.Claims {
		if by := (claimant{claim.Rule, claim.Parent}); after.Claim(by.rule, by.parent) == claim {
			s.stamped[by] = append(s.stamped[by], after)
		}
	}
	return before
}

func (s *Set) event(deleted bool, json, version string) {
	metadata := gjson.Get(json, "metadata")
	key := object.Ref{Namespace: metadata.Get("namespace").Str, Name: metadata.Get("name").Str}.Key()
	s.mu.Lock()
	// Refresh may have taken the set past this event, and a write's answer may have brought it already.
	known, passed := s.objects[key], !newer(version, s.version)
	if !passed {
		s.version = version
	}
	uid := metadata.Get("uid").Str
	if passed = passed || s.buried[uid]; deleted {
		delete(s.buried, uid)
	}
	if passed || known == nil && deleted || known != nil && !newer(version, known.ResourceVersion) && (!deleted || version != known.ResourceVersion) {
		s.mu.Unlock()
		return
	}
	var after *object.Object
	if !deleted {
		after = object.Parse(s.Type, json)
		key = after.Key()
	}
	before := s.replace(key, after)
	s.mu.Unlock()
	s.announce(before, after)
}

// Refresh lists the objects again, in case the watch is behind.
func (s *Set) Refresh(ctx context.Context) error {
	_, err := s.load(ctx, false)
	return err
}

func (s *Set) restart(ctx context.Context) (string, error) { return s.load(ctx, true) }

// load replaces the content by a fresh list, but for what has been written since that list.
func (s *Set) load(ctx context.Context, restarting bool) (version string, err error) {
	s.mu.RLock()
	versionBefore := s.version
	s.mu.RUnlock()
	listed, version, err := s.cache.List(ctx, s.Query)
	if err != nil {
		return "", err
	}
	fresh := make(map[string]*object.Object, len(listed))
	for _, o := range listed {
		fresh[o.Key()] = o
	}
	var changes [][2]*object.Object
	s.mu.Lock()
	// Versions go back when etcd is restored from a backup. Then nothing that we know is newer.
	rewound := restarting && newer(versionBefore, version)
	if !rewound && newer(s.version, version) {
		s.mu.Unlock()
		return version, nil
	}
	for key, known := range s.objects {
		if fresh[key] == nil && (rewound || !newer(known.ResourceVersion, version)) {
			changes = append(changes, [2]*object.Object{s.replace(key, nil), nil})
		}
	}
	// Only a list from before a deletion still has the object, and then its burial must hold.
	buried := s.buried
	s.buried = map[string]bool{}
	for key, o := range fresh {
		if buried[o.UID] && !rewound {
			s.buried[o.UID] = true
		} else if known := s.objects[key]; known == nil || rewound || newer(o.ResourceVersion, known.ResourceVersion) {
			changes = append(changes, [2]*object.Object{s.replace(key, o), o})
		}
	}
	wasUnknown, first := s.err != nil, s.version == ""
	s.version, s.err = version, nil
	s.mu.Unlock()

	for _, change := range changes {
		if !first {
			s.announce(change[0], change[1])
		}
	}
	s.reset(wasUnknown)
	return version, nil
}

func (s *Set) fail(err error) {
	s.mu.Lock()
	changed := isNews(s.err, err)
	s.err = err
	s.mu.Unlock()
	s.reset(changed)
}

// reset calls the handler, unless this is the first list, for which the caller waits anyway.
func (s *Set) reset(changed bool) {
	select {
	case <-s.settled:
		for _, subscription := range *s.subscriptions.Load() {
			if changed {
				subscription.handler.Reset()
			}
		}
	default:
		s.settle()
	}
}
