package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
)

// namesOfType follows single objects of one type. It has one metadata-only watch that stores
// nothing and lists nothing, so that its memory does not grow with other people's Secrets.
type namesOfType struct {
	cache   *Cache
	query   Query
	stop    context.CancelFunc
	settled chan struct{}
	settle  func()

	// The cache's lock guards these.
	names map[nameKey]*trackedName
	err   error
}

type nameKey struct {
	key          string
	metadataOnly bool
}

// trackedName is one object, read when it is first needed and again after each change.
type trackedName struct {
	of      *namesOfType
	key     nameKey
	ref     object.Ref
	readers readers
	// known is nil until the object is read, and after it has changed.
	known   atomic.Pointer[lookup]
	changes atomic.Int64
	reading sync.Mutex
}

// lookup holds nil for an object that is absent.
type lookup struct{ object *object.Object }

// Get returns an object by name, or nil if it is absent.
func (r *Reader) Get(ctx context.Context, t object.Type, ref object.Ref, metadataOnly bool) (*object.Object, error) {
	name := r.track(t, ref, metadataOnly)
	if r.cache.WatchTimeout > 0 {
		// Reading before the watch has begun could miss a change.
		<-name.of.settled
		r.cache.mu.Lock()
		err := name.of.err
		r.cache.mu.Unlock()
		if err != nil {
			return nil, err
		}
	}
	if known := name.known.Load(); known != nil {
		return known.object, nil
	}
	name.reading.Lock()
	defer name.reading.Unlock()
	if known := name.known.Load(); known != nil {
		return known.object, nil
	}
	return name.read(ctx)
}

// AwaitKind wakes the reader when a type that is missing has been installed.
func (r *Reader) AwaitKind(t object.Type) { r.track(t, object.Ref{}, true) }

func (r *Reader) track(t object.Type, ref object.Ref, metadataOnly bool) *trackedName {
	c := r.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	of := c.types[t]
	if of == nil {
		ctx, stop := context.WithCancel(c.ctx)
		of = &namesOfType{
			cache: c, query: Query{Type: t, MetadataOnly: true}, stop: stop, settled: make(chan struct{}), names: map[nameKey]*trackedName{},
		}
		of.settle, c.types[t] = sync.OnceFunc(func() { close(of.settled) }), of
		go func() {
			defer of.settle()
			if c.WatchTimeout > 0 {
				c.follow(ctx, of.query, of)
			}
		}()
	}
	key := nameKey{ref.Key(), metadataOnly}
	name := of.names[key]
	if name == nil {
		name = &trackedName{of: of, key: key, ref: ref, readers: readers{}}
		of.names[key] = name
	}
	r.use(dependency{name: name}, name.readers)
	return name
}

// untrack is called with the cache's lock held.
func (c *Cache) untrack(name *trackedName, r *Reader) {
	if delete(name.readers, r); len(name.readers) > 0 {
		return
	}
	if delete(name.of.names, name.key); len(name.of.names) == 0 {
		name.of.stop()
		delete(c.types, name.of.query.Type)
	}
}

func (n *trackedName) read(ctx context.Context) (*object.Object, error) {
	changes := n.changes.Load()
	o, err := n.of.cache.Get(ctx, n.of.query.Type, n.ref, n.key.metadataOnly)
	if err != nil {
		return nil, err
	}
	// A change during the read has woken the readers, who must then read again.
	if n.known.Store(&lookup{o}); n.changes.Load() != changes {
		n.known.Store(nil)
	}
	return o, nil
}

func (n *trackedName) invalidate() {
	n.changes.Add(1)
	n.known.Store(nil)
	n.of.cache.wake(n.readers)
}

func (n *trackedName) refresh(ctx context.Context) (changed bool, err error) {
	known := n.known.Load()
	if known == nil {
		return false, nil // It is unknown, or its change has been announced.
	}
	now, err := n.of.cache.Get(ctx, n.of.query.Type, n.ref, true)
	if err != nil || now == known.object || now != nil && known.object != nil && now.ResourceVersion == known.object.ResourceVersion {
		return false, err
	}
	n.invalidate()
	return true, nil
}

// Invalidate makes the next Get of an object read it again, since a write has shown it to be different.
func (c *Cache) Invalidate(t object.Type, ref object.Ref) {
	c.mu.Lock()
	of := c.types[t]
	c.mu.Unlock()
	if of != nil {
		for _, name := range of.tracked(ref.Key()) {
			name.invalidate()
		}
	}
}

func (t *namesOfType) tracked(key string) []*trackedName {
	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	var names []*trackedName
	for _, metadataOnly := range []bool{false, true} {
		if name := t.names[nameKey{key, metadataOnly}]; name != nil {
			names = append(names, name)
		}
	}
	return names
}

func (t *namesOfType) event(deleted bool, json, version string) {
	metadata := gjson.Get(json, "metadata")
	for _, name := range t.tracked(object.Ref{Namespace: metadata.Get("namespace").Str, Name: metadata.Get("name").Str}.Key()) {
		if known := name.known.Load(); deleted || known == nil || known.object == nil || newer(version, known.object.ResourceVersion) {
			name.invalidate()
		}
	}
}

func (t *namesOfType) restart(ctx context.Context) (string, error) {
	page, err := t.cache.page(ctx, t.query, "1", "")
	if err != nil {
		return "", err
	}
	// Whatever happened while there was no watch is unknown.
	t.update(nil, true)
	return page.Get("metadata.resourceVersion").String(), nil
}

func (t *namesOfType) fail(err error) {
	t.cache.mu.Lock()
	changed := t.err == nil || errors.Is(err, plan.ErrNotInstalled) != errors.Is(t.err, plan.ErrNotInstalled)
	t.cache.mu.Unlock()
	t.update(err, changed)
}

func (t *namesOfType) update(err error, changed bool) {
	t.cache.mu.Lock()
	t.err = err
	names := slices.Collect(maps.Values(t.names))
	t.cache.mu.Unlock()
	first := true
	select {
	case <-t.settled:
		first = false
	default:
	}
	for _, name := range names {
		// At first the readers are waiting in Get, but for those that await the kind itself.
		if changed && (!first || name.ref.Name == "" && err == nil) {
			name.invalidate()
		}
	}
	t.settle()
}
