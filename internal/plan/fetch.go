package plan

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/textproto"
	"net/url"
	"slices"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

// FetchRequest is a rendered http input.
type FetchRequest struct {
	URL   string
	Hosts []string
	// Headers include Authorization.
	Headers  map[string]string
	CABundle string
	Insecure bool
	Timeout  time.Duration
	// Key changes when the parent's spec or the request does, which calls for a new fetch.
	Key                string
	Every, GiveUpAfter time.Duration
}

// Answer is the state of an http input.
type Answer struct {
	// Document is the last good answer, or nil.
	Document  *Document
	FetchedAt time.Time
	// Pending is set until the first fetch for the current request has ended.
	Pending bool
	// Error is why the latest fetch failed.
	Error        string
	FailingSince time.Time
	GaveUp       bool
}

// Document is a decoded answer. It is behind a pointer so that sameness is cheap to tell.
type Document struct{ Body any }

func (p *planner) fetch(name string, spec *rule.HTTP, f *frame, hold *Hold) *result {
	var request *FetchRequest
	if hold == nil && !p.deleting() {
		var err error
		request, err = p.fetchRequest(spec, f)
		if hold = f.outcome(err); hold != nil {
			request = nil
		}
	}
	answer := p.View.Fetch(name, request)
	answer.Error = p.Mask.Text(answer.Error)
	switch {
	case hold != nil:
	case answer.Pending && p.Preview == Offline:
		hold = holdf(WaitingForInput, "has no answer; give one with --http %s=FILE", name)
	case answer.Pending:
		hold = &Hold{Reason: WaitingForInput, Message: "is being fetched", Passing: true}
	case answer.GaveUp:
		hold = holdf(FetchFailed, "gave up: %s", answer.Error)
	case answer.Error != "":
		hold = holdf(FetchFailed, "%s", answer.Error)
	}
	r := &result{}
	if hold != nil {
		r = heldInput(name, hold)
	}
	r.answer, r.data = &answer, constant(answer.value())
	return r
}

func (a Answer) value() map[string]any {
	value := map[string]any{"body": nil, "fetchedAt": timestamp(a.FetchedAt), "error": nil, "failingSince": timestamp(a.FailingSince), "gaveUp": a.GaveUp}
	if a.Document != nil {
		value["body"] = a.Document.Body
	}
	if a.Error != "" {
		value["error"] = a.Error
	}
	return value
}

func timestamp(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Format(time.RFC3339)
}

func (p *planner) fetchRequest(spec *rule.HTTP, f *frame) (*FetchRequest, error) {
	const defaultTimeout, longestTimeout, shortestPeriod = 30 * time.Second, 10 * time.Minute, time.Second
	s := &settings{frame: f}
	address := setting[string](s, "url", spec.URL)
	// Errors name the host.
	if parsed, err := url.Parse(address); err == nil && f.secret {
		f.Derived([]any{parsed.Host, parsed.Hostname()})
	}
	request := &FetchRequest{
		URL: address, Hosts: spec.Hosts, Headers: map[string]string{},
		CABundle: setting[string](s, "caBundle", spec.CABundle), Insecure: setting[bool](s, "insecure", spec.Insecure),
		Timeout: min(cmp.Or(s.duration("timeout", spec.Timeout), defaultTimeout), longestTimeout),
		Every:   s.duration("every", spec.Every), GiveUpAfter: s.duration("giveUpAfter", spec.GiveUpAfter),
	}
	if request.Every > 0 {
		request.Every = max(request.Every, shortestPeriod)
	}
	for name, value := range setting[map[string]any](s, "headers", spec.Headers) {
		if value != nil {
			request.Headers[textproto.CanonicalMIMEHeaderKey(name)] = fmt.Sprint(value)
		}
	}
	if token := setting[string](s, "bearerToken", spec.BearerToken); token != "" {
		request.Headers["Authorization"] = "Bearer " + token
	}
	if basic := setting[map[string]any](s, "basicAuth", spec.BasicAuth); basic != nil {
		username, hasUsername := basic["username"].(string)
		password, hasPassword := basic["password"].(string)
		if !hasUsername || !hasPassword {
			s.fail(fmt.Errorf("basicAuth needs the strings username and password, and has %q", slices.Sorted(maps.Keys(basic))))
		}
		request.Headers["Authorization"] = "Basic " + base64.StdEncoding.EncodeToString([]byte(username+":"+password))
	}
	parent := object.Map(p.parentValue().Data)
	request.Key = object.Hash(
		fmt.Sprint(request.URL, request.Hosts, request.Headers, request.CABundle, request.Insecure),
		object.Text(parent, "metadata", "uid"), string(object.Encode(parent["spec"])))
	return request, s.err
}

// resolveFetches keeps every http input on its schedule, also one that no entry reads just now.
func (p *planner) resolveFetches() {
	for _, name := range slices.Sorted(maps.Keys(p.rule().Inputs)) {
		if p.rule().Inputs[name].HTTP == nil {
			continue
		}
		if hold := p.variable(name).hold; hold != nil {
			p.holds = append(p.holds, hold)
		}
	}
}
