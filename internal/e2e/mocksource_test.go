package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// A mockSource is the loopback server that an http input fetches from.
type mockSource struct {
	*httptest.Server
	env *env

	mu       sync.Mutex
	handler  http.HandlerFunc
	received []*http.Request
}

// newSource serves body at every path. The URL is HTTPS if start is (*httptest.Server).StartTLS.
func (e *env) newSource(body string, start func(*httptest.Server)) *mockSource {
	s := &mockSource{env: e, handler: answerWith(body)}
	s.Server = httptest.NewUnstartedServer(s)
	s.Config.ErrorLog = log.New(io.Discard, "", 0) // refused handshakes are expected
	start(s.Server)
	e.t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (e *env) httpSource(body string) *mockSource {
	return e.newSource(body, (*httptest.Server).Start)
}

func (e *env) httpsSource(body string) *mockSource {
	return e.newSource(body, (*httptest.Server).StartTLS)
}

func (s *mockSource) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.received = append(s.received, r.Clone(r.Context()))
	handler := s.handler
	s.mu.Unlock()
	handler(w, r)
}

func (s *mockSource) handle(handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handler = handler
}

func (s *mockSource) serve(body string) {
	s.handle(answerWith(body))
}

func (s *mockSource) requests() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

func (s *mockSource) lastRequest() *http.Request {
	requests := s.requests()
	return requests[len(requests)-1]
}

// awaitFetches waits for n more requests.
func (s *mockSource) awaitFetches(n int) {
	s.env.t.Helper()
	want := len(s.requests()) + n
	s.env.eventually(func() error {
		if got := len(s.requests()); got < want {
			return fmt.Errorf("the source has had %d requests, want %d", got, want)
		}
		return nil
	})
}

// assertFetches fails unless the source has had exactly n requests.
func (s *mockSource) assertFetches(n int) {
	s.env.t.Helper()
	if got := len(s.requests()); got != n {
		s.env.t.Fatalf("the source has had %d requests, want %d", got, n)
	}
}

// assertLeftAlone fails if a request comes within d.
func (s *mockSource) assertLeftAlone(d time.Duration) {
	s.env.t.Helper()
	before := len(s.requests())
	time.Sleep(d)
	s.assertFetches(before)
}

func (s *mockSource) caPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
}

func answerWith(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func answerStatus(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, `{"items": [], "services": []}`) // would empty the list, if it were believed
	}
}

func answerNever(_ http.ResponseWriter, r *http.Request) {
	<-r.Context().Done()
}

func answerEndlessly(w http.ResponseWriter, _ *http.Request) {
	_, err := io.WriteString(w, `{"items": [], "services": [], "padding": "`)
	for chunk := strings.Repeat("x", 1<<16); err == nil; {
		_, err = io.WriteString(w, chunk)
	}
}

// answerBrokenOff sends a valid document that is shorter than announced.
func answerBrokenOff(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "1000")
	_, _ = io.WriteString(w, "items: []\nservices: []\n")
}

// badAnswers are the ways in which a source fails to give a document.
var badAnswers = map[string]http.HandlerFunc{
	"500":            answerStatus(http.StatusInternalServerError),
	"403":            answerStatus(http.StatusForbidden),
	"202":            answerStatus(http.StatusAccepted),
	"timeout":        answerNever,
	"cut-off JSON":   answerWith(`{"services": [], "items": ["a", `),
	"broken-off":     answerBrokenOff,
	"HTML":           answerWith("<!doctype html>\n<html><body>Please sign in</body></html>"),
	"HTML with text": answerWith("<html><body>Error: no healthy upstream</body></html>"),
	"empty":          answerWith(""),
	"endless":        answerEndlessly,
}
