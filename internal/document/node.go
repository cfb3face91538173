package document

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// Limits on one document.
const (
	MaxDepth = 200
	// maxAliasGrowth bounds the values that aliases may add, against the "billion laughs".
	maxAliasGrowth = 200_000
)

// Node is a value with its position. The zero Node stands for a field that is absent.
type Node struct {
	yaml        *yaml.Node
	file        *File
	linesBefore int
}

// Field is an entry of a map.
type Field struct {
	Name       string
	Key, Value Node
}

func (n Node) child(node *yaml.Node) Node {
	for node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Node{node, n.file, n.linesBefore}
}

// IsMap tells whether the node is a map.
func (n Node) IsMap() bool { return n.yaml != nil && n.yaml.Kind == yaml.MappingNode }

// IsList tells whether the node is a list.
func (n Node) IsList() bool { return n.yaml != nil && n.yaml.Kind == yaml.SequenceNode }

// IsNull tells whether the node is absent or null.
func (n Node) IsNull() bool { return n.yaml == nil || n.yaml.ShortTag() == "!!null" }

// Fields lists a map's entries in order. As in kubectl, a << merge overrides what stands before it.
func (n Node) Fields() []Field {
	if !n.IsMap() {
		return nil
	}
	fields := make([]Field, 0, len(n.yaml.Content)/2)
	merged := false
	for pair := range slices.Chunk(n.yaml.Content, 2) {
		key, value := n.child(pair[0]), n.child(pair[1])
		if key.yaml.Tag != "!!merge" {
			fields = append(fields, Field{key.keyName(), key, value})
			continue
		}
		merged = true
		fields = append(fields, value.Fields()...)
		for _, source := range slices.Backward(value.Items()) {
			fields = append(fields, source.Fields()...)
		}
	}
	if !merged {
		return fields
	}
	last := map[string]int{}
	for i, field := range fields {
		last[field.Name] = i
	}
	winners := fields[:0]
	for i, field := range fields {
		if last[field.Name] == i {
			winners = append(winners, field)
		}
	}
	return winners
}

func (n Node) keyName() string {
	value := n.Value()
	if text, ok := value.(string); ok {
		return text
	}
	return string(object.Encode(value))
}

// Get follows map keys, and gives the zero Node where they lead nowhere.
func (n Node) Get(path ...string) Node {
	for _, name := range path {
		fields := n.Fields()
		at := slices.IndexFunc(fields, func(field Field) bool { return field.Name == name })
		if at < 0 {
			return Node{}
		}
		n = fields[at].Value
	}
	return n
}

// Items lists the elements of a list.
func (n Node) Items() []Node {
	if !n.IsList() {
		return nil
	}
	items := make([]Node, len(n.yaml.Content))
	for i, item := range n.yaml.Content {
		items[i] = n.child(item)
	}
	return items
}

// Text returns the node's value if that is a string.
func (n Node) Text() (string, bool) {
	if n.IsMap() || n.IsList() {
		return "", false
	}
	text, ok := n.Value().(string)
	return text, ok
}

// Value converts the node.
func (n Node) Value() any {
	switch {
	case n.IsMap():
		fields := make(map[string]any, len(n.yaml.Content)/2)
		for _, field := range n.Fields() {
			fields[field.Name] = field.Value.Value()
		}
		return fields
	case n.IsList():
		items := make([]any, len(n.yaml.Content))
		for i, item := range n.yaml.Content {
			items[i] = n.child(item).Value()
		}
		return items
	case n.yaml == nil:
		return nil
	}
	value, _ := scalar(n.yaml) // validate has seen the error.
	return value
}

// oldBooleans are booleans in YAML 1.1, which kubectl reads, and strings in YAML 1.2.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func scalar(node *yaml.Node) (any, error) {
	switch node.ShortTag() {
	case "!!str", "!!timestamp", "!!merge":
		if truth, ok := oldBooleans[node.Value]; ok && node.Style == 0 {
			return truth, nil
		}
		return node.Value, nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	switch number := value.(type) {
	case uint64:
		return float64(number), nil
	case float64:
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return nil, fmt.Errorf("%s is not a number that JSON has; put it in quotes", node.Value)
		}
		return object.Number(number), nil
	}
	return value, nil
}

// validate checks a whole document once, so that no other method can fail or run away.
func (n Node) validate() *Error {
	aliased := 0
	var visit func(node *yaml.Node, depth int, inAlias bool) *Error
	visit = func(node *yaml.Node, depth int, inAlias bool) *Error {
		at := Node{node, n.file, n.linesBefore}
		if inAlias {
			aliased += 1 + len(node.Value)/64
		}
		switch {
		case depth > MaxDepth:
			return at.Errorf("nested deeper than the limit of %d levels", MaxDepth)
		case aliased > maxAliasGrowth:
			return at.Errorf("aliases expand to more than the limit of %d values", maxAliasGrowth)
		case node.Kind == yaml.AliasNode:
			return visit(node.Alias, depth+1, true)
		case node.Kind == yaml.ScalarNode:
			if _, err := scalar(node); err != nil {
				return at.Errorf("%v", err)
			}
		}
		for _, inner := range node.Content {
			if problem := visit(inner, depth+1, inAlias); problem != nil {
				return problem
			}
		}
		return at.validateKeys()
	}
	return visit(n.yaml, 0, false)
}

func (n Node) validateKeys() *Error {
	if !n.IsMap() {
		return nil
	}
	seen := make(map[string]bool, len(n.yaml.Content)/2)
	for pair := range slices.Chunk(n.yaml.Content, 2) {
		key, value := n.child(pair[0]), n.child(pair[1])
		switch {
		case key.IsMap() || key.IsList() || key.IsNull():
			return key.Errorf("a map key must be text; %s", QuotingHint)
		case key.yaml.Tag == "!!merge":
			notMap := func(source Node) bool { return !source.IsMap() }
			if !value.IsMap() && (!value.IsList() || slices.ContainsFunc(value.Items(), notMap)) {
				return key.Errorf("<< merges a map or a list of maps")
			}
		case seen[key.keyName()]:
			return key.Errorf("the key %q stands twice in one map; is a --- missing, or a line indented wrongly?", key.keyName())
		default:
			seen[key.keyName()] = true
		}
	}
	return nil
}

// File is the file that the node stands in.
func (n Node) File() *File { return n.file }

// Position is where the node begins.
func (n Node) Position() Position {
	return Position{n.file.Name, n.linesBefore + n.yaml.Line, n.yaml.Column}
}

// Errorf reports a mistake at the node.
func (n Node) Errorf(format string, args ...any) *Error { return n.Place().Errorf(format, args...) }

// Place is where the node begins.
func (n Node) Place() Place { return Place{n.file, n.Position()} }

// Place is a position from which text can be searched for, and errors made.
type Place struct {
	file *File
	Position
}

// Start is the place where the file begins.
func (f *File) Start() Place { return Place{f, Position{f.Name, 1, 1}} }

// Find moves to the next occurrence of text, and stays if there is none nearby. Searching the
// source finds a token inside a value whichever way the value is quoted or folded.
func (p Place) Find(text string) Place {
	const nearby = 400
	lines := p.file.lines()
	for number := p.Line; number <= min(len(lines), p.Line+nearby) && text != ""; number++ {
		line, skipped := lines[number-1], 0
		for ; number == p.Line && skipped < p.Column-1 && line != ""; skipped++ {
			_, size := utf8.DecodeRuneInString(line)
			line = line[size:]
		}
		if before, _, found := strings.Cut(line, text); found {
			return Place{p.file, Position{p.File, number, skipped + utf8.RuneCountInString(before) + 1}}
		}
	}
	return p
}

// Errorf reports a mistake at the place.
func (p Place) Errorf(format string, args ...any) *Error {
	return p.file.errorAt(p.Line, p.Column, fmt.Sprintf(format, args...))
}

// IsFlow tells whether a map or a list is written in braces or brackets.
func (n Node) IsFlow() bool { return n.yaml.Style&yaml.FlowStyle != 0 }
