package cluster

import (
	"context"
	"maps"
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

	ctx context.Context //nolint:containedctx // It ends the watches, which outlive the calls that start them.

	mu    sync.Mutex
	lists map[Query]*sharedList
	types map[object.Type]*namesOfType
}

// NewCache makes a cache whose watches end with the context.
func NewCache(ctx context.Context, client *Client, watchTimeout time.Duration) *Cache {
	return &Cache{
		Client: client, WatchTimeout: watchTimeout, ctx: ctx,
		lists: map[Query]*sharedList{}, types: map[object.Type]*namesOfType{},
	}
}

// Fresh returns an empty cache on the same client.
func (c *Cache) Fresh() *Cache { return NewCache(c.ctx, c.Client, c.WatchTimeout) }

// readers is who depends on something. The cache's lock guards it.
type readers map[*Reader]struct{}

// wake wakes readers, which must be done without the lock.
func (c *Cache) wake(who readers) {
	c.mu.Lock()
	all := slices.Collect(maps.Keys(who))
	c.mu.Unlock()
	for _, reader := range all {
		reader.wake()
	}
}

type sharedList struct {
	*Set
	readers readers
}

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
}

// dependency is a list, or a name. The zero Ref of a type stands for the type being installed.
type dependency struct {
	list *sharedList
	name *trackedName
}

// NewReader makes a reader.
func (c *Cache) NewReader(wake func()) *Reader { return &Reader{cache: c, wake: wake} }

// use is called with the cache's lock held.
func (r *Reader) use(d dependency, who readers) *use {
	if r.uses == nil {
		r.uses = map[dependency]*use{}
	}
	r.uses[d], who[r] = &use{recent: true}, struct{}{}
	return r.uses[d]
}

// List returns the objects that match a query.
func (r *Reader) List(q Query) ([]*object.Object, error) {
	c := r.cache
	c.mu.Lock()
	list := c.lists[q]
	if list == nil {
		list = &sharedList{readers: readers{}}
		wake := func() { c.wake(list.readers) }
		list.Set = c.Watch(q, Handler{Changed: func(_, _ *object.Object) { wake() }, Reset: wake})
		c.lists[q] = list
	}
	u := r.use(dependency{list: list}, list.readers)
	c.mu.Unlock()
	list.Wait()
	objects, err := list.List()
	if err == nil {
		u.seen = objects
	}
	return objects, err
}

// Sweep lets go of all that was not read since the last Sweep.
func (r *Reader) Sweep() {
	if len(r.uses) == 0 {
		return
	}
	c := r.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	for d, u := range r.uses {
		if u.recent {
			u.recent, u.seen = false, nil
			continue
		}
		delete(r.uses, d)
		if d.name != nil {
			c.untrack(d.name, r)
			continue
		}
		if delete(d.list.readers, r); len(d.list.readers) == 0 {
			d.list.Stop()
			delete(c.lists, d.list.Query)
		}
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
			if err = d.list.Refresh(ctx); err == nil {
				now, err = d.list.List()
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
