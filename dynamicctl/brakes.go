package dynamicctl

import (
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// pace allows a burst of writes, and then one for each interval.
type pace struct {
	burst    int
	interval time.Duration
}

var (
	// repeatPace bounds a fight with another writer, which shows as the same write again and again.
	repeatPace = pace{8, 5 * time.Second}
	// statusPace bounds a status that differs each time, such as one that counts its own writes.
	statusPace = pace{20, time.Second}
)

// brakes slows down repeated writes to one object. It forgets an object that has been calm, and
// keeps only hashes, since each child passes through here.
type brakes struct {
	mu        sync.Mutex
	buckets   map[uint64]bucket
	sweepSize int
}

type bucket struct {
	// aim is what the writes are meant to achieve. A write with another aim starts afresh.
	aim uint64
	// full is when the bucket will have all its tokens again, in Unix nanoseconds.
	full int64
}

// brakeKey tells the status of an object from the rest, as both may be fought over at once.
type brakeKey struct {
	object.Ref
	rule   string
	status bool
}

var brakeSeed = maphash.MakeSeed()

// until returns when the write may be sent, or zero if it may be now.
func (b *brakes) until(key brakeKey, aim string, p pace) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	known := b.buckets[maphash.Comparable(brakeSeed, key)]
	allowed := time.Unix(0, known.full).Add(-time.Duration(p.burst-1) * p.interval)
	if known.aim != maphash.String(brakeSeed, aim) || !allowed.After(time.Now()) {
		return time.Time{}
	}
	return allowed
}

// charge counts a write.
func (b *brakes) charge(key brakeKey, aim string, p pace) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now().UnixNano()
	if len(b.buckets) >= b.sweepSize {
		kept := map[uint64]bucket{}
		maps.DeleteFunc(b.buckets, func(_ uint64, known bucket) bool { return known.full < now })
		maps.Copy(kept, b.buckets)
		b.buckets, b.sweepSize = kept, 2*len(kept)+1024
	}
	id, next := maphash.Comparable(brakeSeed, key), bucket{aim: maphash.String(brakeSeed, aim), full: now}
	if known := b.buckets[id]; known.aim == next.aim {
		next.full = max(now, known.full)
	}
	next.full += int64(p.interval)
	b.buckets[id] = next
}
