package plan

import (
	"fmt"
	"math"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/expr"
)

// renderAll renders several templates, and stops at the first that fails.
func renderAll(f *frame, templates ...*expr.Template) ([]any, error) {
	values := make([]any, len(templates))
	for i, template := range templates {
		var err error
		if values[i], err = template.Render(f); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// asText takes a string that is not empty.
func asText(field string, value any) (string, error) {
	text, ok := value.(string)
	switch {
	case !ok:
		return "", fmt.Errorf("%s must be a string, not %s", field, expr.Describe(value))
	case text == "":
		return "", fmt.Errorf("%s is empty", field)
	}
	return text, nil
}

// asTexts takes one such string, or a list of them. The result is never nil.
func asTexts(field string, value any) ([]string, error) {
	values, isList := value.([]any)
	if !isList {
		values = []any{value}
	}
	texts := make([]string, len(values))
	for i, value := range values {
		var err error
		if texts[i], err = asText(field, value); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// settings renders optional templates into typed fields, and keeps the first error.
type settings struct {
	frame *frame
	err   error
}

// setting renders one. Null gives the zero value.
func setting[T any](s *settings, field string, template *expr.Template) T {
	value, err := template.Render(s.frame)
	typed, ok := value.(T)
	if err == nil && value != nil && !ok {
		err = fmt.Errorf("%s must be %s, not %s", field, expr.Describe(typed), expr.Describe(value))
	}
	s.fail(err)
	return typed
}

func (s *settings) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// duration takes text such as 90s, or a number of seconds.
func (s *settings) duration(field string, template *expr.Template) time.Duration {
	const longest = math.MaxInt64 / int(time.Second)
	var duration time.Duration
	switch value := setting[any](s, field, template).(type) {
	case nil:
		return 0
	case int:
		duration = time.Duration(min(value, longest)) * time.Second
	case float64:
		duration = time.Duration(min(value, float64(longest)) * float64(time.Second))
	case string:
		duration, _ = time.ParseDuration(value)
	}
	if duration <= 0 {
		s.fail(fmt.Errorf("%s must be a duration such as 90s or 24h", field))
	}
	return duration
}
