package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// The benchmark shares its cores with what it measures, so it speaks plain HTTP and decodes nothing.
const (
	namespaces  = "/api/v1/namespaces"
	configMaps  = "/api/v1/namespaces/default/configmaps"
	secrets     = "/api/v1/namespaces/default/secrets"
	services    = "/api/v1/namespaces/default/services"
	pods        = "/api/v1/namespaces/default/pods"
	deployments = "/apis/apps/v1/namespaces/default/deployments"
	webApps     = "/apis/example.com/v1/namespaces/default/webapps"
)

// noWarnings spares the server a second parse of each write, as dynamicctl does.
const noWarnings = "fieldValidation=Ignore"

// A condition is a question about an object.
type condition func(object gjson.Result) bool

// is asks whether the field at a gjson path has this value.
func is(path, value string) condition {
	return func(object gjson.Result) bool { return object.Get(path).String() == value }
}

// open returns the body of a successful answer, and otherwise fails the lab and returns an empty one.
func (l *lab) open(ctx context.Context, method, path, contentType, body string) io.ReadCloser {
	req, err := http.NewRequestWithContext(ctx, method, l.Config.Host+path, strings.NewReader(body))
	if !l.ok(err) {
		return http.NoBody
	}
	req.Header.Set("Content-Type", contentType)
	resp, err := l.http.Do(req)
	if err != nil {
		if ctx.Err() == nil {
			l.fail(err)
		}
		return http.NoBody
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer resp.Body.Close()
		message, _ := io.ReadAll(resp.Body)
		l.fail(fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, message))
		return http.NoBody
	}
	return resp.Body
}

func (l *lab) send(method, path, contentType, body string) gjson.Result {
	answer := l.open(l.ctx, method, path, contentType, body)
	defer answer.Close()
	object, err := io.ReadAll(answer)
	l.ok(err)
	return gjson.ParseBytes(object)
}

// apply applies a JSON object, given as a format and its arguments, server-side.
func (l *lab) apply(collection, format string, args ...any) gjson.Result {
	body := fmt.Sprintf(format, args...)
	path := collection + "/" + gjson.Get(body, "metadata.name").Str + "?fieldManager=bench&force=true&" + noWarnings
	return l.send(http.MethodPatch, path, "application/apply-patch+yaml", body)
}

func (l *lab) patch(path, format string, args ...any) {
	l.send(http.MethodPatch, path+"?"+noWarnings, "application/merge-patch+json", fmt.Sprintf(format, args...))
}

// install applies manifests, and waits until the collection is served.
func (l *lab) install(manifests, collection string) {
	for l.ok(l.Apply(l.ctx, manifests)) {
		if _, err := l.Get(l.ctx, collection, ""); err == nil {
			return
		}
	}
}

// watch opens a watch, and then calls visit in the background for each object and each change, until
// visit returns false. The returned function waits for that. Objects may be visited again.
func (l *lab) watch(collection, query string, visit func(object gjson.Result) bool) (wait func()) {
	ctx, finish := context.WithCancel(l.ctx)
	open := func() io.ReadCloser {
		return l.open(ctx, http.MethodGet, collection+"?watch=true&resourceVersion=0&"+query, "", "")
	}
	stream := open()
	l.background.Go(func() {
		// The server ends a watch that falls behind.
		for ; ctx.Err() == nil; stream = open() {
			events := bufio.NewScanner(stream)
			events.Buffer(nil, 4<<20)
			for events.Scan() && ctx.Err() == nil {
				if !visit(gjson.GetBytes(events.Bytes(), "object")) {
					finish()
				}
			}
			_ = stream.Close()
		}
		_ = stream.Close()
	})
	return func() { <-ctx.Done() }
}

// expect returns a function that waits until n objects have met the condition.
func (l *lab) expect(collection, query string, n int, met condition) (wait func()) {
	seen := map[string]bool{}
	return l.watch(collection, query, func(object gjson.Result) bool {
		if met(object) {
			seen[strings.Clone(object.Get("metadata.uid").Str)] = true
		}
		return len(seen) < n
	})
}

// latency returns the milliseconds from the start of cause until one object has changed to meet the condition.
func (l *lab) latency(collection, name string, met condition, cause func()) float64 {
	current := l.send(http.MethodGet, collection+"/"+name, "", "").Get("metadata.resourceVersion").Int()
	wait := l.expect(collection, "fieldSelector=metadata.name%3D"+name, 1, func(object gjson.Result) bool {
		return object.Get("metadata.resourceVersion").Int() > current && met(object)
	})
	start := time.Now()
	cause()
	wait()
	return millisecondsSince(start)
}
