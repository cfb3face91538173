package dynamicctl

import (
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dynamicctl/dynamicctl/internal/live"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
)

// progressDelay is how long a status that only reports progress may wait. A child that is ready
// within it costs one status write, not two.
const progressDelay = time.Second

// report ends a pass: it writes the status, and tells Events, metrics and the canary. The problem
// is what kept the plan from being executed, if anything did.
func (p *pass) report(last *plan.Plan, problem error) error {
	if problem != nil {
		last.Fail(plan.Hold{Reason: plan.ApplyFailed, Message: problem.Error(), Transient: live.IsTransient(problem)})
	}
	verdict := last.Verdict()
	var wrote bool
	var err error
	if !p.deferStatus(last) {
		status := last.Status()
		if wrote, err = p.writeStatus(status.Write); errors.Is(err, live.ErrStale) {
			return err
		}
		if verdict = status.Verdict; err != nil {
			last.Fail(plan.Hold{Reason: plan.ApplyFailed, Message: "the parent: " + live.Describe(status.Write, err), Transient: live.IsTransient(err)})
			verdict, err = last.Verdict(), errors.New(last.Mask.Text(err.Error()))
		}
	}
	if last.Parent != nil && !wrote {
		p.seenVersion = last.Parent.ResourceVersion
	}
	p.troubled = p.troubled || verdict.Retry
	p.wakes = append(p.wakes, last.Wake)

	// After a restart, a status that needed no write shows that its failure is old news.
	known := p.outcome.Load() == nil && last.Rule.WritesStatus() && !wrote && err == nil
	p.announce(last.Parent, verdict, known)
	p.publish(last, verdict)
	return err
}

func (p *pass) deferStatus(last *plan.Plan) bool {
	// The children's own controllers may be waiting for a rollout's stage to show.
	if !last.Rule.WritesStatus() || !last.Verdict().Passing || last.Rollout.Active {
		p.statusDue = time.Time{}
		return false
	}
	if p.statusDue.IsZero() {
		p.statusDue = time.Now().Add(progressDelay)
	}
	if time.Now().Before(p.statusDue) {
		p.wakes = append(p.wakes, p.statusDue)
		return true
	}
	p.statusDue = time.Time{}
	return false
}

func (p *pass) writeStatus(action *plan.Action) (wrote bool, err error) {
	if action == nil {
		return false, nil
	}
	key := brakeKey{action.Ref, p.runner.name + "/parent", true}
	if until := p.runner.brakes.until(key, action.Live.UID, statusPace); !until.IsZero() {
		p.wakes = append(p.wakes, until)
		return false, nil
	}
	written, err := p.write(action)
	if err != nil {
		return false, err
	}
	p.runner.brakes.charge(key, action.Live.UID, statusPace)
	if p.seenVersion = written.ResourceVersion; p.revisions.Latest.ReadsStatus || p.revisions.Stable.ReadsStatus {
		p.wake("its status changed", false)
	}
	return true, nil
}

// announce logs, and records as Events, each new failure and the recovery from it.
func (p *pass) announce(parent *object.Object, verdict plan.Verdict, known bool) {
	log := func(level zerolog.Level) {
		p.logger(level).Str("reason", string(verdict.Reason)).Msg(verdict.Message)
	}
	switch complains := len(verdict.Errors) > 0 || verdict.Reason == plan.PruneHeld; {
	case complains && p.complaint != verdict.Message:
		log(zerolog.WarnLevel)
		if p.complaint = verdict.Message; !known {
			p.runner.event(parent, warning, string(verdict.Reason), verdict.Message)
		}
	case !complains && verdict.Ready && p.complaint != "":
		log(zerolog.InfoLevel)
		p.complaint = ""
		p.runner.event(parent, normal, string(verdict.Reason), verdict.Message)
	}
}

func (p *pass) publish(last *plan.Plan, verdict plan.Verdict) {
	result := &outcome{Verdict: verdict, revision: last.Rule.Revision}
	if before := p.outcome.Load(); last.Suspended && before != nil {
		result.gauges = before.gauges
	} else if p.runner.MetricsAddr != "" && !last.Suspended {
		var err error
		if result.gauges, err = last.Gauges(); err != nil && len(p.changes) > 0 {
			p.logger(zerolog.WarnLevel).Msg(last.Mask.Text(err.Error()))
		}
	}
	if p.outcome.Store(result); p.revisions.Canary.Running() {
		p.runner.poke()
	}
}

// mostLogged is how many objects one line of the log names.
const mostLogged = 10

// log writes one line for a pass that changed something or went wrong.
func (p *pass) log(err error) {
	if err != nil && p.runner.ctx.Err() == nil {
		p.logger(zerolog.ErrorLevel).Err(err).Msg("the pass failed, and will be tried again")
	}
	if len(p.changes) > mostLogged {
		p.changes = append(p.changes[:mostLogged], fmt.Sprintf("and %d more", len(p.changes)-mostLogged))
	}
	if len(p.changes) > 0 {
		p.logger(zerolog.InfoLevel).Strs("changes", p.changes).Str("why", p.why).Msg("changed")
	}
}

func (p *pass) logger(level zerolog.Level) *zerolog.Event {
	event := p.runner.Log.WithLevel(level).Str("rule", p.runner.name)
	if p.key != "" {
		event.Str("parent", p.key)
	}
	return event
}

// The types of Event.
const (
	normal  = "Normal"
	warning = "Warning"
)

// event records an Event on a parent. It is sent only on a change, so it needs none of the
// aggregation that client-go's recorder, and its typed client, would bring.
func (r *runner) event(parent *object.Object, eventType, reason, message string) {
	if parent == nil {
		return
	}
	namespace, now := parent.Namespace, time.Now().UTC().Format(time.RFC3339)
	if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	event := object.Merge(object.Event.New(namespace, fmt.Sprintf("%s.%x", object.DNSLabel(parent.Name), time.Now().UnixNano())), map[string]any{
		"involvedObject": map[string]any{
			"apiVersion": parent.APIVersion, "kind": parent.Kind, "namespace": parent.Namespace, "name": parent.Name, "uid": parent.UID,
		},
		"type": eventType, "reason": reason, "message": message, "count": int64(1), "firstTimestamp": now, "lastTimestamp": now,
		"source": map[string]any{"component": object.Manager}, "reportingComponent": object.Domain + r.name,
	})
	events := r.cache.Dynamic.Resource(schema.GroupVersionResource{Version: "v1", Resource: "events"}).Namespace(namespace)
	if _, err := events.Create(r.ctx, &unstructured.Unstructured{Object: event}, metav1.CreateOptions{}); err != nil {
		r.Log.Debug().Err(err).Str("rule", r.name).Msg("cannot record an Event")
	}
}
