package expr

import (
	"errors"
	"regexp"
	"strings"
)

// segment is literal text, or the jq inside one ${ … }.
type segment struct {
	text string
	jq   bool
}

var errUnclosed = errors.New("${ has no closing }")

// scan splits a template's string. $${ stands for a literal ${.
func scan(text string) ([]segment, error) {
	var segments []segment
	var plain strings.Builder
	flush := func() {
		if plain.Len() > 0 {
			segments = append(segments, segment{text: plain.String()})
			plain.Reset()
		}
	}
	for {
		before, after, found := strings.Cut(text, "${")
		if escaped, isEscape := strings.CutSuffix(before, "$"); found && isEscape {
			plain.WriteString(escaped + "${")
			text = after
			continue
		}
		plain.WriteString(before)
		flush()
		if !found {
			return segments, nil
		}
		end := closingBrace(after)
		if end < 0 {
			return nil, errUnclosed
		}
		segments = append(segments, segment{text: after[:end], jq: true})
		text = after[end+1:]
	}
}

// comment matches a jq comment, which a backslash continues on the next line.
var comment = regexp.MustCompile(`^#(?:\\(?:\\|\r\n?|\n)|[^\r\n])*`)

// closingBrace finds the } that ends an expression, or gives -1. Braces in jq's strings and
// comments do not count, and a string may itself hold jq in \( … ).
func closingBrace(jq string) int {
	open := []byte{'{'}
	for i := 0; i < len(jq); i++ {
		c, innermost := jq[i], open[len(open)-1]
		switch {
		case innermost == '"' && c == '\\':
			if i++; i < len(jq) && jq[i] == '(' {
				open = append(open, '(')
			}
		case innermost == '"' && c != '"':
		case innermost == '"', innermost == '{' && c == '}', innermost == '(' && c == ')':
			if open = open[:len(open)-1]; len(open) == 0 {
				return i
			}
		case c == '"' || c == '{' || c == '(' && innermost == '(':
			open = append(open, c)
		case c == '#':
			i += len(comment.FindString(jq[i:])) - 1
		}
	}
	return -1
}
