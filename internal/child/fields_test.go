package child_test

import (
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

func value(t *testing.T, text string) map[string]any {
	t.Helper()
	parsed, err := document.New("test", text).Value()
	if err != nil {
		t.Fatal(err)
	}
	return object.Map(parsed)
}

// The fields are in the form that the API server gives them.
const (
	tcpAndUDP = `{f:ports: {'k:{"port":53,"protocol":"TCP"}': {.: {}, f:port: {}, f:name: {}}, 'k:{"port":53,"protocol":"UDP"}': {.: {}, f:port: {}, f:protocol: {}}}}`
	twoNamed  = `{f:list: {'k:{"name":"a"}': {.: {}, f:name: {}, f:cpu: {}}, 'k:{"name":"b"}': {.: {}, f:name: {}}}}`
)

func TestCoversFindsDriftAndNothingElse(t *testing.T) {
	for name, c := range map[string]struct {
		owned, want, live string
		covers            bool
	}{
		"a value that the server respelled":     {`{f:cpu: {}}`, `{cpu: 1000m}`, `{cpu: "1", other: 1}`, true},
		"a field that was taken":                {`{f:data: {f:a: {}}}`, `{data: {a: 1, b: 2}}`, `{data: {a: 1, b: 3}}`, false},
		"a map owned as a whole, with defaults": {`{f:ref: {}}`, `{ref: {path: a, size: 0.5, no: false}}`, `{ref: {path: a, size: 500m, v: v1}}`, true},
		"a map whose only field was taken":      {`{f:spec: {}}`, `{spec: {a: 1}}`, `{spec: {a: 2}}`, false},
		"an empty map that somebody filled":     {`{}`, `{resources: {}}`, `{resources: {limits: 1}}`, true},
		"an element owned as a whole":           {`{f:refs: {'k:{"uid":"u"}': {}}}`, `{refs: [{uid: u, a: 1}]}`, `{refs: [{uid: u, a: 1}]}`, true},
		"a set that lost a member":              {`{f:set: {'v:"a"': {}}}`, `{set: [a, b]}`, `{set: [a]}`, false},
		"keys that differ in a default": {
			tcpAndUDP, `{ports: [{port: 53, name: t}, {port: 53, protocol: UDP}]}`,
			`{ports: [{port: 53, name: t, protocol: TCP}, {port: 53, protocol: UDP}]}`, true,
		},
		"an injected element": {twoNamed, `{list: [{name: a, cpu: 1}, {name: b}]}`, `{list: [{name: x}, {name: a, cpu: 1}, {name: b}]}`, true},
		"reordered elements":  {twoNamed, `{list: [{name: a, cpu: 1}, {name: b}]}`, `{list: [{name: b}, {name: a, cpu: 1}]}`, false},
	} {
		if got := child.Covers(value(t, c.owned), value(t, c.want), value(t, c.live)); got != c.covers {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestHoldsTellsWhetherAStatusNeedsWriting(t *testing.T) {
	for name, c := range map[string]struct {
		owned, want, live string
		holds             bool
	}{
		"another writer's field":     {`{f:a: {}}`, `{a: 1}`, `{a: 1, b: 2}`, true},
		"a field that we dropped":    {`{f:a: {}, f:b: {}}`, `{a: 1}`, `{a: 1, b: 2}`, false},
		"a zero that is not stored":  {`{f:a: {}}`, `{a: 0}`, `{}`, true},
		"a zero not yet written":     {``, `{a: 0}`, `{}`, false},
		"a field gone from a list":   {`{f:l: {}}`, `{l: [{a: 1}]}`, `{l: [{a: 1, b: 2}]}`, false},
		"an emptied map in a list":   {`{f:l: {}}`, `{l: [{}]}`, `{l: [{a: 1}]}`, false},
		"another writer's element":   {twoNamed, `{list: [{name: a, cpu: 1}, {name: b}]}`, `{list: [{name: b}, {name: x}, {name: a, cpu: 1}]}`, true},
		"an element that we dropped": {twoNamed, `{list: [{name: b}]}`, `{list: [{name: a, cpu: 1}, {name: b}]}`, false},
	} {
		if got := child.Holds(value(t, c.owned), value(t, c.want), value(t, c.live)); got != c.holds {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAnIgnoredFieldIsNeverReset(t *testing.T) {
	inList := []any{"list", 0, "cpu"}
	for name, c := range map[string]struct {
		path                    []any
		owned, want, live, sent string
	}{
		"still ours":             {[]any{"size"}, `{f:size: {}}`, `{size: 1}`, `{size: 5}`, `{size: 5}`},
		"ours, but not rendered": {[]any{"size"}, `{f:size: {}}`, `{a: 1}`, `{size: 5}`, `{a: 1, size: 5}`},
		"somebody else's":        {[]any{"size"}, `{f:a: {}}`, `{size: 1, a: 1}`, `{size: 7}`, `{a: 1}`},
		"behind a sidecar":       {inList, twoNamed, `{list: [{name: a, cpu: 1}]}`, `{list: [{name: x, cpu: 9}, {name: a, cpu: 2}]}`, `{list: [{name: a, cpu: 2}]}`},
		"in a new element":       {inList, twoNamed, `{list: [{name: c, cpu: 1}]}`, `{list: [{name: a, cpu: 2}]}`, `{list: [{name: c, cpu: 1}]}`},
		"in a list without keys": {inList, `{f:a: {}}`, `{list: [{cpu: 1}]}`, `{list: [{cpu: 3}]}`, `{list: [{cpu: 3}]}`},
	} {
		if got := child.Resend(value(t, c.want), c.path, value(t, c.owned), value(t, c.live)); !object.Equal(got, value(t, c.sent)) {
			t.Errorf("%s: sends %s, want %s", name, object.Encode(got), c.sent)
		}
	}
}
