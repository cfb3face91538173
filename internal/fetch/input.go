package fetch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/state"
)

const (
	firstRetry  = time.Second
	latestRetry = 20 * time.Minute
)

// Input is one http input of one parent: its last good answer, and its schedule. A fetch begins
// only in Answer, so a parent that is not planned fetches nothing.
type Input struct {
	ID    state.AnswerID
	Store *state.Store
	// Wake asks for a new plan. If it is nil, Answer itself waits for the fetch and stores nothing,
	// as a command needs it.
	Wake func()
	// Count is told the class of each request's status, such as 2xx. It may be nil.
	Count func(class string)

	mu       sync.Mutex
	loaded   bool
	stored   state.Answer
	document *plan.Document
	digest   [sha256.Size]byte
	failures int
	triedAt  time.Time
	timer    *time.Timer
	// fetching is the key of the request under way.
	fetching string
	cancel   context.CancelFunc
}

// Answer returns the input's state, and starts a fetch if one is due. With a nil request none is.
func (in *Input) Answer(ctx context.Context, request *plan.FetchRequest) plan.Answer {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.timer != nil {
		in.timer.Stop()
	}
	if err := in.load(ctx); err != nil {
		in.wakeIn(firstRetry)
		return plan.Answer{Error: err.Error()}
	}
	if request != nil {
		in.schedule(ctx, *request)
	}
	answer := plan.Answer{Document: in.document, FetchedAt: in.stored.FetchedAt}
	if answer.Pending = request != nil && request.Key != in.stored.Request; !answer.Pending {
		answer.Error, answer.FailingSince, answer.GaveUp = in.stored.Error, in.stored.FailingSince, in.stored.GaveUp
	}
	return answer
}

func (in *Input) load(ctx context.Context) error {
	if in.loaded {
		return nil
	}
	stored, body, err := in.Store.LoadAnswer(ctx, in.ID)
	if err != nil && in.Wake != nil {
		return err
	}
	if in.loaded = true; stored == nil {
		return nil
	}
	if body != nil {
		if in.document, err = Decode(body); err != nil {
			return nil // What is stored is of no use, so it is fetched again.
		}
	}
	in.stored, in.digest = *stored, sha256.Sum256(body)
	return nil
}

func (in *Input) schedule(ctx context.Context, request plan.FetchRequest) {
	var due time.Time
	switch {
	case in.fetching == request.Key:
		return
	case request.Key != in.stored.Request:
	case in.stored.GaveUp || in.stored.Error == "" && request.Every == 0:
		in.abandon()
		return
	case in.stored.Error == "":
		due = in.stored.FetchedAt.Add(request.Every)
	default:
		delay := min(firstRetry<<min(max(in.failures-1, 0), 12), latestRetry)
		if request.Every > 0 {
			delay = min(delay, max(request.Every, time.Minute))
		}
		if due = in.triedAt.Add(delay); request.GiveUpAfter > 0 && due.After(in.stored.FailingSince.Add(request.GiveUpAfter)) {
			due = in.stored.FailingSince.Add(request.GiveUpAfter)
		}
	}
	in.abandon()
	if wait := time.Until(due); wait > 0 {
		in.wakeIn(wait)
		return
	}
	if in.Wake == nil {
		body, document, err := in.fetch(ctx, request)
		in.record(ctx, request, body, document, err)
		return
	}
	ctx, in.cancel = context.WithCancel(ctx)
	in.fetching = request.Key
	go func() {
		body, document, err := in.fetch(ctx, request)
		in.mu.Lock()
		defer in.mu.Unlock()
		if ctx.Err() == nil {
			in.record(ctx, request, body, document, err)
			in.abandon()
			in.Wake()
		}
	}()
}

func (in *Input) wakeIn(wait time.Duration) {
	if in.Wake != nil {
		in.timer = time.AfterFunc(wait, in.Wake)
	}
}

// abandon drops the fetch that is under way, if any.
func (in *Input) abandon() {
	if in.cancel != nil {
		in.cancel()
	}
	in.fetching, in.cancel = "", nil
}

// Close ends the schedule. Nothing is stored after it has returned.
func (in *Input) Close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.abandon(); in.timer != nil {
		in.timer.Stop()
	}
}

func (in *Input) fetch(ctx context.Context, request plan.FetchRequest) ([]byte, *plan.Document, error) {
	body, status, err := get(ctx, request)
	if in.Count != nil && ctx.Err() == nil {
		class := "client-error"
		if status != 0 {
			class = fmt.Sprintf("%dxx", status/100)
		}
		in.Count(class)
	}
	if err != nil {
		return nil, nil, err
	}
	document, err := Decode(body)
	return body, document, err
}

// record takes in the result of a fetch. An answer counts only once it is stored, since otherwise a
// restart would go back to an older one, and delete what the newer one had added.
func (in *Input) record(ctx context.Context, request plan.FetchRequest, body []byte, document *plan.Document, err error) {
	in.triedAt = time.Now()
	if request.Key != in.stored.Request {
		in.failures = 0
	}
	if err == nil {
		digest := sha256.Sum256(body)
		if digest == in.digest && in.document != nil {
			body, document = nil, in.document
		}
		next := state.Answer{Request: request.Key, FetchedAt: in.triedAt, Parts: in.stored.Parts}
		if next, err = in.save(ctx, next, body); err == nil {
			in.stored, in.document, in.digest, in.failures = next, document, digest, 0
			return
		}
	}
	in.failures++
	before := in.stored
	if in.stored.Error == "" || in.stored.Request != request.Key {
		in.stored.FailingSince = in.triedAt
	}
	in.stored.Request, in.stored.Error = request.Key, err.Error()
	in.stored.GaveUp = request.GiveUpAfter > 0 && in.triedAt.Sub(in.stored.FailingSince) >= request.GiveUpAfter
	if !in.stored.FailingSince.Equal(before.FailingSince) || in.stored.GaveUp {
		_, _ = in.save(ctx, in.stored, nil) // If this is lost, a restart merely tries again.
	}
}

func (in *Input) save(ctx context.Context, answer state.Answer, body []byte) (state.Answer, error) {
	if in.Wake == nil {
		return answer, nil
	}
	return in.Store.SaveAnswer(ctx, in.ID, answer, body)
}
