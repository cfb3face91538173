package expr

import (
	"encoding/json"
	"math/big"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

// The methods here measure values, count the work that they stand for, and refuse those that are too large.

func (m *meter) charge(bytes int) {
	if bytes > maxValueBytes {
		m.failure = limitf("a value is larger than %d MiB", maxValueBytes>>20)
	}
	m.steps += min(bytes, maxValueBytes) / bytesPerStep
}

func (m *meter) sized(value any) {
	switch value := value.(type) {
	case string:
		m.charge(len(value))
	case []any:
		m.length(len(value))
		m.steps += len(value) / 8
	case *big.Int:
		if value.BitLen() > maxNumberBits {
			m.failure = errNumber
		}
	}
}

var errNumber = limitf("a number has more than %d bits", maxNumberBits)

// digits checks a number before it is parsed, which takes the square of its length.
func (m *meter) digits(number string) {
	if len(number) > maxNumberBits && strings.Trim(number[:maxNumberBits], "0123456789+-.") == "" {
		m.failure = errNumber
	}
}

func (m *meter) length(length int) {
	if length > maxListLength {
		m.failure = limitf("a list is longer than %d", maxListLength)
	}
}

// extent is the size of a value as written out.
type extent struct {
	bytes int
	// items counts the elements of its lists.
	items int
	// indentation is what YAML would add to bytes.
	indentation int
}

// whole measures a value as written out. It stops at the limit, because parts can be shared, so
// that a value which is small in memory may be vast as text.
func (m *meter) whole(value any) (size extent) {
	var measure func(value any, depth int)
	measure = func(value any, depth int) {
		size.bytes, size.indentation = size.bytes+2, size.indentation+2*depth
		if m.depth(depth); size.bytes > maxValueBytes || m.failure != nil {
			return
		}
		switch value := value.(type) {
		case string:
			size.bytes += len(value)
			size.indentation += 2 * depth * strings.Count(value, "\n")
		case json.Number:
			m.digits(string(value))
		case []any:
			size.items += len(value)
			for _, item := range value {
				measure(item, depth+1)
			}
		case map[string]any:
			for key, field := range value {
				size.bytes += len(key)
				measure(field, depth+1)
			}
		}
	}
	measure(value, 0)
	m.charge(size.bytes)
	return size
}

func (m *meter) depth(depth int) {
	if depth > document.MaxDepth {
		m.failure = limitf("a value is nested deeper than %d levels", document.MaxDepth)
	}
}

func (m *meter) repeated(text, times any) {
	if text, ok := text.(string); ok {
		if times, ok := gojq.ToFloat64(times); ok && times > 0 {
			m.charge(int(min(times*float64(len(text)), maxValueBytes+1)))
		}
	}
}

// path checks a path that is about to be assigned, which makes a list for each number in it.
func (m *meter) path(path any) {
	m.depth(len(object.List(path)))
	elements := 0
	for _, step := range object.List(path) {
		if index, ok := gojq.ToInt(step); ok {
			m.length(index)
			elements += max(0, min(index, maxListLength))
		}
	}
	// One list is mostly there already, and is not copied for each of its elements.
	if elements > maxListLength {
		m.reserve(16 * elements)
	}
}
