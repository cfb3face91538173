package document

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Position is a place in a file. Lines and columns count from 1, and 0 means the whole file.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Error is a mistake in a file.
type Error struct {
	Position
	Message string `json:"message"`
	// Source is the offending line.
	Source string `json:"source,omitempty"`
}

func (e *Error) Error() string { return e.String() + ": " + e.Message }

// Shorten cuts a text for a message down to some bytes.
func Shorten(text string, longest int) string {
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}

// Suggest returns `; did you mean "x"?` for the known word nearest to a misspelt one, or "".
func Suggest(word string, known []string) string {
	const longestWord = 64
	if len(word) > longestWord {
		return ""
	}
	best, nearest := "", min(len(word)/3+2, 4, len(word))
	for _, candidate := range known {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate))
		if distance < nearest || distance == nearest && candidate < best {
			best, nearest = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
