package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// Handler is told what happens to a Set.
type Handler struct {
	// Changed gets the old and the new version of an object. Either may be nil.
	Changed func(before, after *object.Object)
	// Reset is called when the set becomes known or unknown. Changed is not called for the first list.
	Reset func()
}

// Subscription is one user's share of a Set.
type Subscription struct {
	*Set
	handler Handler
}

// Watch joins the set of a query, and starts it if nobody has. The caller stops the subscription.
func (c *Cache) Watch(q Query, handler Handler) *Subscription {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sets[q]
	if s == nil {
		ctx, stop := context.WithCancel(c.ctx)
		s = &Set{
			Query: q, cache: c, stop: stop, settled: make(chan struct{}),
			objects: map[string]*object.Object{}, stamped: map[claimant][]*object.Object{}, buried: map[string]bool{},
			err: fmt.Errorf("%s has not been listed yet", q.Type),
		}
		s.labels, _ = labels.Parse(q.Labels) // The server reports a selector that is not valid.
		s.settle, c.sets[q] = sync.OnceFunc(func() { close(s.settled) }), s
		s.subscriptions.Store(&[]*Subscription{})
		go func() {
			defer s.settle()
			c.follow(ctx, q, s)
		}()
	}
	subscription := &Subscription{s, handler}
	// Appending leaves alone the elements that a reader of the old list sees.
	s.subscriptions.Store(new(append(*s.subscriptions.Load(), subscription)))
	return subscription
}

// Stop ends the subscription, and the watch with the last of them.
func (s *Subscription) Stop() {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(*s.subscriptions.Load()), func(other *Subscription) bool { return other == s })
	if s.subscriptions.Store(&others); len(others) == 0 && s.cache.sets[s.Query] == s.Set {
		s.stop()
		delete(s.cache.sets, s.Query)
	}
}

func (s *Set) announce(before, after *object.Object) {
	for _, subscription := range *s.subscriptions.Load() {
		subscription.handler.Changed(before, after)
	}
}
