package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

// SkipStagesAnnotation, set to a parent's generation, lets that generation through unstaged.
const SkipStagesAnnotation = object.Domain + "skip-stages"

// Rollout is how far an upgrade has come.
type Rollout struct {
	Active bool
	// Stage is the first that is not up to date and ready.
	Stage int
	// News describes the step that storing this plan's State takes, or is "".
	News string
}

func (r Rollout) value() map[string]any {
	if !r.Active {
		return map[string]any{"active": false, "stage": nil}
	}
	return map[string]any{"active": true, "stage": r.Stage}
}

// stage is the entries of one stage, and their children.
type stage struct {
	entries  []*Entry
	children []*Child
	// pending are the children whose trigger has changed.
	pending []*Child
}

func (s stage) done() bool {
	return !slices.ContainsFunc(s.entries, func(e *Entry) bool { return !e.ready() })
}

// planRollout advances the rollout's state, and gives each child that must wait for it a stageHold.
func (p *planner) planRollout() {
	if p.rule().Rollout == nil {
		p.state.Installed, p.state.Active = false, nil
		return
	}
	stages, target := p.collectStages()
	current := slices.IndexFunc(stages, func(s stage) bool { return !s.done() })
	anyPending := slices.ContainsFunc(stages, func(s stage) bool { return len(s.pending) > 0 })
	switch {
	case current < 0:
		if p.state.Active != nil {
			p.Rollout.News = "the rollout is complete"
		}
		p.state.Active = nil
		p.state.Installed = p.state.Installed || slices.ContainsFunc(stages, func(s stage) bool { return len(s.children) > 0 })
		return
	case p.state.Active == nil && (!anyPending || !p.installed()):
		return
	case p.state.Active == nil:
		p.state.Installed, p.state.Active = true, &progress{Stage: -1, Front: current}
		p.state.Wave++
	}

	active := p.state.Active
	if active.Stage != current {
		p.Rollout.News = "the rollout is at " + p.describeStage(current)
	}
	if active.Stage != current || active.Target != target {
		active.Stage, active.Target, active.Since = current, target, p.Now.UTC().Truncate(time.Second)
	}
	p.Rollout.Active, p.Rollout.Stage = true, current
	p.admit(stages, current)
	p.checkTimeout(stages[current])
}

// installed also trusts a Ready condition, since kubectl replace keeps the status but drops our state.
func (p *planner) installed() bool {
	return p.state.Installed || child.Condition(p.parent().Field("status.conditions"), "Ready")["status"] == "True"
}

func (p *planner) collectStages() (stages []stage, target string) {
	stages = make([]stage, len(p.rule().Rollout.Stages))
	var triggers []string
	for _, entry := range p.Entries {
		if entry.Stage < 0 {
			continue
		}
		s := &stages[entry.Stage]
		s.entries, s.children = append(s.entries, entry), append(s.children, entry.Children...)
		provisional := p.firstLagging(entry.Uses) != nil
		for _, c := range entry.Children {
			if c.Hold != nil {
				continue
			}
			p.evaluateTrigger(c)
			triggers = append(triggers, c.trigger)
			changed := c.standing == adoptable && p.Preview != Offline || c.standing == ours && c.claim.Render != c.hash && c.claim.Trigger != c.trigger
			if changed && c.Hold == nil && !provisional {
				s.pending = append(s.pending, c)
			}
		}
	}
	return stages, object.Hash(triggers...)
}

func (p *planner) evaluateTrigger(c *Child) {
	trigger := p.rule().Rollout.Trigger
	if trigger == nil {
		c.trigger = c.hash
		return
	}
	f := p.childFrame(c, c.Body, nil)
	outputs, err := trigger.Outputs(f)
	c.trigger, c.Hold = object.Hash(string(object.Encode(outputs))), f.outcome(err)
}

// admit decides which pending children may change now.
func (p *planner) admit(stages []stage, current int) {
	active := p.state.Active
	skip := p.parent().Annotation(SkipStagesAnnotation) == strconv.Itoa(p.parent().Generation)
	var broken []*Child
	if active.Front >= 0 && active.Front < len(stages) {
		broken = slices.DeleteFunc(slices.Clone(stages[active.Front].pending), func(c *Child) bool { return !p.brokenByRollout(c) })
	}
	room := p.rule().Rollout.MaxUnavailable.Of(len(stages[current].children))
	for _, c := range stages[current].children {
		if c.Live != nil && !c.Health().Ready && !slices.Contains(stages[current].pending, c) {
			room--
		}
	}
	for number, s := range stages {
		for _, c := range s.pending {
			switch c.staged = true; {
			case skip || slices.Contains(broken, c):
			case len(broken) > 0:
				c.stageHold = waitf("waits for %s, which the last change broke", broken[0].SeenFrom(p.Namespace()))
			case number > current:
				c.stageHold = waitf("is in stage %d, and the rollout is at stage %d", number, current)
			case room <= 0:
				c.stageHold = waitf("waits for others of its stage, as maxUnavailable says")
			case p.wait(c) == nil:
				active.Front = number
				room--
			}
		}
	}
}

// brokenByRollout tells whether this rollout changed a child that is not ready as it is, and that
// could be changed again. Earlier stages may depend on it, so it must not wait for them.
func (p *planner) brokenByRollout(c *Child) bool {
	return c.standing == ours && c.claim.Wave == p.state.Wave && !c.Live.Deleting &&
		!p.healthOf(c, c.Live, p.Memo.of(c.Live).value()).Ready && p.wait(c) == nil
}

func (p *planner) checkTimeout(current stage) {
	timeout := p.rule().Rollout.Timeout
	if timeout == 0 {
		return
	}
	// Since is cut to whole seconds, and the stage must get no less than its timeout.
	if deadline := p.state.Active.Since.Add(timeout + time.Second); p.Now.Before(deadline) {
		p.Wake = deadline
		return
	}
	hold := holdf(RolloutTimeout, "not ready after %v", timeout)
	if c := first(current.children, func(c *Child) bool { return !c.Health().Ready }); c != nil {
		hold.Message += fmt.Sprintf(": %s %s", c.SeenFrom(p.Namespace()), c.Health().Message)
	}
	p.holds = append(p.holds, hold)
}

func (p *planner) describeStage(number int) string {
	return fmt.Sprintf("stage %d (%s)", number, strings.Join(p.rule().Rollout.Stages[number], ", "))
}
