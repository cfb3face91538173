package dynamicctl

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

const (
	// settleTime lets an editor, or a copy of several files, finish before the rules are read.
	settleTime = 150 * time.Millisecond
	// rescanPeriod catches what no notification covers, such as a change of a link's target.
	rescanPeriod = time.Minute
)

// reloader keeps the runners in step with the rules directory.
type reloader struct {
	*operator
	watcher *fsnotify.Watcher
	// rules are the last good ones.
	rules map[string]*rule.Rule
	// reported has the problems that have been logged and still hold.
	reported []string
}

// followRules loads the rules, and goes on doing so whenever they change. Its error means that the
// directory cannot be read at all.
func (o *operator) followRules(ctx context.Context) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = watcher.Close() })
	root, err := filepath.Abs(o.Rules)
	if err != nil {
		return err
	}
	// The directory above shows when the rules are replaced as a whole, or are a single file.
	_ = watcher.Add(filepath.Dir(root))
	r := &reloader{operator: o, watcher: watcher}
	if err := r.reload(ctx); err != nil {
		return err
	}
	go r.watch(ctx, root)
	return nil
}

func (r *reloader) watch(ctx context.Context, root string) {
	timer := time.NewTimer(settleTime) // A file may have changed between its reading and its watching.
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-r.watcher.Events:
			isNeighbour := filepath.Dir(event.Name) == filepath.Dir(root) && event.Name != root
			if !isNeighbour || filepath.Ext(event.Name) == ".jq" || filepath.Base(event.Name) == "..data" {
				timer.Reset(settleTime)
			}
		case err := <-r.watcher.Errors:
			r.Log.Debug().Err(err).Msg("notifications of the rules directory may have been lost")
			timer.Reset(settleTime)
		case <-timer.C:
			timer.Reset(rescanPeriod)
			watched := len(r.watcher.WatchList())
			if err := r.reload(ctx); err != nil {
				r.report([]*document.Error{{Position: document.Position{File: r.Rules}, Message: err.Error()}}, false)
			} else if len(r.watcher.WatchList()) > watched {
				timer.Reset(settleTime)
			}
		}
	}
}

func (r *reloader) reload(ctx context.Context) error {
	set, err := rule.Load(r.Rules)
	if err != nil {
		return err
	}
	for _, directory := range set.Directories {
		if absolute, err := filepath.Abs(directory); err == nil {
			_ = r.watcher.Add(absolute) // The periodic scan covers one that cannot be watched.
		}
	}
	loaded, problems := set.Rules(r.rules)
	next := map[string]*rule.Rule{}
	for _, revision := range loaded {
		next[revision.Name] = revision
	}
	// A file that is broken, or blank because it is being written, keeps its last good rules.
	for _, file := range set.Files {
		for name, last := range r.rules {
			// The file may be a directory that cannot be read.
			within := last.Path() == file.Path || strings.HasPrefix(last.Path(), file.Path+string(filepath.Separator))
			if !within || next[name] != nil || len(file.Problems) == 0 && !file.Blank {
				continue
			}
			if next[name] = last; len(file.Problems) == 0 {
				problems = append(problems, &document.Error{
					Position: document.Position{File: file.Path}, Message: "the file is empty; delete it to remove the rule " + name,
				})
			}
		}
	}
	if r.report(problems, r.apply(ctx, next)); len(problems) == 0 {
		r.loaded.Store(true)
	}
	return nil
}

// apply starts, updates and stops runners, and tells whether there was any difference.
func (r *reloader) apply(ctx context.Context, next map[string]*rule.Rule) (changed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.runners == nil {
		if r.runners = map[string]*runner{}; len(next) == 0 {
			r.Log.Warn().Str("rules", r.Rules).Msg("there is no rule yet")
		}
	}
	for name, running := range r.runners {
		if next[name] == nil {
			running.stop()
			delete(r.runners, name)
			r.metrics.forget(name)
			r.Log.Info().Str("rule", name).Msgf("removed; its children stay, and dynamicctl release %s takes its finalizers off", name)
			changed = true
		}
	}
	var added []string
	for name, revision := range next {
		switch last := r.rules[name]; {
		case last == nil:
			added, changed = append(added, name), true
		case last.Revision != revision.Revision:
			r.runners[name].offer(revision)
			changed = true
		case last.Path() == revision.Path():
			next[name] = last // The runner holds this one, so the new copy can be freed.
		}
	}
	// Rules that start together share their watches. Their names must fit into a URL.
	const largestCohort = 100
	slices.Sort(added)
	for cohort := range slices.Chunk(added, largestCohort) {
		for _, name := range cohort {
			r.runners[name] = r.startRunner(ctx, next[name], cohort)
		}
	}
	r.rules = next
	return changed
}

// report logs each problem once, however often the rules are read.
func (r *reloader) report(problems []*document.Error, changed bool) {
	var messages []string
	for _, problem := range problems {
		if messages = append(messages, problem.Error()); !slices.Contains(r.reported, problem.Error()) {
			r.Log.Error().Str("file", problem.File).Str("line", strings.TrimSpace(problem.Source)).
				Msgf("%v (any rules that the file had stay in force)", problem)
		}
	}
	if changed || !slices.Equal(messages, r.reported) {
		r.metrics.countReload(len(problems))
	}
	r.reported = messages
}
