package expr

import (
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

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
		s := &search{meter: m, pattern: pattern, size: len(program.Inst)}
		s.prefix, _ = program.Prefix()
		if strings.Contains(flags, "g") && bytesPerMatch > 0 {
			matches, each := 0, bytesPerMatch*(1+parsed.MaxCap())
			m.try(func() { matches = s.count(text, maxHeapGrowth/each+1) })
			m.reserve(matches * each)
		} else if s.mayBeSlow(text) {
			m.try(func() { s.count(text, 1) })
		}
	}
}

// search tries a regular expression out on a text.
type search struct {
	meter   *meter
	pattern string
	// prefix is what each match begins with, and size is the number of the pattern's instructions.
	prefix string
	size   int

	unread strings.Reader
	reads  int
}

func (s *search) mayBeSlow(text string) bool { return len(text)*s.size > maxSteps }

// count gives the number of matches, up to a limit, without keeping them. It also counts an empty
// match right after another, which jq passes over.
func (s *search) count(text string, limit int) (matches int) {
	pattern, err := regexp.Compile(s.pattern)
	for ; matches < limit && s.meter.failure == nil; matches++ {
		// Each later search begins with the character before, so that ^ and \b see it.
		if matches == 1 && s.prefix == "" {
			if pattern, err = regexp.Compile(`(?s:.)(?:` + s.pattern + `)`); err != nil {
				pattern, err = regexp.Compile(`(?s:.)(?:` + s.pattern + `\E)`) // It ends within \Q.
			}
		}
		if err != nil {
			return min(limit, len(text)+1)
		}
		end := s.find(pattern, text)
		if end < 0 {
			break
		}
		if s.prefix == "" {
			_, last := utf8.DecodeLastRuneInString(text[:end])
			end -= last
			if matches > 0 {
				end = max(end, last)
			}
		}
		text = text[end:]
	}
	return matches
}

// find gives the end of the first match, or -1.
func (s *search) find(pattern *regexp.Regexp, text string) int {
	s.meter.check()
	start := strings.Index(text, s.prefix)
	if start < 0 {
		return -1
	}
	var found []int
	if text = text[start:]; s.mayBeSlow(text) {
		s.unread.Reset(text)
		found = pattern.FindReaderIndex(s)
	} else {
		found = pattern.FindStringIndex(text)
	}
	if found == nil {
		return -1
	}
	return start + found[1]
}

// ReadRune ends the text early when the meter fails, which is the one way to interrupt a search.
func (s *search) ReadRune() (character rune, size int, err error) {
	if s.reads++; s.reads%32 == 0 {
		s.meter.check()
	}
	if s.meter.failure != nil {
		return 0, 0, io.EOF
	}
	return s.unread.ReadRune()
}
