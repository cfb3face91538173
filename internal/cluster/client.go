// Package cluster reads and writes the Kubernetes API: discovery, single requests and watches.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

const (
	requestTimeout = time.Minute
	pageSize       = "500"
	acceptMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	acceptList     = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// Client talks to one API server. It hands out objects in their compact form, which is why it uses
// the dynamic client's REST layer directly: the dynamic client would decode each answer into maps.
type Client struct {
	// Dynamic serves the operator's own records, which are few.
	Dynamic dynamic.Interface
	rest    *rest.RESTClient

	mu     sync.Mutex
	groups map[string]*groupVersion
}

// NewClient connects lazily. If mayWrite is given, it is asked before each request that is not a read.
func NewClient(config *rest.Config, mayWrite func(*http.Request) error) (*Client, error) {
	config = dynamic.ConfigFor(config)
	// The server paces us through priority and fairness, whose 429 answers the REST layer obeys.
	config.QPS, config.GroupVersion = -1, nil
	config.UserAgent = object.Manager
	config.WarningHandler = rest.NoWarnings{}
	if mayWrite != nil {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return writeGate{next, mayWrite} })
	}
	restClient, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{Dynamic: dynamic.New(restClient), rest: restClient, groups: map[string]*groupVersion{}}, nil
}

type writeGate struct {
	next     http.RoundTripper
	mayWrite func(*http.Request) error
}

func (g writeGate) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		if err := g.mayWrite(request); err != nil {
			return nil, err
		}
	}
	return g.next.RoundTrip(request)
}

// request addresses the objects of a type in a namespace, or in all.
func (c *Client) request(ctx context.Context, verb string, t object.Type, namespace string) (*rest.Request, error) {
	kind, err := c.Kind(ctx, t)
	if err != nil {
		return nil, err
	}
	return c.rest.Verb(verb).AbsPath(groupPath(t.APIVersion)).
		NamespaceIfScoped(namespace, kind.Namespaced && namespace != "").Resource(kind.Plural), nil
}

func send(ctx context.Context, request *rest.Request) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return "", err
	}
	body, _ := result.Raw()
	// An answer that was cut short must not pass for an object with fewer fields, or a shorter list.
	if !gjson.ValidBytes(body) {
		return "", errors.New("the API server's answer is not JSON")
	}
	return string(body), nil
}

// Get reads one object, and gives nil if it is absent.
func (c *Client) Get(ctx context.Context, t object.Type, ref object.Ref, metadataOnly bool) (*object.Object, error) {
	request, err := c.request(ctx, http.MethodGet, t, ref.Namespace)
	if err != nil {
		return nil, err
	}
	if metadataOnly {
		request.SetHeader("Accept", acceptMetadata)
	}
	body, err := send(ctx, request.Name(ref.Name))
	switch {
	// A 404 from anything but the kind's own handler says nothing about the object.
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && names(err, ref.Name):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w", ref, err)
	}
	return object.Parse(t, body), nil
}

func names(err error, name string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == name
}

// Query selects objects of one type.
type Query struct {
	Type object.Type
	// Namespace is empty for all.
	Namespace, Labels, Fields string
	MetadataOnly              bool
}

func (c *Client) query(ctx context.Context, q Query, accept string) (*rest.Request, error) {
	request, err := c.request(ctx, http.MethodGet, q.Type, q.Namespace)
	if err != nil {
		return nil, err
	}
	for name, selector := range map[string]string{"labelSelector": q.Labels, "fieldSelector": q.Fields} {
		if selector != "" {
			request.Param(name, selector)
		}
	}
	if q.MetadataOnly {
		request.SetHeader("Accept", accept)
	}
	return request, nil
}

// List reads the objects as they are now, and the resourceVersion to watch from.
func (c *Client) List(ctx context.Context, q Query) ([]*object.Object, string, error) {
	var objects []*object.Object
	for next := ""; ; {
		page, err := c.page(ctx, q, pageSize, next)
		if err != nil {
			return nil, "", err
		}
		for _, item := range page.Get("items").Array() {
			objects = append(objects, object.Parse(q.Type, item.Raw))
		}
		metadata := page.Get("metadata")
		if next = metadata.Get("continue").Str; next == "" {
			return objects, metadata.Get("resourceVersion").String(), nil
		}
	}
}

func (c *Client) page(ctx context.Context, q Query, limit, next string) (gjson.Result, error) {
	request, err := c.query(ctx, q, acceptList)
	if err != nil {
		return gjson.Result{}, err
	}
	if next != "" {
		request.Param("continue", next)
	}
	body, err := send(ctx, request.Param("limit", limit))
	if apierrors.IsNotFound(err) {
		// Discovery tells whether the kind is really gone.
		if _, gone := c.rediscover(ctx, q.Type); gone != nil {
			return gjson.Result{}, gone
		}
	}
	if err != nil {
		return gjson.Result{}, fmt.Errorf("cannot list %s: %w", q.Type, err)
	}
	return gjson.Parse(body), nil
}

// Write is a patch of one object.
type Write struct {
	Type      object.Type
	Ref       object.Ref
	PatchType types.PatchType
	Body      []byte
	Manager   string
	Status    bool
	DryRun    bool
}

// Patch sends a patch and returns the object that results. An apply is always forced.
func (c *Client) Patch(ctx context.Context, w Write) (*object.Object, error) {
	request, err := c.request(ctx, http.MethodPatch, w.Type, w.Ref.Namespace)
	if err != nil {
		return nil, err
	}
	request.Name(w.Ref.Name).SetHeader("Content-Type", string(w.PatchType)).Param("fieldManager", w.Manager)
	// Otherwise the server parses the body a second time, for warnings that nobody reads. An apply
	// with an unknown field is refused either way.
	request.Param("fieldValidation", metav1.FieldValidationIgnore)
	if w.PatchType == types.ApplyPatchType {
		request.Param("force", "true")
		// The server reads an apply as YAML, which would refuse some characters and change others.
		w.Body = []byte(document.JSONAsYAML(string(w.Body)))
	}
	if w.Status {
		request.SubResource("status")
	}
	if w.DryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	body, err := send(ctx, request.Body(w.Body))
	if err != nil {
		return nil, err
	}
	return object.Parse(w.Type, body), nil
}

// TryCreate asks what the server would say to creating an object, and creates nothing.
func (c *Client) TryCreate(ctx context.Context, t object.Type, namespace string, body []byte) error {
	request, err := c.request(ctx, http.MethodPost, t, namespace)
	if err == nil {
		_, err = send(ctx, request.Param("dryRun", metav1.DryRunAll).SetHeader("Content-Type", "application/json").Body(body))
	}
	return err
}

// Delete deletes this very object and no later one of its name, and with ifUnchanged no later
// version of it. Its dependents follow, which for a Job is not the default.
func (c *Client) Delete(ctx context.Context, o *object.Object, ifUnchanged bool) error {
	request, err := c.request(ctx, http.MethodDelete, o.Type(), o.Namespace)
	if err == nil {
		preconditions := map[string]any{"uid": o.UID}
		if ifUnchanged {
			preconditions["resourceVersion"] = o.ResourceVersion
		}
		options := map[string]any{"preconditions": preconditions, "propagationPolicy": "Background"}
		_, err = send(ctx, request.Name(o.Name).SetHeader("Content-Type", "application/json").Body(object.Encode(options)))
	}
	return err
}

// ManagedFields reads an object's whole managedFields, which the compact form does not keep, and
// the resourceVersion that they belong to.
func (c *Client) ManagedFields(ctx context.Context, o *object.Object) (entries []any, resourceVersion string, err error) {
	request, err := c.request(ctx, http.MethodGet, o.Type(), o.Namespace)
	if err != nil {
		return nil, "", err
	}
	body, err := send(ctx, request.Name(o.Name).SetHeader("Accept", acceptMetadata))
	metadata := object.Get(object.Decode(body), "metadata")
	return object.List(metadata, "managedFields"), object.Text(metadata, "resourceVersion"), err
}
