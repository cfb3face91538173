// Package dynamicctl is the generic reconciler: it follows a directory of rules, and keeps the
// children that they describe in step with their parents. A Go program embeds it with one call:
//
//	err := dynamicctl.Run(ctx, restConfig, dynamicctl.Options{Rules: "rules", StateNamespace: "default"})
package dynamicctl

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/dynamicctl/dynamicctl/internal/cluster"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/state"
)

// Options configures the operator. Rules and StateNamespace are required.
type Options struct {
	// Rules is a directory of rule files, or one file. Edits take effect without a restart.
	Rules string
	// StateNamespace holds the operator's own records.
	StateNamespace string
	// Shard serves the parents labelled dynamicctl.dev/shard with this value, not the unlabelled ones.
	Shard string
	// LeaderElect lets only one of several processes of a shard write.
	LeaderElect bool
	// MetricsAddr and HealthAddr are addresses to listen on. Each is off if empty.
	MetricsAddr, HealthAddr string
	// WatchTimeout is how soon a stalled watch is replaced. The default is DefaultWatchTimeout.
	WatchTimeout time.Duration
	// Log gets a line for each change. The zero Logger is silent.
	Log zerolog.Logger
}

// DefaultWatchTimeout is the default of Options.WatchTimeout.
const DefaultWatchTimeout = time.Minute

// shutdownGrace is how long passes that are under way may go on after the context has ended.
const shutdownGrace = 2 * time.Second

type operator struct {
	Options
	cache   *cluster.Cache
	store   *state.Store
	lease   *state.Lease
	queue   *queue
	brakes  *brakes
	metrics *metrics
	// leading is set once this process may write.
	leading atomic.Bool
	// loaded is set once the rules have loaded without a mistake. Until then a process that has their
	// last good revisions is the better one to keep.
	loaded atomic.Bool

	mu sync.RWMutex
	// runners is nil until the rules have been loaded.
	runners map[string]*runner
}

// Run runs the operator until the context ends, and then returns nil. It returns an error if it
// cannot start, or if it loses the leader's lease.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	// Work goes on for a moment after ctx has ended, so it has a context of its own.
	work, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWork()
	o, err := newOperator(work, config, options)
	if err != nil {
		return err
	}
	if err := errors.Join(o.serve(work), o.followRules(work)); err != nil {
		return err
	}
	lost := make(chan error, 1)
	if o.lease != nil {
		o.Log.Info().Msg("standing by until this process is the leader")
		if o.lease.Acquire(ctx, func(err error) { o.Log.Error().Err(err).Msg("cannot take part in the election") }) != nil {
			return nil // The context has ended.
		}
		o.Log.Info().Msg("leading")
		go func() { lost <- o.lease.Keep(work) }()
	}
	o.leading.Store(true)
	for _, r := range o.allRunners() {
		r.poke()
	}
	go o.queue.run(o.reconcile)

	select {
	case err = <-lost:
		o.queue.stop(0)
		return err
	case <-ctx.Done():
	}
	o.queue.stop(shutdownGrace)
	stopWork()
	return o.resign(context.WithoutCancel(ctx), lost)
}

func newOperator(ctx context.Context, config *rest.Config, options Options) (*operator, error) {
	if options.Rules == "" || options.StateNamespace == "" {
		return nil, errors.New("the options Rules and StateNamespace are required")
	}
	if options.Shard != "" && len(validation.IsDNS1123Label(options.Shard)) > 0 {
		return nil, fmt.Errorf("the shard %q must be named with lower-case letters, digits and dashes", options.Shard)
	}
	o := &operator{Options: options, queue: newQueue(), brakes: &brakes{}}
	client, err := cluster.NewClient(config, o.mayWrite)
	if err != nil {
		return nil, err
	}
	o.cache = cluster.NewCache(ctx, client, cmp.Or(options.WatchTimeout, DefaultWatchTimeout))
	o.cache.Trouble = func(t object.Type, err error) {
		o.Log.Error().Stringer("kind", t).Err(err).Msg("the watch keeps failing, so changes may be missed until it works again")
	}
	o.store = state.NewStore(client.Dynamic, options.StateNamespace)
	o.metrics = newMetrics(o)
	if options.LeaderElect {
		host, _ := os.Hostname() // The random part alone makes the identity unique.
		o.lease = o.store.NewLease(strings.TrimSuffix("dynamicctl-"+options.Shard, "-"), host+"_"+rand.Text()[:8])
	}
	return o, nil
}

// mayWrite is asked at the last moment, so that a process which was frozen past its lease sends nothing.
func (o *operator) mayWrite(request *http.Request) error {
	if o.lease == nil || o.lease.Held() || o.lease.IsAbout(request.URL.Path) {
		return nil
	}
	return state.ErrNotLeader
}

// resign hands the lease over, so that a standby need not wait for it to run out.
func (o *operator) resign(ctx context.Context, kept <-chan error) error {
	if o.lease == nil {
		return nil
	}
	if err := <-kept; err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, shutdownGrace)
	defer cancel()
	if err := o.lease.Release(ctx); err != nil {
		o.Log.Warn().Err(err).Msg("cannot hand the lease over")
	}
	return nil
}

func (o *operator) runner(rule string) *runner {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.runners[rule]
}

func (o *operator) isLoaded(rule string) bool { return o.runner(rule) != nil }

func (o *operator) allRunners() []*runner {
	o.mu.RLock()
	defer o.mu.RUnlock()
	runners := make([]*runner, 0, len(o.runners))
	for _, r := range o.runners {
		runners = append(runners, r)
	}
	return runners
}
