package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/rule"
)

// GraphSyntax is the way of writing a graph in one language. Names and kinds are checked at load,
// and need no escaping.
type GraphSyntax struct {
	begin, end, beginRule, endRule string
	input, let, entry              string
	uses, after                    string
	newline                        string
}

// GraphSyntaxes are the languages, by name.
var GraphSyntaxes = map[string]GraphSyntax{
	"mermaid": {
		begin: "flowchart LR\n", beginRule: "  subgraph rule%d[\"%s\"]\n", endRule: "  end\n",
		input: "    %s[(\"%s\")]\n", let: "    %s([\"%s\"])\n", entry: "    %s[\"%s\"]\n",
		uses: "    %s --> %s\n", after: "    %s -. after .-> %s\n", newline: "<br/>",
	},
	"dot": {
		begin: "digraph rules {\n  rankdir=LR\n", end: "}\n", beginRule: "  subgraph cluster_%d {\n    label=\"%s\"\n", endRule: "  }\n",
		input: "    %s [shape=cylinder, label=\"%s\"]\n", let: "    %s [shape=ellipse, label=\"%s\"]\n", entry: "    %s [shape=box, label=\"%s\"]\n",
		uses: "    %s -> %s\n", after: "    %s -> %s [style=dashed, label=\"after\"]\n", newline: `\n`,
	},
}

// Write draws the rules' inputs, lets and entries. An arrow leads from a thing to what depends on it.
func (g GraphSyntax) Write(out io.Writer, rules []*rule.Rule) {
	fmt.Fprint(out, g.begin)
	for number, r := range rules {
		title := r.Name
		if r.Parent != nil {
			title += ": " + r.Parent.Kind
		}
		fmt.Fprintf(out, g.beginRule, number, title)
		g.writeRule(out, number, r)
		fmt.Fprint(out, g.endRule)
	}
	fmt.Fprint(out, g.end)
}

func (g GraphSyntax) writeRule(out io.Writer, number int, r *rule.Rule) {
	// Nodes are numbered, since a name such as "end" or "graph" is a keyword.
	var names []string
	id := func(name string) string { return fmt.Sprintf("r%dn%d", number, slices.Index(names, name)) }
	node := func(shape, name string, details ...string) {
		names = append(names, name)
		fmt.Fprintf(out, shape, id(name), strings.Join(append([]string{name}, details...), g.newline))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Inputs)) {
		if input := r.Inputs[name]; input.HTTP == nil {
			node(g.input, name, input.Kind)
		} else {
			node(g.input, name, "HTTP")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Lets)) {
		node(g.let, name)
	}
	for _, e := range r.Entries {
		if e.Stage < 0 {
			node(g.entry, e.ID, e.Kind)
		} else {
			node(g.entry, e.ID, e.Kind, fmt.Sprintf("stage %d", e.Stage))
		}
	}
	for _, name := range names {
		for _, read := range r.Reads(name) {
			fmt.Fprintf(out, g.uses, id(read), id(name))
		}
		if e := r.Entry(name); e != nil {
			for _, before := range e.After {
				fmt.Fprintf(out, g.after, id(before), id(name))
			}
		}
	}
}
