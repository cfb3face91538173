package expr

import (
	"regexp"
	"regexp/syntax"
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
		m.walkPair(args[0], args[1])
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

	"sort/0": walking, "unique/0": walking, "min/0": walking, "max/0": walking, "bsearch/1": walking,
	"contains/1": containment, "inside/1": containment,
	"index/1": searching, "rindex/1": searching,
	"indices/1": func(m *meter, input any, args []any) {
		searching(m, input, args)
		if text, part := object.Text(input), object.Text(args[0]); part != "" {
			found := min(len(text), strings.Count(text, part)*len(part)) // They may overlap.
			m.reserve(perItem * found)
			m.foresee(found * len(part) / 64)
		}
	},

	"jn/2": besselOrder, "yn/2": besselOrder,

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

func walking(m *meter, input any, _ []any) { m.walk(input) }

func containment(m *meter, input any, args []any) {
	if isNested(input) {
		m.foresee(m.walk(input) * m.walk(args[0]) / 8)
	}
}

func searching(m *meter, input any, args []any) {
	// gojq searches text that is not UTF-8 as a list of characters.
	if text, part := object.Text(input), object.Text(args[0]); !utf8.ValidString(text) || !utf8.ValidString(part) {
		m.reserve(perCharacter * len(text))
		m.foresee(len(text) * len(part) / 8)
	} else if isNested(input) {
		m.foresee(len(object.List(input)) * m.walk(args[0]) / 8)
	}
}

func besselOrder(m *meter, _ any, args []any) {
	if order, ok := gojq.ToFloat64(args[0]); ok {
		m.foresee(int(min(max(order, -order), 8*maxSteps+8)) / 8)
	}
}

// matching is the cost of a function whose args are a regular expression and, perhaps, flags.
func matching(impliedFlags string, bytesPerMatch int) cost {
	return func(m *meter, input any, args []any) {
		if pair := object.List(args[0]); len(pair) > 0 {
			args = pair
		}
		text, pattern, flags := object.Text(input), object.Text(args[0]), impliedFlags
		if len(args) > 1 {
			flags += object.Text(args[1])
		}
		// Most are too small to be worth a closer look.
		if (len(text)+1)*len(pattern) < 1<<16 && len(text) < 1<<13 {
			return
		}
		if len(pattern) > maxSource {
			m.failure = limitf("a regular expression is longer than %d KiB", maxSource>>10)
			return
		}
		for flag, mode := range map[string]string{"i": "(?i)", "m": "(?s)"} {
			if strings.Contains(flags, flag) {
				pattern = mode + pattern
			}
		}
		parsed, err := syntax.Parse(pattern, syntax.Perl)
		if err != nil {
			return // gojq reports it.
		}
		program, _ := syntax.Compile(parsed.Simplify()) // It has no failing case.
		if m.foresee(len(text) * len(program.Inst) / 16); strings.Contains(flags, "g") && bytesPerMatch > 0 {
			m.reserveMatches(text, pattern, bytesPerMatch*(1+parsed.MaxCap()))
		}
	}
}

// reserveMatches counts the matches one at a time, so that it can give up in between.
func (m *meter) reserveMatches(text, pattern string, bytesPerMatch int) {
	// Each search begins with the character before, so that ^ and \b see it.
	next, err := regexp.Compile(`(?s:.)(?:` + pattern + `)`)
	bytes := bytesPerMatch
	for ; err == nil && m.Done() == nil && bytes <= maxHeapGrowth; bytes += bytesPerMatch {
		found := next.FindStringIndex(text)
		if found == nil {
			break
		}
		_, last := utf8.DecodeLastRuneInString(text[:found[1]])
		text = text[max(last, found[1]-last):]
	}
	m.reserve(bytes)
}
