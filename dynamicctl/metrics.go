package dynamicctl

import (
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/dynamicctl/dynamicctl/internal/plan"
)

// metrics counts as things happen. Gauges are read off the tasks at each scrape, so that they go
// when their parent does.
type metrics struct {
	operator                         *operator
	registry                         *prometheus.Registry
	passes, writes, reloads, fetches *prometheus.CounterVec
	passSeconds                      prometheus.Histogram
	fileProblems                     atomic.Int64
}

func newMetrics(o *operator) *metrics {
	m := &metrics{operator: o, registry: prometheus.NewRegistry()}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		m.registry.MustRegister(vector)
		return vector
	}
	m.passes = counter("dynamicctl_passes_total", "Visits to a parent, by whether they ended in success or in error.", "rule", "result")
	m.writes = counter("dynamicctl_writes_total", "Writes to parents and children.", "rule", "verb")
	m.reloads = counter("dynamicctl_reloads_total", "Readings of the rules that found a change.", "result")
	m.fetches = counter("dynamicctl_http_requests_total", "Requests of http inputs, by class of status.", "rule", "input", "status")
	m.passSeconds = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "dynamicctl_pass_seconds", Help: "How long passes take.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	})
	m.registry.MustRegister(m.passSeconds, m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func result(failed bool) string {
	if failed {
		return "error"
	}
	return "success"
}

func (m *metrics) countPass(rule string, failed bool, took time.Duration) {
	m.passes.WithLabelValues(rule, result(failed)).Inc()
	m.passSeconds.Observe(took.Seconds())
}

func (m *metrics) countWrite(rule string, verb plan.Verb) {
	m.writes.WithLabelValues(rule, string(verb)).Inc()
}

func (m *metrics) countFetch(rule, input, class string) {
	m.fetches.WithLabelValues(rule, input, class).Inc()
}

func (m *metrics) countReload(problems int) {
	m.reloads.WithLabelValues(result(problems > 0)).Inc()
	m.fileProblems.Store(int64(problems))
}

func (m *metrics) forget(rule string) {
	for _, vector := range []*prometheus.CounterVec{m.passes, m.writes, m.fetches} {
		vector.DeletePartialMatch(prometheus.Labels{"rule": rule})
	}
}

// Describe sends nothing, as the rules' gauges are not known beforehand.
func (m *metrics) Describe(chan<- *prometheus.Desc) {}

// Collect sends the gauges.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	sums := gaugeSums{series: map[string]*plan.Gauge{}, help: map[string]string{}}
	problems := float64(m.fileProblems.Load())
	for _, r := range m.operator.allRunners() {
		if r.failing.Load() || len(r.unwatchable()) > 0 {
			problems++
		}
		sums.addRule(r)
	}
	leader := plan.Gauge{Name: "dynamicctl_leader", Help: "1 if this process writes, 0 if it stands by."}
	if m.operator.leading.Load() {
		leader.Value = 1
	}
	if shard := m.operator.Shard; shard != "" {
		leader.Labels = map[string]string{"shard": shard}
	}
	sums.add(leader)
	sums.add(plan.Gauge{Name: "dynamicctl_queue_depth", Help: "Parents that wait for a pass.", Value: float64(m.operator.queue.Len())})
	sums.add(plan.Gauge{Name: "dynamicctl_rule_errors", Help: "Mistakes in rule files, and rules that cannot be put in force or cannot watch a kind.", Value: problems})
	for _, gauge := range sums.series {
		description := prometheus.NewDesc(gauge.Name, sums.help[gauge.Name], nil, gauge.Labels)
		if metric, err := prometheus.NewConstMetric(description, prometheus.GaugeValue, gauge.Value); err == nil {
			out <- metric
		}
	}
}

// gaugeSums adds up gauges with the same name and labels, since two such would fail the whole scrape.
type gaugeSums struct {
	series map[string]*plan.Gauge
	help   map[string]string
}

func (s gaugeSums) add(gauge plan.Gauge) {
	key := fmt.Sprintf("%s%q", gauge.Name, gauge.Labels) // fmt sorts the keys.
	if known := s.series[key]; known != nil {
		known.Value += gauge.Value
		return
	}
	s.series[key], s.help[gauge.Name] = &gauge, max(s.help[gauge.Name], gauge.Help)
}

func (s gaugeSums) addRule(r *runner) {
	revisions := r.revisions.Load()
	for _, t := range r.allTasks() {
		last := t.outcome.Load()
		if last == nil {
			continue
		}
		s.add(plan.Gauge{Name: "dynamicctl_parents", Help: "Parents, by readiness.", Value: 1, Labels: map[string]string{
			"rule": r.name, "ready": strconv.FormatBool(last.Ready), "reason": string(last.Reason),
		}})
		for _, gauge := range last.gauges {
			s.add(gauge)
		}
		if canary := revisions.Canary; canary != nil {
			phase := "stable"
			if canary.OnTrial(t.key) {
				phase = "trial"
			} else if canary.Failure != "" {
				phase = "failed"
			}
			s.add(plan.Gauge{
				Name: "dynamicctl_canary_parents", Value: 1, Labels: map[string]string{"rule": r.name, "revision": last.revision, "phase": phase},
				Help: "Parents of a rule with a canary, by the revision they are on. The phase is stable, trial, or failed after a candidate was stopped.",
			})
		}
	}
}
