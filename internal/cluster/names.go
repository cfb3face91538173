package cluster

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/dynamicctl/dynamicctl/internal/object"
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

type nameKey struct {
	key          string
	metadataOnly bool
}

// trackedName is one object, read when it is first needed and again after each change.
type trackedName struct {
	of  *namesOfType
	key nameKey
	ref object.Ref
	// reading is held during a request, so that readers share it.
	reading sync.Mutex

	// The cache's lock guards these. Known is nil until the object is read, and after it has changed.
	readers readers
	known   *lookup
	changes int
	// orphaned is the UID of an object of this name that the watch has shown being orphaned.
	orphaned string
}

// lookup holds nil for an object that is absent.
type lookup struct{ object *object.Object }

// Get returns an object by name, or nil if it is absent.
func (r *Reader) Get(ctx context.Context, t object.Type, ref object.Ref, metadataOnly bool) (*object.Object, error) {
	name, u := r.track(t, ref, metadataOnly)
	// Reading before the watch has begun could miss a change.
	<-name.of.settled
	o, err := name.get(ctx)
	if err == nil {
		u.seen = []*object.Object{o}
	}
	return o, err
}

// AwaitKind wakes the reader when a type that is missing has been installed.
func (r *Reader) AwaitKind(t object.Type) { r.track(t, object.Ref{}, true) }

func (r *Reader) track(t object.Type, ref object.Ref, metadataOnly bool) (*trackedName, *use) {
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
	name.readers[r] = struct{}{}
	return name, r.use(dependency{name: name})
}

func (c *Cache) untrack(name *trackedName, r *Reader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(name.readers, r); len(name.readers) > 0 {
		return
	}
	if delete(name.of.names, name.key); len(name.of.names) == 0 {
		name.of.stop()
		delete(c.types, name.of.query.Type)
	}
}

func (n *trackedName) state() (known *lookup, changes int, err error) {
	n.of.cache.mu.Lock()
	defer n.of.cache.mu.Unlock()
	return n.known, n.changes, n.of.err
}

func (n *trackedName) get(ctx context.Context) (*object.Object, error) {
	n.reading.Lock()
	defer n.reading.Unlock()
	known, changes, err := n.state()
	if err != nil {
		return nil, err
	} else if known != nil {
		return known.object, nil
	}
	c := n.of.cache
	o, err := c.Get(ctx, n.of.query.Type, n.ref, n.key.metadataOnly)
	c.mu.Lock()
	defer c.mu.Unlock()
	if o != nil && o.UID == n.orphaned {
		o.Orphaning.Store(true)
	}
	// A change during the read has woken the readers, who must then read again.
	if err == nil && n.changes == changes {
		n.known = &lookup{o}
	}
	return o, err
}

// noteDeletion keeps what the read that follows an event would be too late to see.
func (n *trackedName) noteDeletion(o *object.Object) {
	n.of.cache.mu.Lock()
	defer n.of.cache.mu.Unlock()
	if o.Orphaning.Load() {
		n.orphaned = strings.Clone(o.UID)
	}
}

func (n *trackedName) invalidate() {
	c := n.of.cache
	c.mu.Lock()
	n.known = nil
	n.changes++
	c.mu.Unlock()
	c.wake(n.readers)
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
		if metadata.Get("deletionTimestamp").Exists() {
			name.noteDeletion(object.Parse(t.query.Type, json))
		}
		if known, _, _ := name.state(); deleted || known == nil || known.object == nil || newer(version, known.object.ResourceVersion) {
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
	changed := isNews(t.err, err)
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
