package state

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/rule"
)

const canaryTimeout = time.Minute

// revision compiles a rule that differs from others by its text.
func revision(t *testing.T, text, batch string) *rule.Rule {
	t.Helper()
	r, err := rule.Snapshot{Document: fmt.Sprintf(`{apiVersion: dynamicctl.dev/v1alpha1, kind: Rule, metadata: {name: r}, spec: {
  parent: {apiVersion: example.com/v1, kind: App}, canary: {batch: %s, timeout: %v}, status: {text: %s}}}`, batch, canaryTimeout, text)}.Restore()
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// A fleet is parents under a canary, with an operator that stores and reloads each step.
type fleet struct {
	*testing.T
	canary  Canary
	latest  *rule.Rule
	parents []Standing
	now     time.Time
	// effects is what each bad revision does to a parent, and stuck has the parents that are never ready.
	effects map[string]Condition
	stuck   map[string]bool
}

func newFleet(t *testing.T, first *rule.Rule, size int) *fleet {
	t.Helper()
	f := &fleet{T: t, canary: Canary{}.Settled(first), latest: first, now: time.Unix(1e9, 0), effects: map[string]Condition{}, stuck: map[string]bool{}}
	for i := range size {
		f.parents = append(f.parents, Standing{Key: fmt.Sprintf("ns/p%02d", i), Revision: first.Revision, Condition: Ready})
	}
	return f
}

func (f *fleet) store(next Canary) {
	text, err := json.Marshal(next)
	if f.canary = (Canary{}); err != nil || json.Unmarshal(text, &f.canary) != nil {
		f.Fatalf("cannot store %+v", next)
	}
}

func (f *fleet) offer(latest *rule.Rule) {
	f.latest = latest
	f.store(f.canary.Offer(latest, f.now))
}

func (f *fleet) pass(parent *Standing) {
	if parent.Revision = f.canary.StableRevision; f.canary.OnTrial(parent.Key) {
		parent.Revision = f.canary.Candidate
	}
	effect, bad := f.effects[parent.Revision]
	switch {
	case f.stuck[parent.Key]:
		parent.Condition = Unready
	case bad:
		parent.Condition = effect
	default:
		parent.Condition = Ready
	}
}

func (f *fleet) passAll() {
	for i := range f.parents {
		f.pass(&f.parents[i])
	}
}

func (f *fleet) onTrial() (keys []string) {
	for _, parent := range f.parents {
		if f.canary.OnTrial(parent.Key) {
			keys = append(keys, parent.Key)
		}
	}
	return keys
}

func (f *fleet) expectOnTrial(keys ...string) {
	f.Helper()
	if got := f.onTrial(); !slices.Equal(got, keys) {
		f.Fatalf("on trial are %v, want %v: %+v", got, keys, f.canary)
	}
}

// advance takes a step if one is due, and checks what must hold for every step.
func (f *fleet) advance() {
	if !f.canary.Running() {
		return
	}
	before := f.canary
	next, changed := before.Advance(f.latest, f.parents, f.now)
	if !changed {
		return
	}
	if f.store(next); next.Failure != "" {
		f.checkStop(before)
		return
	}
	added := 0
	for _, parent := range f.parents {
		was, is := before.OnTrial(parent.Key), next.OnTrial(parent.Key)
		proved := parent.Revision == before.Candidate && (parent.Condition == Ready || parent.Condition == Idle)
		switch {
		case slices.Contains(before.Batch, parent.Key) && !proved:
			f.Fatalf("went on without %+v: %+v", parent, before)
		case was && !is && next.Running():
			f.Fatalf("%s left the trial: %+v", parent.Key, next)
		case is && !was && (parent.Revision != before.StableRevision || parent.Condition != Ready):
			f.Fatalf("picked %+v: %+v", parent, next)
		case is && !was:
			added++
		}
	}
	if added > f.latest.Canary.Batch.Of(len(f.parents)) {
		f.Fatalf("a batch of %d: %+v", added, next)
	}
}

func (f *fleet) checkStop(before Canary) {
	after := f.canary
	blamed := f.parents[slices.IndexFunc(f.parents, func(parent Standing) bool { return parent.Key == after.FailedOn })]
	switch {
	case !slices.Contains(before.Batch, blamed.Key) || f.stuck[blamed.Key]:
		f.Fatalf("%s should not count: %+v", blamed.Key, after)
	case blamed.Condition != Broken && f.now.Sub(before.Since) <= canaryTimeout:
		f.Fatalf("stopped early: %+v", after)
	case after.StableRevision != before.StableRevision || f.onTrial() != nil || !slices.Contains(after.Withdrawn, before.Trial):
		f.Fatalf("did not go back: %+v", after)
	}
}

// disturb makes one random thing happen.
func (f *fleet) disturb(random *rand.Rand, revisions []*rule.Rule) {
	at := random.IntN(len(f.parents))
	switch n := random.IntN(100); {
	case n < 3:
		before := f.canary
		f.offer(revisions[random.IntN(len(revisions))])
		if f.canary.Candidate != before.Candidate && f.canary.Running() && len(f.onTrial()) > f.latest.Canary.Batch.Of(len(f.parents)) {
			f.Fatalf("a new candidate starts on %v", f.onTrial())
		}
	case n < 6: // A restart offers the same revision, and forgets how the parents stand.
		trial := f.onTrial()
		f.offer(f.latest)
		f.expectOnTrial(trial...)
		for i := range f.parents {
			f.parents[i] = Standing{Key: f.parents[i].Key}
		}
	case n < 8 && len(f.parents) > 1:
		f.parents = slices.Delete(f.parents, at, at+1)
	case n < 10:
		f.parents = slices.Insert(f.parents, at+1, Standing{Key: f.parents[at].Key + fmt.Sprint("-", random.Uint32())})
		slices.SortFunc(f.parents, func(a, b Standing) int { return strings.Compare(a.Key, b.Key) })
	case n < 15:
		f.now = f.now.Add(canaryTimeout / 3)
	case n < 30:
		f.passAll()
	case n < 60:
		f.pass(&f.parents[at])
	default:
		f.advance()
	}
	if f.canary.Running() && slices.Contains(f.canary.Withdrawn, f.canary.Trial) {
		f.Fatalf("the running trial counts as withdrawn: %+v", f.canary)
	}
}

// finish runs the canary to its end, and returns the most parents that were on trial at once.
func (f *fleet) finish() (reach int) {
	for range len(f.parents) + 3 {
		f.passAll()
		f.now = f.now.Add(canaryTimeout + time.Second)
		f.advance()
		reach = max(reach, len(f.onTrial()))
	}
	if f.passAll(); f.canary.Running() {
		f.Fatalf("it does not end: %+v", f.canary)
	}
	return reach
}

func TestCanaryKeepsItsPromisesWhateverHappens(t *testing.T) {
	var revisions []*rule.Rule
	for i, batch := range []string{"1", "3", "25%", "100%", "1", "40%"} {
		revisions = append(revisions, revision(t, fmt.Sprint("v", i), batch))
	}
	good, bad := revision(t, "good", "2"), revision(t, "bad", "2")
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			f := newFleet(t, revisions[0], 1+random.IntN(15))
			f.effects = map[string]Condition{revisions[4].Revision: Unready, revisions[5].Revision: Broken, bad.Revision: Unready}
			for _, parent := range f.parents {
				f.stuck[parent.Key] = random.IntN(5) == 0
			}
			f.passAll()
			for range 400 {
				f.disturb(random, revisions)
			}

			f.offer(good)
			if f.finish(); f.canary.StableRevision != good.Revision {
				t.Fatalf("a good revision did not become stable: %+v", f.canary)
			}
			anyReady := slices.ContainsFunc(f.parents, func(parent Standing) bool { return parent.Condition == Ready })
			f.offer(bad)
			if reach := f.finish(); anyReady && (reach > 2 || f.canary.StableRevision != good.Revision) {
				t.Fatalf("a bad revision reached %d parents: %+v", reach, f.canary)
			}
		})
	}
}

// startedFleet has three parents, of which the first is on trial and not yet judged.
func startedFleet(t *testing.T) *fleet {
	t.Helper()
	f := newFleet(t, revision(t, "first", "1"), 3)
	f.offer(revision(t, "second", "1"))
	f.advance()
	f.expectOnTrial("ns/p00")
	return f
}

func TestParentThatStoppedOneEditDoesNotStopTheNext(t *testing.T) {
	f := startedFleet(t)
	f.parents[0].Revision, f.parents[0].Condition = f.latest.Revision, Broken
	f.advance()
	f.stuck["ns/p00"] = true
	f.offer(revision(t, "third", "1"))
	if f.finish(); f.canary.StableRevision != f.latest.Revision {
		t.Fatalf("%+v", f.canary)
	}
}

func TestIdleParentHoldsNoBatchUp(t *testing.T) {
	f := startedFleet(t)
	f.parents[0].Revision, f.parents[0].Condition = f.latest.Revision, Idle
	f.advance()
	f.expectOnTrial("ns/p00", "ns/p01")
}

func TestOutageLetsNoEditPassUntried(t *testing.T) {
	f := newFleet(t, revision(t, "first", "1"), 3)
	for i := range f.parents {
		f.parents[i].Condition = Unreachable
	}
	f.offer(revision(t, "second", "1"))
	f.advance()
	f.expectOnTrial()

	// A fault that outlasts the timeout is that parent's own.
	f.now = f.now.Add(2 * canaryTimeout)
	f.pass(&f.parents[1])
	f.advance()
	f.expectOnTrial("ns/p01")
}

// The canary knows the stable revision by its hash, which a snapshot must keep.
func TestSnapshotsOfThePacksRestoreTheSameRevision(t *testing.T) {
	set, err := rule.Load("../../rules")
	if err != nil {
		t.Fatal(err)
	}
	rules, problems := set.Rules(nil)
	if len(rules) == 0 || len(problems) > 0 {
		t.Fatalf("%d rules, problems: %v", len(rules), problems)
	}
	for _, r := range rules {
		restored, err := r.Snapshot().Restore()
		if err != nil || restored.Revision != r.Revision {
			t.Fatalf("%s does not come back the same: %v", r.Name, err)
		}
		for _, e := range r.Entries {
			if restored.Entry(e.ID).Selection != e.Selection {
				t.Errorf("%s: %s selects differently", r.Name, e.ID)
			}
		}
	}
}
