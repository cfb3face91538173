package localcluster

import (
	"bytes"
	"context"
	"fmt"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// A RequestClass is one series of the API server's request counter.
// Verb is the server's own word: GET, LIST, WATCH, POST, PUT, PATCH, APPLY or DELETE.
type RequestClass struct{ Verb, Group, Resource, Subresource string }

// RequestCounts says how many requests for resources the API server has answered, from all clients.
// A watch counts when it ends.
type RequestCounts map[RequestClass]int

// RequestCounts reads the API server's own counters.
func (c *Cluster) RequestCounts(ctx context.Context) (RequestCounts, error) {
	text, err := c.Get(ctx, "/metrics", "text/plain")
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("parse the API server's metrics: %w", err)
	}
	counts := RequestCounts{}
	for _, series := range families["apiserver_request_total"].GetMetric() {
		labels := map[string]string{}
		for _, label := range series.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		if labels["resource"] != "" {
			class := RequestClass{labels["verb"], labels["group"], labels["resource"], labels["subresource"]}
			counts[class] += int(series.GetCounter().GetValue())
		}
	}
	return counts, nil
}

// ServerPIDs are the process ids of etcd and the API server.
func (c *Cluster) ServerPIDs() []int { return []int{c.etcd.Process.Pid, c.apiServer.Process.Pid} }

// Since returns what was added after the earlier reading.
func (counts RequestCounts) Since(earlier RequestCounts) RequestCounts {
	added := RequestCounts{}
	for class, n := range counts {
		if n > earlier[class] {
			added[class] = n - earlier[class]
		}
	}
	return added
}
