package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// A leader stops writing after renewDeadline without a renewal, and a standby takes over only
// after leaseDuration without one. The difference covers requests that are under way.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	leasePeriod   = time.Second
)

// ErrNotLeader is the error of a process that does not hold the lease.
var ErrNotLeader = errors.New("this process does not hold the leader's lease")

// Lease is leader election on a Lease object, by the protocol of client-go's leaderelection. That
// package imports every typed client, which would add a fifth to the operator's memory, and it
// cannot say at the moment of a write whether the lease still holds.
type Lease struct {
	store          *Store
	name, identity string
	heldUntil      atomic.Pointer[time.Time]

	// Another holder's lease runs out by our own clock, from when we last saw it change.
	seenVersion string
	seenAt      time.Time
}

// NewLease prepares an election.
func (s *Store) NewLease(name, identity string) *Lease {
	return &Lease{store: s, name: name, identity: identity}
}

// Held tells whether this process may write now.
func (l *Lease) Held() bool {
	until := l.heldUntil.Load()
	return until != nil && time.Now().Before(*until)
}

// IsAbout tells whether a request's path is that of the lease, which a standby must be able to write.
func (l *Lease) IsAbout(path string) bool {
	return strings.HasSuffix(strings.TrimSuffix(path, "/"+l.name), "/"+object.Lease.APIVersion+"/namespaces/"+l.store.namespace+"/leases")
}

// Acquire returns once the lease is ours. It tells report of each try that fails.
func (l *Lease) Acquire(ctx context.Context, report func(error)) error {
	for {
		err := l.claim(ctx)
		if err == nil {
			return nil
		} else if !errors.Is(err, ErrNotLeader) && ctx.Err() == nil {
			report(err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(leasePeriod):
		}
	}
}

// Keep renews the lease until the context ends, and returns an error as soon as it is lost.
func (l *Lease) Keep(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(2 * leasePeriod):
		}
		if err := l.claim(ctx); ctx.Err() == nil && (errors.Is(err, ErrNotLeader) || !l.Held()) {
			l.heldUntil.Store(nil)
			return fmt.Errorf("lost the lease %s: %w", l.name, cmp.Or(err, ErrNotLeader))
		}
	}
}

// claim takes or renews the lease.
func (l *Lease) claim(ctx context.Context) error {
	started := time.Now()
	if l.heldUntil.Load() != nil && !l.Held() {
		return ErrNotLeader
	}
	ctx, cancel := context.WithTimeout(ctx, renewDeadline/3)
	defer cancel()
	lease, err := l.store.leases.Get(ctx, l.name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		lease = &unstructured.Unstructured{Object: object.Lease.New(l.store.namespace, l.name)}
	} else if err != nil {
		return err
	}
	if lease.GetResourceVersion() != l.seenVersion {
		l.seenVersion, l.seenAt = lease.GetResourceVersion(), time.Now()
	}
	now := started.UTC().Format(metav1.RFC3339Micro)
	spec := map[string]any{"holderIdentity": l.identity, "leaseDurationSeconds": int64(leaseDuration.Seconds()), "renewTime": now}
	if holder := object.Text(lease.Object, "spec", "holderIdentity"); holder != l.identity {
		// If the lease was deleted, its holder may not have noticed yet.
		if (holder != "" || missing && !l.Held()) && time.Since(l.seenAt) < leaseDuration {
			return ErrNotLeader
		}
		transitions, _, _ := unstructured.NestedInt64(lease.Object, "spec", "leaseTransitions")
		spec["acquireTime"], spec["leaseTransitions"] = now, transitions+1
	}
	lease.Object = object.Merge(lease.Object, map[string]any{"spec": spec})
	if _, err := save(ctx, l.store.leases, lease); err != nil {
		return err
	}
	l.heldUntil.Store(new(started.Add(renewDeadline)))
	return nil
}

// Release hands the lease over. The caller has stopped writing.
func (l *Lease) Release(ctx context.Context) error {
	l.heldUntil.Store(nil)
	lease, err := l.store.leases.Get(ctx, l.name, metav1.GetOptions{})
	if err != nil || object.Text(lease.Object, "spec", "holderIdentity") != l.identity {
		return err
	}
	lease.Object = object.With(lease.Object, "", "spec", "holderIdentity")
	_, err = save(ctx, l.store.leases, lease)
	return err
}
