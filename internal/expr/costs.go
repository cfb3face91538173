package expr

import (
	"strings"
	"unicode/utf8"

	"github.com/itchyny/gojq"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

// A cost tells the meter what a built-in is about to take. gojq cannot stop one that has begun, so
// each needs a cost whose time or memory can be far more than the size of its input.
type cost func(m *meter, input any, args []any)

// The bytes that gojq takes for each element of a new list, each character that it explodes, and
// each match of a regular expression or of one of its groups.
const (
	perItem        = 48
	perCharacter   = 24
	perMatch       = 500
	perPiece       = 120
	perReplacement = 250
)

// costs has the built-in functions by signature, and the operators, whose args are their operands.
var costs = map[string]cost{
	"*": func(m *meter, _ any, args []any) {
		m.repeated(args[0], args[1])
		m.repeated(args[1], args[0])
		// A small merge is not charged, as it is usual to repeat one for each element of a long list.
		if bytes := m.merged(args[0], args[1], 0); bytes >= leastReserved {
			m.reserve(bytes)
		}
	},
	"/": func(m *meter, _ any, args []any) { splitting(m, args[0], args[1:]) },

	"split/1": splitting,
	"join/1":  func(m *meter, input any, args []any) { m.repeated(args[0], len(object.List(input))) },

	"explode/0":  func(m *meter, input any, _ []any) { m.reserve(perCharacter * len(object.Text(input))) },
	"strftime/1": func(m *meter, _ any, args []any) { m.reserve(1024 * strings.Count(object.Text(args[0]), "%")) },
	"fromjson/0": func(m *meter, input any, _ []any) { m.reserve(document.JSONFootprint(object.Text(input))) },
	"fromyaml/0": func(m *meter, input any, _ []any) { m.reserve(document.YAMLFootprint(object.Text(input))) },
	"toyaml/0":   func(m *meter, input any, _ []any) { m.charge(m.whole(input).indentation) },
	"tonumber/0": func(m *meter, input any, _ []any) { m.digits(object.Text(input)) },

	"add/0": flattening, "flatten/0": flattening, "flatten/1": flattening,
	"transpose/0": func(m *meter, input any, _ []any) {
		longest := 0
		for _, row := range object.List(input) {
			longest = max(longest, len(object.List(row)))
		}
		m.reserve(16 * longest * len(object.List(input)))
	},

	"sort/0": walking, "unique/0": walking, "min/0": walking, "max/0": walking,
	"bsearch/1":  func(m *meter, _ any, args []any) { m.walk(args[0], 0) },
	"contains/1": func(m *meter, input any, args []any) { m.try(func() { m.contains(input, args[0], 0) }) },
	"inside/1":   func(m *meter, input any, args []any) { m.try(func() { m.contains(args[0], input, 0) }) },

	"index/1": searching, "rindex/1": searching,
	"indices/1": func(m *meter, input any, args []any) {
		searching(m, input, args)
		if text, part := object.Text(input), object.Text(args[0]); part != "" {
			found := min(len(text), strings.Count(text, part)*len(part)) // They may overlap.
			m.reserve(perItem * found)
			m.foresee(found * len(part) / 64)
		}
	},

	"test/1": matching("", 0), "test/2": matching("", 0),
	"match/1": matching("", perMatch), "match/2": matching("", perMatch),
	"capture/1": matching("", perMatch), "capture/2": matching("", perMatch),
	"scan/1": matching("g", perMatch), "scan/2": matching("g", perMatch),
	"splits/1": matching("g", perPiece), "splits/2": matching("g", perPiece), "split/2": matching("g", perPiece),
	"sub/2": matching("", perReplacement), "sub/3": matching("", perReplacement),
	"gsub/2": matching("g", perReplacement), "gsub/3": matching("g", perReplacement),
}

func splitting(m *meter, input any, args []any) {
	m.reserve(perItem * strings.Count(object.Text(input), object.Text(args[0])))
}

func flattening(m *meter, input any, _ []any) { m.reserve(perItem * m.whole(input).items) }

func walking(m *meter, input any, _ []any) { m.walk(input, 0) }

func searching(m *meter, input any, args []any) {
	// gojq searches text that is not UTF-8 as a list of characters.
	if text, part := object.Text(input), object.Text(args[0]); !utf8.ValidString(text) || !utf8.ValidString(part) {
		m.reserve(perCharacter * len(text))
		m.foresee(len(text) * len(part) / 8)
	} else if list, run := object.List(input), object.List(args[0]); len(list) > 0 && len(list)*m.walk(args[0], 0) > maxSteps {
		if run == nil {
			run = args[:1]
		}
		m.try(func() {
			for i := 0; i+len(run) <= len(list) && m.failure == nil; i++ {
				m.compareLists(list[i:i+len(run)], run, 0)
			}
		})
	}
}

// indexing is the cost of a computed index. A list is searched for in the list that it indexes, which the guard cannot see.
func indexing(m *meter, key any, _ []any) {
	if object.List(key) != nil && m.walk(key, 0) > maxIndexParts+1 {
		m.failure = limitf("a list that is used as an index has more than %d parts; use indices", maxIndexParts)
	}
}

func besselOrder(m *meter, order any, _ []any) {
	if order, ok := gojq.ToFloat64(order); ok {
		m.foresee(int(min(max(order, -order), 8*maxSteps+8)) / 8)
	}
}
