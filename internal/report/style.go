// Package report prints plans: as manifests, diffs, trees, tables and graphs. It decides nothing.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff"

	"github.com/dynamicctl/dynamicctl/internal/document"
)

// Style colours text if it is true.
type Style bool

func (s Style) paint(code, text string) string {
	if !s {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Bad marks a failure or a removal.
func (s Style) Bad(text string) string { return s.paint("31", text) }

// Good marks a success or an addition.
func (s Style) Good(text string) string { return s.paint("32", text) }

// Pending marks a wait.
func (s Style) Pending(text string) string { return s.paint("33", text) }

// Strong marks a heading.
func (s Style) Strong(text string) string { return s.paint("1", text) }

// OneLine keeps text that users wrote from breaking a line, or from steering the terminal.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// JSON writes a value, indented.
func JSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Unified compares two values as YAML. A nil map stands for no object.
func Unified(beforeName, afterName string, before, after map[string]any) string {
	text := func(value map[string]any) string {
		if value == nil {
			return ""
		}
		return string(document.AppendYAML(nil, value))
	}
	return udiff.Unified(beforeName, afterName, text(before), text(after))
}

// Diff colours a unified diff.
func (s Style) Diff(diff string) string {
	var painted strings.Builder
	number := 0
	for line := range strings.Lines(diff) {
		line = strings.TrimSuffix(line, "\n")
		switch number++; {
		case number <= 2:
			line = s.Strong(line)
		case strings.HasPrefix(line, "-"):
			line = s.Bad(line)
		case strings.HasPrefix(line, "+"):
			line = s.Good(line)
		}
		painted.WriteString(line + "\n")
	}
	return painted.String()
}

// Problem spells a mistake in a file, with its line and a mark under its column.
func (s Style) Problem(problem *document.Error) string {
	text := s.Strong(problem.String()+":") + " " + OneLine(problem.Message) + "\n"
	line, column := []rune(OneLine(problem.Source)), problem.Column-1
	if len(line) == 0 {
		return text
	}
	// A file on one line shows only the part around the mistake.
	const around = 100
	start := max(0, min(column, len(line))-around)
	line = line[start:min(len(line), start+2*around)]
	return text + fmt.Sprintf("%5d | %s\n      | %s%s\n", problem.Line, string(line), strings.Repeat(" ", max(0, column-start)), s.Bad("^"))
}

// Count writes a number with its noun.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
