package dynamicctl

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/cluster"
	"github.com/dynamicctl/dynamicctl/internal/live"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/state"
)

// runner serves one rule. It has a goroutine of its own, so that a rule which is slow to start, or
// cannot, delays no other.
type runner struct {
	*operator
	name string
	site *live.Site
	ctx  context.Context // It is the runner's lifetime, which its tasks share.
	stop context.CancelFunc

	// offered is the latest revision from the files.
	offered atomic.Pointer[rule.Rule]
	// revisions is what passes work from. It is nil until this process leads and the rule has started.
	revisions atomic.Pointer[live.Revisions]
	// synced is set once the caches have been filled, or the rule was refused for good.
	synced atomic.Bool
	// failing is set while the latest revision cannot be put in force.
	failing atomic.Bool
	pokes   chan struct{}
	// recording is held while the record changes.
	recording sync.Mutex

	tasksMu sync.Mutex
	tasks   map[string]*task
}

func (o *operator) startRunner(ctx context.Context, first *rule.Rule, cohort []string) *runner {
	r := &runner{operator: o, name: first.Name, pokes: make(chan struct{}, 1), tasks: map[string]*task{}}
	r.ctx, r.stop = context.WithCancel(ctx)
	r.site = &live.Site{
		Cache: o.cache, Store: o.store, Rule: r.name, Cohort: cohort, Shard: o.Shard,
		ParentChanged: r.parentChanged,
		ChildChanged:  r.childChanged,
		Reset:         func() { go r.wakeAll("a kind became available or unavailable") },
	}
	r.offer(first)
	go r.run()
	return r
}

func (r *runner) offer(revision *rule.Rule) {
	r.offered.Store(revision)
	r.poke()
}

// poke makes the runner look at what was offered, at whether it leads, and at its canary.
func (r *runner) poke() {
	select {
	case r.pokes <- struct{}{}:
	default:
	}
}

func (r *runner) run() {
	defer func() {
		r.site.Stop()
		for _, t := range r.allTasks() {
			t.wake("", false) // Its worker closes it.
		}
	}()
	var adopted *rule.Rule
	var asLeader bool
	var lastError string
	for failures := 0; ; {
		var err error
		if offered, leading := r.offered.Load(), r.leading.Load(); offered != adopted || leading != asLeader {
			if err = r.adopt(offered, leading); err == nil {
				adopted, asLeader = offered, leading
			}
			r.failing.Store(err != nil)
		}
		again, problem := r.advanceCanary()
		if err = errors.Join(err, problem); err == nil {
			failures, lastError = 0, ""
		} else if r.ctx.Err() == nil {
			if err.Error() != lastError {
				r.Log.Error().Str("rule", r.name).Err(err).Msg("cannot put the rule in force, and will try again")
			}
			again, lastError = time.After(min(250*time.Millisecond<<min(failures, 6), 10*time.Second)), err.Error()
			failures++
		}
		select {
		case <-r.ctx.Done():
			return
		case <-r.pokes:
		case <-again:
		}
	}
}

// adopt puts a revision in force. A standby only fills its caches.
func (r *runner) adopt(latest *rule.Rule, leading bool) error {
	if !leading {
		record, err := r.store.Load(r.ctx, r.name)
		if err == nil {
			r.site.Follow(r.ctx, record, latest)
			r.synced.Store(true)
		}
		return err
	}
	installed, err := live.InstallCRD(r.ctx, r.cache.Client, latest)
	if errors.Is(err, live.ErrRefused) {
		r.synced.Store(true)
	}
	if err != nil {
		return err
	} else if installed {
		r.Log.Info().Str("rule", r.name).Str("kind", latest.Parent.Kind).Msg("installed the CRD")
	}

	r.recording.Lock()
	defer r.recording.Unlock()
	running := r.revisions.Load()
	// The record must name a kind before any object of it is created.
	record, err := r.store.Update(r.ctx, r.name, func(record *state.Record) {
		record.Include(latest)
		r.offerToCanary(record, running, latest)
	})
	if err != nil {
		return err
	}
	next, err := r.resume(latest, record, running)
	if err != nil {
		return err
	}
	r.site.Follow(r.ctx, record, next.Latest, next.Stable)
	r.revisions.Store(next)
	r.synced.Store(true)
	if running == nil {
		r.Log.Info().Str("rule", r.name).Str("revision", latest.Revision).Msg("started")
		r.wakeAll("the operator started")
		return r.findStaleAnswers(record)
	}
	r.Log.Info().Str("rule", r.name).Str("revision", latest.Revision).Msg("reloaded")
	r.wakeAll("the rule changed")
	return nil
}

func (r *runner) resume(latest *rule.Rule, record *state.Record, running *live.Revisions) (*live.Revisions, error) {
	if running == nil {
		return live.Resume(latest, record, r.Shard)
	}
	return live.Resume(latest, record, r.Shard, running.Stable, running.Latest)
}

// updateRecord changes the record of a rule that is in force.
func (r *runner) updateRecord(change func(*state.Record)) error {
	r.recording.Lock()
	defer r.recording.Unlock()
	running := r.revisions.Load()
	record, err := r.store.Update(r.ctx, r.name, func(record *state.Record) {
		record.Include(running.Latest) // Somebody may have deleted it.
		change(record)
	})
	if err != nil {
		return err
	}
	next, err := r.resume(running.Latest, record, running)
	if err == nil {
		r.revisions.Store(next)
	}
	return err
}

// findStaleAnswers wakes the parents of stored HTTP answers, since one may have gone while nothing was watching.
func (r *runner) findStaleAnswers(record *state.Record) error {
	if !record.Fetches {
		return nil
	}
	answers, _, err := r.cache.List(r.ctx, cluster.Query{Type: object.Secret, Namespace: r.StateNamespace, Labels: state.Selector(r.name), MetadataOnly: true})
	for _, answer := range answers {
		if parent, unknown := r.site.Parent(state.AnswerParent(answer)); parent == nil && unknown == nil {
			r.wake(state.AnswerParent(answer), "the operator started", false)
		}
	}
	return err
}

func (r *runner) parentChanged(before, after *object.Object) {
	if after == nil {
		r.wake(before.Key(), "the parent is gone", true)
		return
	}
	r.wake(after.Key(), "", true)
}

func (r *runner) childChanged(changed *object.Object, claim *object.Claim, isNew bool) {
	if r.revisions.Load() == nil {
		return
	}
	r.tasksMu.Lock()
	t := r.tasks[claim.Parent]
	r.tasksMu.Unlock()
	// Without a task the parent is gone, another shard's, or about to be announced.
	if t != nil || isNew && claim.Owner != "" || plan.ReleaseJobs(changed) != nil {
		r.wake(claim.Parent, changed.String()+" changed", true)
	}
}

func (r *runner) wake(key, cause string, urgent bool) {
	// Until the rule is in force there is nothing to do, and afterwards all parents are woken.
	if r.revisions.Load() == nil || r.ctx.Err() != nil || key == "" && r.Shard != "" {
		return
	}
	r.tasksMu.Lock()
	defer r.tasksMu.Unlock()
	t := r.tasks[key]
	if t == nil {
		// The key must not keep alive the object that it was cut from.
		t = &task{runner: r, key: strings.Clone(key)}
		r.tasks[t.key] = t
	}
	t.wake(cause, urgent)
}

// wakeAll wakes each parent, and each former one that has left something behind.
func (r *runner) wakeAll(cause string) {
	revisions := r.revisions.Load()
	if revisions == nil {
		return
	}
	for _, problem := range r.site.Problems() {
		if errors.Is(problem, plan.ErrNotInstalled) {
			r.Log.Info().Str("rule", r.name).Msgf("waiting: %v", problem)
		} else if r.ctx.Err() == nil {
			r.Log.Error().Str("rule", r.name).Err(problem).Msg("cannot watch a kind, and will try again")
		}
	}
	parents, _ := r.site.Parents()
	for _, parent := range parents {
		// A parent that was edited while nothing was watching goes first.
		r.wake(parent.Key(), cause, parent.Deleting || child.Stale(parent))
	}
	others := r.site.StampedParents()
	for _, t := range r.allTasks() {
		others = append(others, t.key)
	}
	if revisions.Latest.Parent == nil {
		others = append(others, "")
	}
	for _, key := range others {
		if parent, _ := r.site.Parent(key); parent == nil {
			r.wake(key, cause, false)
		}
	}
}

// unwatchable lists why kinds that are installed cannot be watched.
func (r *runner) unwatchable() []error {
	if r.revisions.Load() == nil {
		return nil
	}
	return slices.DeleteFunc(r.site.Problems(), func(problem error) bool { return errors.Is(problem, plan.ErrNotInstalled) })
}

func (r *runner) allTasks() []*task {
	r.tasksMu.Lock()
	defer r.tasksMu.Unlock()
	return slices.Collect(maps.Values(r.tasks))
}

// forget drops the task of a parent that is gone, unless it has been woken again meanwhile.
func (r *runner) forget(t *task) {
	t.close()
	r.tasksMu.Lock()
	defer r.tasksMu.Unlock()
	if parent, _ := r.site.Parent(t.key); parent == nil && t.cause.Load() == nil && r.tasks[t.key] == t {
		delete(r.tasks, t.key)
		t.dropped = true
	}
}

func (r *runner) newView(t *task) *live.View {
	view := r.site.NewView(r.ctx, t.key, func() { t.wake("an input changed", true) })
	view.CountFetch = func(input, class string) { r.metrics.countFetch(r.name, input, class) }
	return view
}
