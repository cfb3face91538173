package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

// groupVersion is what discovery said about one apiVersion. Only those that rules name are asked
// for, so a broken API service elsewhere does not matter.
type groupVersion struct {
	// asking is held during a request, so that callers share it.
	asking sync.Mutex

	mu      sync.Mutex
	kinds   map[string]schema.Kind
	aliases map[string][]string
	err     error
	asked   time.Time
}

// missingFor is how long Kind believes that a kind is missing. A watch that waits for it asks sooner.
const missingFor = 3 * time.Second

func groupPath(apiVersion string) string {
	if strings.Contains(apiVersion, "/") {
		return "/apis/" + apiVersion
	}
	return "/api/" + apiVersion
}

func (c *Client) group(apiVersion string) *groupVersion {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.groups[apiVersion] == nil {
		c.groups[apiVersion] = &groupVersion{}
	}
	return c.groups[apiVersion]
}

func (g *groupVersion) lookup(t object.Type) (kind schema.Kind, asked time.Time, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	kind, found := g.kinds[t.Kind]
	switch {
	case found:
		return kind, g.asked, nil
	case g.err != nil:
		return kind, g.asked, fmt.Errorf("cannot look up the kind %s: %w", t, g.err)
	}
	known := slices.Collect(maps.Keys(g.kinds))
	return kind, g.asked, fmt.Errorf("the kind %s %w%s", t, plan.ErrNotInstalled, document.Suggest(t.Kind, known))
}

// Kind looks a type up. Its error wraps plan.ErrNotInstalled if the server does not have it.
func (c *Client) Kind(ctx context.Context, t object.Type) (schema.Kind, error) {
	kind, asked, err := c.group(t.APIVersion).lookup(t)
	if err == nil || time.Since(asked) < missingFor {
		return kind, err
	}
	return c.rediscover(ctx, t)
}

func (c *Client) rediscover(ctx context.Context, t object.Type) (schema.Kind, error) {
	g, started := c.group(t.APIVersion), time.Now()
	g.asking.Lock()
	defer g.asking.Unlock()
	if kind, asked, err := g.lookup(t); asked.After(started) {
		return kind, err
	}
	body, err := send(ctx, c.rest.Get().AbsPath(groupPath(t.APIVersion)))
	g.mu.Lock()
	if g.asked, g.err = time.Now(), nil; err == nil || apierrors.IsNotFound(err) {
		g.read(t.APIVersion, gjson.Get(body, "resources"))
	} else {
		g.err = err
	}
	g.mu.Unlock()
	kind, _, err := g.lookup(t)
	return kind, err
}

func (g *groupVersion) read(apiVersion string, resources gjson.Result) {
	g.kinds, g.aliases = map[string]schema.Kind{}, map[string][]string{}
	served := map[string]bool{}
	for _, name := range resources.Get("#.name").Array() {
		served[name.Str] = true
	}
	for _, resource := range resources.Array() {
		plural, name := resource.Get("name").Str, strings.Clone(resource.Get("kind").Str)
		if strings.Contains(plural, "/") {
			continue
		}
		g.kinds[name] = schema.Kind{
			Type: object.Type{APIVersion: apiVersion, Kind: name}, Plural: strings.Clone(plural),
			Namespaced: resource.Get("namespaced").Bool(), HasStatus: served[plural+"/status"],
		}
		g.aliases[name] = []string{strings.ToLower(name), plural, resource.Get("singularName").Str}
		for _, short := range resource.Get("shortNames").Array() {
			g.aliases[name] = append(g.aliases[name], short.Str)
		}
	}
}

// Aliases lists the names by which kubectl knows a type that has been looked up, in lower case.
func (c *Client) Aliases(t object.Type) []string {
	g := c.group(t.APIVersion)
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.aliases[t.Kind]
}

// Served finds a version at which a kind is served, since the one that was recorded may be gone.
func (c *Client) Served(ctx context.Context, t object.Type) (object.Type, error) {
	_, err := c.Kind(ctx, t)
	if !errors.Is(err, plan.ErrNotInstalled) || t.GroupKind().Group == "" {
		return t, err
	}
	body, problem := send(ctx, c.rest.Get().AbsPath("/apis", t.GroupKind().Group))
	if problem != nil && !apierrors.IsNotFound(problem) {
		return t, problem
	}
	for _, version := range gjson.Get(body, "versions.#.groupVersion").Array() {
		other := object.Type{APIVersion: version.Str, Kind: t.Kind}
		if _, problem := c.Kind(ctx, other); !errors.Is(problem, plan.ErrNotInstalled) {
			return other, problem
		}
	}
	return t, err
}
