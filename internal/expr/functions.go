package expr

import (
	"crypto/md5" // Rules reproduce other programs' checksums with it.
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

// functionOptions adds the functions that rules have beyond jq.
func functionOptions() []gojq.CompilerOption {
	return []gojq.CompilerOption{
		function("toyaml", 0, func(input any, _ []any) (any, error) {
			value, _, err := normalize(input)
			return string(document.AppendYAML(nil, value)), err
		}),
		function("selects", 1, selects),
		function("quantity", 0, quantity),
		function("default", 1, func(input any, args []any) (any, error) {
			if input == nil {
				return args[0], nil
			}
			return input, nil
		}),
		textFunction("fromyaml", func(text string) (any, error) { return document.New("text", text).Value() }),
		textFunction("dnslabel", func(text string) (any, error) { return object.DNSLabel(text), nil }),
		textFunction("duration", func(text string) (any, error) {
			duration, err := time.ParseDuration(text)
			return object.Number(duration.Seconds()), err
		}),
		digest("md5", md5.New),
		digest("sha224", sha256.New224),
		digest("sha256", sha256.New),
	}
}

func function(name string, arity int, body func(input any, args []any) (any, error)) gojq.CompilerOption {
	return gojq.WithFunction(name, arity, arity, func(input any, args []any) any {
		result, err := body(input, args)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return result
	})
}

func textFunction(name string, body func(string) (any, error)) gojq.CompilerOption {
	return function(name, 0, func(input any, _ []any) (any, error) {
		text, ok := input.(string)
		if !ok {
			return nil, fmt.Errorf("needs a string, not %s", Describe(input))
		}
		return body(text)
	})
}

func digest(name string, newHash func() hash.Hash) gojq.CompilerOption {
	return textFunction(name, func(text string) (any, error) {
		h := newHash()
		h.Write([]byte(text))
		return hex.EncodeToString(h.Sum(nil)), nil
	})
}

func quantity(input any, _ []any) (any, error) {
	if gojq.TypeOf(input) == "number" {
		return input, nil
	}
	text, ok := input.(string)
	if !ok {
		return nil, fmt.Errorf("needs a string or a number, not %s", Describe(input))
	}
	// The parser works out every digit of a number such as 1e999999999.
	const longestExponent = 3
	if at := strings.LastIndexAny(text, "eE"); at >= 0 && len(text)-at-1 > longestExponent || len(text) > 64 {
		return nil, errors.New("the quantity is out of range")
	}
	parsed, err := resource.ParseQuantity(text)
	if err != nil {
		return nil, fmt.Errorf("%q is not a quantity such as 500m or 1Gi", text)
	}
	decimal := parsed.AsDec().String()
	if whole, err := strconv.Atoi(decimal); err == nil {
		return whole, nil
	}
	number, err := strconv.ParseFloat(decimal, 64)
	return object.Number(number), err
}

func selects(input any, args []any) (any, error) {
	fields, ok := input.(map[string]any)
	if !ok && input != nil {
		return nil, fmt.Errorf("needs a map of labels, not %s", Describe(input))
	}
	selector, err := Selector(args[0])
	if err != nil {
		return nil, err
	}
	set := make(labels.Set, len(fields))
	for key, value := range fields {
		if text, ok := scalarText(value); ok {
			set[key] = text
		}
	}
	return selector.Matches(set), nil
}

// Selector reads a label selector given as text, as a map of labels, or as a map with matchLabels
// and matchExpressions.
func Selector(value any) (labels.Selector, error) {
	if text, ok := value.(string); ok {
		selector, err := labels.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("invalid selector %q: %w", text, err)
		}
		return selector, nil
	}
	fields, ok := value.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("a selector is text or a map, not %s", Describe(value))
	}
	_, hasLabels := fields["matchLabels"]
	if _, hasExpressions := fields["matchExpressions"]; !hasLabels && !hasExpressions {
		fields = map[string]any{"matchLabels": fields}
	}
	var structured metav1.LabelSelector
	decoder := json.NewDecoder(strings.NewReader(string(object.Encode(fields))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&structured); err != nil {
		return nil, fmt.Errorf("invalid selector: %w", err)
	}
	return metav1.LabelSelectorAsSelector(&structured)
}

// scalarText writes a string, number or boolean as it stands inside a longer string.
func scalarText(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case nil, []any, map[string]any:
		return "", false
	}
	return string(object.Encode(value)), true
}
