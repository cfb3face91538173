package document

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// AppendYAML writes a value in kubectl's layout. It stands in for a library for two reasons: it is
// about fifty times as fast, and toyaml's text must not change with a dependency, since a changed
// ConfigMap restarts pods.
func AppendYAML(out []byte, value any) []byte {
	return appendValue(out, value, 0)
}

// appendValue writes a value whose first line is already indented, and ends its last line.
func appendValue(out []byte, value any, indent int) []byte {
	if fields, ok := value.(map[string]any); ok && len(fields) > 0 {
		keys := slices.AppendSeq(make([]string, 0, len(fields)), maps.Keys(fields))
		slices.Sort(keys)
		for i, key := range keys {
			if i > 0 {
				out = appendIndent(out, indent)
			}
			out = appendField(out, key, fields[key], indent)
		}
		return out
	}
	if items, ok := value.([]any); ok && len(items) > 0 {
		for i, item := range items {
			if i > 0 {
				out = appendIndent(out, indent)
			}
			out = appendValue(append(out, "- "...), item, indent+2)
		}
		return out
	}
	text, ok := value.(string)
	switch {
	case !ok:
		return append(append(out, object.Encode(value)...), '\n')
	case fitsBlock(text):
		return appendBlock(out, text, max(indent, 2))
	}
	return append(appendText(out, text), '\n')
}

func appendField(out []byte, key string, value any, indent int) []byte {
	const longestSimpleKey = 128
	if len(key) > longestSimpleKey {
		out = appendIndent(append(appendText(append(out, "? "...), key), '\n'), indent)
	} else {
		out = appendText(out, key)
	}
	switch {
	case len(object.Map(value)) > 0:
		return appendValue(appendIndent(append(out, ":\n"...), indent+2), value, indent+2)
	case len(object.List(value)) > 0:
		return appendValue(appendIndent(append(out, ":\n"...), indent), value, indent)
	}
	return appendValue(append(out, ": "...), value, indent+2)
}

func appendIndent(out []byte, indent int) []byte {
	for range indent {
		out = append(out, ' ')
	}
	return out
}

// fitsBlock tells whether text has several lines that a | block gives back unchanged.
func fitsBlock(text string) bool {
	return strings.Contains(text, "\n") && text[0] > ' ' && !strings.HasSuffix(text, "\n\n") &&
		!strings.Contains(text, " \n") && !strings.HasSuffix(text, " ") &&
		!strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
}

func appendBlock(out []byte, text string, indent int) []byte {
	text, endsLine := strings.CutSuffix(text, "\n")
	out = append(out, '|')
	if !endsLine {
		out = append(out, '-')
	}
	out = append(out, '\n')
	for line := range strings.SplitSeq(text, "\n") {
		if line != "" {
			out = append(appendIndent(out, indent), line...)
		}
		out = append(out, '\n')
	}
	return out
}

func appendText(out []byte, text string) []byte {
	if fitsPlain(text) {
		return append(out, text...)
	}
	return strconv.AppendQuote(out, text) // Go's escapes are all YAML's too.
}

// fitsPlain tells whether every YAML reader takes the unquoted text for that same string.
func fitsPlain(text string) bool {
	if text == "" || strings.Contains(text, ": ") || strings.Contains(text, " #") ||
		strings.HasSuffix(text, ":") || strings.HasSuffix(text, " ") ||
		strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return false
	}
	switch first := text[0]; {
	case first >= '0' && first <= '9':
		// A letter that no number, date or time can hold makes it text, as in 500m or 1Gi.
		return strings.ContainsAny(text, "ghijklmnqrsuvwyGHIJKLMNQRSUVWY/")
	case first == '-':
		return len(text) > 2 && text[1] == '-' && unicode.IsLetter(rune(text[2]))
	case first == '/' || first == '_' && len(text) > 1 && unicode.IsLetter(rune(text[1])):
		return true
	case first >= 'a' && first <= 'z' || first >= 'A' && first <= 'Z':
		_, boolean := oldBooleans[text]
		return !boolean && !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") && !strings.EqualFold(text, "null")
	}
	return false
}
