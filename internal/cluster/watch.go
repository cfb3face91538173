package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/dynamicctl/dynamicctl/internal/plan"
)

// follower is the receiving end of a watch.
type follower interface {
	// restart reads the present state, and returns the resourceVersion to watch from.
	restart(ctx context.Context) (string, error)
	// fail is told why the state is unknown.
	fail(err error)
	// event is given an object as JSON.
	event(deleted bool, json, resourceVersion string)
}

// isNews tells whether a failure means something else to a plan than the one before it, if any.
func isNews(before, failure error) bool {
	return before == nil || errors.Is(failure, plan.ErrNotInstalled) != errors.Is(before, plan.ErrNotInstalled)
}

// errExpired says that a watch cannot go on from where it was.
var errExpired = errors.New("the watch must start again")

// follow lists and watches until the context ends. It does the job of client-go's reflector, which
// would decode each event, could not start without listing everything, and takes minutes to notice
// a stalled watch.
func (c *Cache) follow(ctx context.Context, q Query, f follower) {
	const failuresToReport = 3
	version, failures := "", 0
	backoff := newBackoff()
	for ctx.Err() == nil {
		started := time.Now()
		var err error
		if version == "" {
			if version, err = f.restart(ctx); err != nil {
				f.fail(err)
			}
		}
		if c.WatchTimeout == 0 {
			return
		}
		if err == nil {
			if version, err = c.watch(ctx, q, version, f); errors.Is(err, errExpired) {
				version = ""
			}
			if failures++; err == nil || ctx.Err() != nil {
				failures = 0
			} else if failures == failuresToReport && c.Trouble != nil {
				c.Trouble(q.Type, err)
			}
		}
		if time.Since(started) > time.Second {
			backoff = newBackoff()
			continue
		}
		select {
		case <-ctx.Done():
		case <-time.After(backoff.Step()):
		}
		if errors.Is(err, plan.ErrNotInstalled) {
			_, _ = c.rediscover(ctx, q.Type) // The next restart reports what it found.
		}
	}
}

func newBackoff() wait.Backoff {
	return wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: math.MaxInt, Cap: 1600 * time.Millisecond}
}

// watch passes events on until the watch ends, and returns the version that it has reached.
func (c *Cache) watch(ctx context.Context, q Query, version string, f follower) (string, error) {
	// The server ends the watch in time, so one that outlasts the deadline has stalled.
	ctx, cancel := context.WithTimeout(ctx, c.WatchTimeout+min(c.WatchTimeout/2, 5*time.Second))
	defer cancel()
	request, err := c.query(ctx, q, acceptMetadata)
	if err != nil {
		return "", err
	}
	stream, err := request.Param("watch", "true").Param("resourceVersion", version).Param("allowWatchBookmarks", "true").
		Param("timeoutSeconds", strconv.Itoa(max(1, int(c.WatchTimeout.Seconds())))).Stream(ctx)
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code < 500 && status.ErrStatus.Code != http.StatusTooManyRequests {
		return "", fmt.Errorf("%w: %w", errExpired, err)
	} else if err != nil {
		return version, err
	}
	defer stream.Close()
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return version, nil
		} else if err != nil {
			return version, err
		}
		kind, json := gjson.Get(line, "type").Str, gjson.Get(line, "object")
		if kind == "ERROR" || !json.IsObject() {
			return "", errExpired
		}
		if version = strings.Clone(json.Get("metadata.resourceVersion").Str); kind != "BOOKMARK" {
			f.event(kind == "DELETED", json.Raw, version)
		}
	}
}

// newer tells whether one resourceVersion of a type comes after another. Where a server's versions
// are not numbers, any other version counts as newer.
func newer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return order > 0 || err != nil && version != than
}
