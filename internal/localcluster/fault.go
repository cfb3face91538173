package localcluster

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Fault is what a Proxy does to a request: one of the constants, or an HTTP status
// such as 409, 429 or 500, which it answers in the API server's place.
type Fault int

const (
	// Pass forwards the request.
	Pass Fault = iota
	// Drop breaks the request off before the API server sees it.
	Drop
	// LoseAnswer lets the API server act, and then breaks the request off.
	LoseAnswer
	// Hang never answers.
	Hang
	// Stall opens a watch and delivers nothing on it. Other requests pass.
	Stall
)

// Inject asks decide about each request until remove is called. It may be asked concurrently,
// and it may block to delay the request.
func (p *Proxy) Inject(decide func(Request) Fault) (remove func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.injectors = append(p.injectors, &decide)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.injectors = slices.DeleteFunc(p.injectors, func(other *func(Request) Fault) bool { return other == &decide })
	}
}

// StallWatches makes the open watches go silent for good, without closing them. New ones work.
func (p *Proxy) StallWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for watch := range p.watches {
		watch.stalled.Store(true)
	}
}

// ExpireWatches ends the open watches, and answers the next attempt to resume each with 410 Gone.
func (p *Proxy) ExpireWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for watch := range p.watches {
		p.expired[watch.key] = true
		watch.end()
	}
}

// CutConnections closes the client's connections, with whatever is under way on them.
func (p *Proxy) CutConnections() {
	p.server.CloseClientConnections()
}

func (p *Proxy) faultFor(request Request) Fault {
	p.mu.Lock()
	injectors := slices.Clone(p.injectors)
	expired := request.Verb == "watch" && p.expired[watchKey(request)]
	if expired {
		delete(p.expired, watchKey(request))
	}
	p.mu.Unlock()

	if expired {
		return http.StatusGone
	}
	for _, decide := range injectors {
		if fault := (*decide)(request); fault != Pass {
			return fault
		}
	}
	return Pass
}

// refuse answers with an error in the form that the API server gives it.
func refuse(w http.ResponseWriter, request Request, code int) {
	resource := schema.GroupResource{Group: request.Group, Resource: request.Resource}
	status := apierrors.NewGenericServerResponse(code, request.Verb, resource, request.Name, "injected fault", 0, false).ErrStatus
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	var answer any = &status
	switch {
	case code == http.StatusConflict:
		status.Reason = metav1.StatusReasonConflict
	case code == http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	case code == http.StatusGone && request.Verb == "watch":
		status.Reason = metav1.StatusReasonExpired
		answer, code = map[string]any{"type": "ERROR", "object": &status}, http.StatusOK
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(answer) // fails only if the client has gone
}

func watchKey(request Request) string {
	query := request.URL.Query()
	return request.URL.Path + "?" + query.Get("labelSelector") + "&" + query.Get("fieldSelector")
}

// A watchStream is the body of an open watch, which the proxy can silence or end.
type watchStream struct {
	io.ReadCloser
	key     string
	stalled atomic.Bool
	end     func()
	ended   <-chan struct{}
}

func (p *Proxy) track(ctx context.Context, end func(), request Request, body io.ReadCloser, stalled bool) io.ReadCloser {
	watch := &watchStream{ReadCloser: body, key: watchKey(request), end: end, ended: ctx.Done()}
	watch.stalled.Store(stalled)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watches[watch] = true
	context.AfterFunc(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, watch)
	})
	return watch
}

func (w *watchStream) Read(buffer []byte) (int, error) {
	n, err := w.ReadCloser.Read(buffer)
	if w.stalled.Load() {
		<-w.ended
	}
	select {
	case <-w.ended:
		return 0, io.EOF
	default:
		return n, err
	}
}
