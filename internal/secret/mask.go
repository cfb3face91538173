package secret

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// What stands in output for values that are not shown.
const (
	Masked    = "<masked>"
	Generated = "<generated>"
)

// maskedLabel is no valid label value, so that the API server refuses a masked object.
const maskedLabel = "<do not apply>"

// Mask knows the secret values that went into one plan. Collecting is cheap; the work is done only
// when something is printed.
type Mask struct {
	secrets []any
	derived []any
	// Public tells whether a value that was computed next to a secret is known anyway, from the
	// parent or the rule. Without it, all such values are masked.
	Public func(text string) bool

	values map[string]bool
}

// AddSecret notes the content of a Secret.
func (m *Mask) AddSecret(manifest map[string]any) {
	m.secrets, m.values = append(m.secrets, manifest["data"], manifest["stringData"]), nil
}

// AddDerived notes a result that a secret went into.
func (m *Mask) AddDerived(value any) { m.derived, m.values = append(m.derived, value), nil }

// Add notes all that another mask knows.
func (m *Mask) Add(other *Mask) {
	if len(other.secrets)+len(other.derived) > 0 {
		m.secrets, m.derived, m.values = append(m.secrets, other.secrets...), append(m.derived, other.derived...), nil
	}
}

func (m *Mask) hidden() map[string]bool {
	if m.values != nil {
		return m.values
	}
	m.values = map[string]bool{}
	hide := func(text string) {
		if text != "" && text != Generated && !m.values[text] {
			m.values[text], m.values[strings.TrimSpace(text)], m.values[encode([]byte(text))] = true, true, true
		}
	}
	eachText(m.secrets, func(text string) {
		decoded, err := base64.StdEncoding.DecodeString(text)
		if string(decoded) != Generated {
			hide(text)
		}
		if err == nil {
			hide(string(decoded))
		}
	})
	eachText(m.derived, func(text string) {
		if m.Public == nil || !m.Public(text) {
			hide(text)
		}
	})
	delete(m.values, "")
	return m.values
}

func eachText(value any, visit func(string)) {
	object.MapScalars(value, func(scalar any) any {
		if text, ok := textOf(scalar); ok {
			visit(text)
		}
		return nil
	})
}

// textOf spells a string or a number. Booleans and nulls say too little to be worth hiding.
func textOf(scalar any) (string, bool) {
	switch scalar := scalar.(type) {
	case string:
		return scalar, true
	case nil, bool:
		return "", false
	}
	return string(object.Encode(scalar)), true
}

// Text removes secret values from a message.
func (m *Mask) Text(message string) string {
	// A shorter value would match inside ordinary words, so it counts only in quotes.
	const shortest = 4
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(m.hidden()), longestFirst) {
		quoted, asJSON := strconv.Quote(value), string(object.Encode(value))
		spellings := []string{quoted, asJSON}
		if len(value) >= shortest {
			spellings = append(spellings, value, quoted[1:len(quoted)-1], asJSON[1:len(asJSON)-1])
		}
		for _, spelling := range spellings {
			if strings.Contains(message, spelling) {
				pairs = append(pairs, spelling, Masked)
			}
		}
	}
	if pairs == nil {
		return message
	}
	return strings.NewReplacer(pairs...).Replace(message)
}

// Value returns a copy of a value with each secret string or number masked, and whether any was.
func (m *Mask) Value(value any) (any, bool) {
	hidden, changed := m.hidden(), false
	if len(hidden) == 0 {
		return value, false
	}
	var visit func(value any) any
	visit = func(value any) any {
		switch value := value.(type) {
		case map[string]any:
			fields := make(map[string]any, len(value))
			for key, field := range value {
				if hidden[key] {
					key, changed = Masked, true
				}
				fields[key] = visit(field)
			}
			return fields
		case []any:
			items := make([]any, len(value))
			for i, item := range value {
				items[i] = visit(item)
			}
			return items
		}
		if text, ok := textOf(value); ok && hidden[text] {
			changed = true
			return Masked
		}
		return value
	}
	return visit(value), changed
}

// Manifest masks an object: all data of a Secret, and secret values anywhere else.
func (m *Mask) Manifest(manifest map[string]any) (masked map[string]any, changed bool) {
	value, changed := m.Value(manifest)
	masked = object.Map(value)
	if manifest["apiVersion"] != object.Secret.APIVersion || manifest["kind"] != object.Secret.Kind || len(object.Map(manifest, "data")) == 0 {
		return masked, changed
	}
	placeholder := encode([]byte(Generated))
	return object.With(masked, object.MapScalars(manifest["data"], func(value any) any {
		if value == placeholder {
			return Generated
		}
		return Masked
	}), "data"), true
}

// Unappliable marks an object so that the API server refuses it.
func Unappliable(manifest map[string]any) map[string]any {
	return object.With(manifest, maskedLabel, "metadata", "labels", object.Domain+"masked")
}
