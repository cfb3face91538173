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
	// uses maps each thing that is read to whether it was read since the last Sweep.
	uses map[dependency]bool
}

// dependency is a list, or a name. The zero Ref of a type stands for the type being installed.
type dependency struct {
	list *sharedList
	name *trackedName
}

// NewReader makes a reader.
func (c *Cache) NewReader(wake func()) *Reader { return &Reader{cache: c, wake: wake} }

func (r *Reader) use(d dependency, who readers) {
	if r.uses == nil {
		r.uses = map[dependency]bool{}
	}
	r.uses[d], who[r] = true, struct{}{}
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
	r.use(dependency{list: list}, list.readers)
	c.mu.Unlock()
	list.Wait()
	return list.List()
}

// Sweep lets go of all that was not read since the last Sweep.
func (r *Reader) Sweep() {
	if len(r.uses) == 0 {
		return
	}
	c := r.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	for d, used := range r.uses {
		if r.uses[d] = false; used {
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

// Close lets go of everything.
func (r *Reader) Close() {
	r.Sweep()
	r.Sweep()
}

// Refresh reads again all that was read since the last Sweep, and tells whether any of it has
// changed. A watch can be behind without anyone knowing, which matters before a delete.
func (r *Reader) Refresh(ctx context.Context) (changed bool, err error) {
	for d, used := range r.uses {
		behind := false
		switch {
		case !used:
		case d.name != nil:
			behind, err = d.name.refresh(ctx)
		default:
			// A list that is unknown has already kept the plan from deleting on its account.
			if _, unknown := d.list.List(); unknown == nil {
				behind, err = d.list.Refresh(ctx)
			}
		}
		if changed = changed || behind; err != nil {
			return changed, err
		}
	}
	return changed, nil
}
