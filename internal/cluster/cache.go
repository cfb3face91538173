package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// Cache keeps what plans have read, for as long as one of them depends on it.
type Cache struct {
	*Client
	// WatchTimeout is how long one watch request lasts, and so how soon a stalled one is noticed.
	// With zero there are no watches: each thing is read once, as a command needs it.
	WatchTimeout time.Duration

	// Trouble, if set, is told when a watch has failed several times in a row.
	Trouble func(t object.Type, err error)

	ctx context.Context // It ends the watches, which outlive the calls that start them.

	mu    sync.Mutex
	sets  map[Query]*Set
	types map[object.Type]*namesOfType
}

// NewCache makes a cache whose watches end with the context.
func NewCache(ctx context.Context, client *Client, watchTimeout time.Duration) *Cache {
	return &Cache{
		Client: client, WatchTimeout: watchTimeout, ctx: ctx,
		sets: map[Query]*Set{}, types: map[object.Type]*namesOfType{},
	}
}

// Fresh returns an empty cache on the same client.
func (c *Cache) Fresh() *Cache { return NewCache(c.ctx, c.Client, c.WatchTimeout) }

// Reader reads inputs for one parent, and wakes it when one of them changes. It serves one pass at a time.
type Reader struct {
	cache *Cache
	wake  func()
	uses  map[dependency]*use
}

// use is how a reader has used one thing.
type use struct {
	// recent is set if the thing was read since the last Sweep.
	recent bool
	// seen is what the latest read gave, and nil if that failed. An absent object is one nil element.
	seen []*object.Object
	// list is set for a list.
	list *Subscription
}

// dependency is a list, or a name. The zero Ref of a type stands for the type being installed.
type dependency struct {
	list Query
	name *trackedName
}

// NewReader makes a reader.
func (c *Cache) NewReader(wake func()) *Reader { return &Reader{cache: c, wake: wake} }

func (r *Reader) use(d dependency) *use {
	if r.uses == nil {
		r.uses = map[dependency]*use{}
	}
	if r.uses[d] == nil {
		r.uses[d] = &use{}
	}
	r.uses[d].recent, r.uses[d].seen = true, nil
	return r.uses[d]
}

// List returns the objects that match a query.
func (r *Reader) List(q Query) ([]*object.Object, error) {
	u := r.use(dependency{list: q})
	if u.list == nil {
		u.list = r.cache.Watch(q, Handler{Changed: func(_, _ *object.Object) { r.wake() }, Reset: r.wake})
	}
	u.list.Wait()
	objects, err := u.list.List()
	if err == nil {
		u.seen = objects
	}
	return objects, err
}

// Sweep lets go of all that was not read since the last Sweep.
func (r *Reader) Sweep() {
	for d, u := range r.uses {
		switch {
		case u.recent:
			u.recent, u.seen = false, nil
			continue
		case u.list != nil:
			u.list.Stop()
		default:
			r.cache.untrack(d.name, r)
		}
		delete(r.uses, d)
	}
}

// Refresh asks the server for all that was read since the last Sweep, and tells whether any of it
// differs from what the reader was given. What could not be read has kept the plan from deleting anyway.
func (r *Reader) Refresh(ctx context.Context) (changed bool, err error) {
	for d, u := range r.uses {
		var now []*object.Object
		switch {
		case u.seen == nil:
			continue
		case d.name != nil:
			now = make([]*object.Object, 1)
			now[0], err = r.cache.Get(ctx, d.name.of.query.Type, d.name.ref, true)
		default:
			if err = u.list.Refresh(ctx); err == nil {
				now, err = u.list.List()
			}
		}
		if err != nil {
			return false, err
		}
		if slices.EqualFunc(u.seen, now, sameVersion) {
			continue
		}
		if changed, u.seen = true, nil; d.name != nil {
			d.name.invalidate()
		}
	}
	return changed, nil
}

func sameVersion(a, b *object.Object) bool {
	return a == b || a != nil && b != nil && a.UID == b.UID && a.ResourceVersion == b.ResourceVersion
}
