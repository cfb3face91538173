package rule

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

// reserved maps the engine's own variables to where they exist.
var reserved = map[string]string{
	"parent":  "everywhere",
	"item":    "in an entry with from",
	"child":   "in waitFor, ready and rollout.trigger",
	"live":    "in waitFor and ready",
	"rollout": "in waitFor, status and metrics",
	"ready":   "in status and metrics",
}

var nameForm = regexp.MustCompile(`^[A-Za-z_][-A-Za-z0-9_]{0,99}$`)

// link resolves names, orders the entries and works out what each depends on.
func (c *compiler) link() {
	c.declare()
	c.checkReferences()
	if !c.order() {
		return
	}
	for _, e := range c.Entries {
		c.relate(e)
	}
	c.assignStages()
	c.findStatusReaders()
}

func (c *compiler) declare() {
	c.entries = map[string]*Entry{}
	declared := map[string]document.Position{}
	declare := func(name string, at document.Node, needsVariable bool) bool {
		first, taken := declared[name]
		switch {
		case !nameForm.MatchString(name) || needsVariable && strings.Contains(name, "-"):
			c.errorf(at, "%q cannot name a jq variable; use letters, digits and _", name)
		case reserved[name] != "" || name == "ENV":
			c.errorf(at, "the name %s is reserved", name)
		case taken:
			c.errorf(at, "the name %s is already used on line %d; lets, inputs and ids share one namespace", name, first.Line)
		default:
			declared[name] = at.Position()
			return true
		}
		return false
	}
	for _, key := range []string{"let", "inputs"} {
		for _, field := range c.Source.Get("spec", key).Fields() {
			declare(field.Name, field.Key, true)
		}
	}
	for _, e := range c.Entries {
		at := e.Source.Get("id")
		if at.IsNull() {
			at = e.Source
		}
		if e.ID != "" && declare(e.ID, at, false) {
			c.entries[e.ID] = e
		}
	}
}

func (c *compiler) checkReferences() {
	known := slices.Concat(slices.Collect(maps.Keys(c.Lets)), slices.Collect(maps.Keys(c.Inputs)), slices.Collect(maps.Keys(c.entries)))
	for _, site := range c.sites() {
		for _, expression := range site.all() {
			for name, place := range expression.Variables() {
				switch {
				case name == "parent" || c.Defines(name) || slices.Contains(site.extra, name):
				case reserved[name] != "":
					c.report(place.Errorf("$%s exists only %s", name, reserved[name]))
				default:
					c.report(place.Errorf("unknown variable $%s%s", name, document.Suggest(name, slices.Concat(known, site.extra, []string{"parent"}))))
				}
			}
		}
	}
	for _, e := range c.Entries {
		for _, id := range e.After {
			c.checkID(id, e.Source.Get("after"))
		}
	}
}

func (c *compiler) checkID(id string, within document.Node) bool {
	if c.entries[id] == nil {
		c.report(within.Place().Find(id).Errorf("no entry has the id %q%s", id, document.Suggest(id, slices.Collect(maps.Keys(c.entries)))))
	}
	return c.entries[id] != nil
}

// order sorts the entries so that each follows its dependencies, and otherwise keeps the file's
// order. It returns false if there is a cycle.
func (c *compiler) order() bool {
	var ordered []*Entry
	var trail []string
	done, acyclic := map[string]bool{}, true
	var visit func(name string)
	visit = func(name string) {
		if at := slices.Index(trail, name); at >= 0 {
			c.errorf(c.declaration(name), "these depend on each other: %s → %s", strings.Join(trail[at:], " → "), name)
			acyclic = false
		}
		if done[name] {
			return
		}
		done[name], trail = true, append(trail, name)
		needs, e := c.Reads(name), c.entries[name]
		if e != nil {
			needs = append(needs, e.After...)
		}
		slices.SortStableFunc(needs, func(a, b string) int {
			return slices.Index(c.Entries, c.entries[a]) - slices.Index(c.Entries, c.entries[b])
		})
		for _, need := range needs {
			visit(need)
		}
		if trail = trail[:len(trail)-1]; e != nil {
			e.Order, ordered = len(ordered), append(ordered, e)
		}
	}
	for _, e := range c.Entries {
		visit(e.ID)
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(c.Lets)), slices.Sorted(maps.Keys(c.Inputs))) {
		visit(name)
	}
	if len(ordered) == len(c.Entries) {
		c.Entries = ordered
	}
	return acyclic
}

func (c *compiler) declaration(name string) document.Node {
	if e := c.entries[name]; e != nil {
		return e.Source
	}
	if input := c.Inputs[name]; input != nil {
		return input.Source
	}
	return c.Source.Get("spec", "let", name)
}

// closure lists the variables that a piece reads, directly or not, sorted.
func (c *compiler) closure(p piece) []string {
	seen := map[string]bool{}
	for pending := p.names(); len(pending) > 0; pending = pending[1:] {
		if name := pending[0]; !seen[name] && c.Defines(name) {
			seen[name] = true
			pending = append(pending, c.Reads(name)...)
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

func (c *compiler) entriesAmong(names []string) []*Entry {
	return slices.DeleteFunc(slices.Clone(c.Entries), func(e *Entry) bool { return !slices.Contains(names, e.ID) })
}

// relate works out what an entry depends on. Those entries have been related already.
func (c *compiler) relate(e *Entry) {
	selectors := c.closure(e.selection())
	e.Uses, e.SelectedBy = c.entriesAmong(c.closure(c.definition(e.ID))), c.entriesAmong(selectors)
	e.Predecessors = c.entriesAmong(e.After)
	direct := slices.Concat(e.Predecessors, e.Uses)
	e.Needs = slices.DeleteFunc(slices.Clone(c.Entries), func(other *Entry) bool {
		return !slices.ContainsFunc(direct, func(need *Entry) bool { return need == other || need.DependsOn(other) })
	})
	for _, need := range direct {
		e.Depth = max(e.Depth, need.Depth+1)
	}

	parts := append(e.selection().canonical(), e.Type().GroupKind().String())
	if c.Parent != nil {
		parts = append(parts, c.Parent.APIVersion, c.Parent.Kind)
	}
	all := e.selection()
	for _, name := range selectors {
		source := c.definition(name)
		if input := c.Inputs[name]; input != nil {
			source = input.source()
			parts = append(parts, input.APIVersion, input.Kind, strconv.FormatBool(input.Optional), strconv.FormatBool(input.MetadataOnly))
		} else if other := c.entries[name]; other != nil {
			parts = append(parts, other.APIVersion, other.Kind)
		}
		// A copy's inputs are named after its id, which may change.
		if !strings.Contains(name, ".") {
			parts = append(parts, name)
		}
		parts, all = append(parts, source.canonical()...), all.and(source)
	}
	e.Selection = object.Hash(append(parts, c.defaultsRead(all)...)...)
}

func (c *compiler) assignStages() {
	if c.Rollout == nil {
		return
	}
	stages := c.Rollout.Source.Get("stages")
	for stage, ids := range c.Rollout.Stages {
		for _, id := range ids {
			if !c.checkID(id, stages) {
				continue
			}
			if c.entries[id].Stage >= 0 {
				c.report(stages.Place().Find(id).Errorf("%s is in two stages", id))
			}
			c.entries[id].Stage = stage
		}
	}
	for _, e := range c.Entries {
		for _, need := range e.Needs {
			if e.Stage >= 0 && need.Stage > e.Stage {
				c.report(stages.Place().Find(e.ID).Errorf(
					"%s is in stage %d but depends on %s in stage %d, so the rollout could never end", e.ID, e.Stage, need.ID, need.Stage))
			}
		}
	}
}
