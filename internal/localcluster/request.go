package localcluster

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// A Request is one call to the API server, as a Proxy saw it.
type Request struct {
	Time time.Time
	// Verb is get, list, watch, create, update, patch, apply or delete; or discover, for a path that names no resource.
	Verb                                          string
	Group, Resource, Subresource, Namespace, Name string
	URL                                           *url.URL
	Body                                          string
	// Status is the HTTP status of the answer, or 0 while there is none.
	Status int
}

// IsWrite reports whether the request asks for a change. A dry run does not.
func (r Request) IsWrite() bool {
	return !slices.Contains([]string{"get", "list", "watch", "discover"}, r.Verb) &&
		!r.URL.Query().Has("dryRun") && !strings.Contains(r.Body, `"dryRun":["All"]`)
}

func (r Request) String() string {
	target := cmp.Or(path.Join(r.Resource, r.Namespace, r.Name, r.Subresource), r.URL.Path)
	return fmt.Sprintf("%s %s %s: %d", r.Time.Format("15:04:05.000"), r.Verb, target, r.Status)
}

// Requests is a sequence of requests in the order of arrival.
type Requests []Request

// Where returns the requests that keep accepts.
func (rs Requests) Where(keep func(Request) bool) Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return !keep(r) })
}

// Writes returns the requests that ask for a change, except the renewal of Leases.
func (rs Requests) Writes() Requests {
	return rs.Where(func(r Request) bool { return r.IsWrite() && r.Resource != "leases" })
}

// Verb returns the requests with one of the verbs.
func (rs Requests) Verb(verbs ...string) Requests {
	return rs.Where(func(r Request) bool { return slices.Contains(verbs, r.Verb) })
}

// Resource returns the requests for one of the resources, such as "configmaps".
func (rs Requests) Resource(resources ...string) Requests {
	return rs.Where(func(r Request) bool { return slices.Contains(resources, r.Resource) })
}

// Named returns the requests for objects of that name.
func (rs Requests) Named(name string) Requests {
	return rs.Where(func(r Request) bool { return r.Name == name })
}

// Bodies returns all that the requests sent, a line each.
func (rs Requests) Bodies() string {
	var lines strings.Builder
	for _, r := range rs {
		fmt.Fprintln(&lines, r.Body)
	}
	return lines.String()
}

func (rs Requests) String() string {
	var lines strings.Builder
	for _, r := range rs {
		fmt.Fprintln(&lines, r)
	}
	return lines.String()
}

func parseRequest(req *http.Request, body []byte) Request {
	r := Request{Time: time.Now(), Verb: "discover", URL: req.URL, Body: string(body)}
	parts := strings.Split(strings.Trim(req.URL.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		parts = parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		r.Group, parts = parts[1], parts[3:]
	default:
		return r
	}
	if parts[0] == "namespaces" && len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
		r.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	r.Resource, r.Name, r.Subresource = parts[0], parts[1], parts[2]

	switch watch := req.URL.Query().Get("watch"); {
	case watch == "true" || watch == "1":
		r.Verb = "watch"
	case req.Method == http.MethodGet && r.Name == "":
		r.Verb = "list"
	case req.Method == http.MethodPost:
		r.Verb = "create"
	case req.Method == http.MethodPut:
		r.Verb = "update"
	case req.Header.Get("Content-Type") == string(types.ApplyYAMLPatchType):
		r.Verb = "apply"
	default:
		r.Verb = strings.ToLower(req.Method)
	}
	return r
}
