package state

import (
	"encoding/json"
	"testing"
)

// roundTrip fails if reading and writing a stored text loses or changes anything.
func roundTrip[T any](t *testing.T, stored string, version func(*T) *int) {
	t.Helper()
	var value T
	if err := decode([]byte(stored), &value, version(&value)); err != nil {
		t.Fatal(err)
	}
	if written, err := json.Marshal(value); err != nil || string(written) != stored {
		t.Errorf("stored  %s\nwritten %s, %v", stored, written, err)
	}
	if err := decode([]byte(`{"v":2}`), &value, version(&value)); err == nil {
		t.Error("a newer format is read, and would be written back with parts lost")
	}
}

// The texts are format 1 as clusters hold it.
func TestStoredFormatsAreReadWhole(t *testing.T) {
	roundTrip(t, `{"v":1,"parents":[{"apiVersion":"a.io/v1","kind":"App"}],"kinds":[{"apiVersion":"v1","kind":"Secret","patch":true}],`+
		`"finalizers":["dynamicctl.dev/app"],"fetches":true,"state":"{}","canaries":{"":{"stable":{"document":"d","includes":{"a.jq":"j"}},`+
		`"stableRevision":"s","candidate":"c","failure":"f","trials":2,"reached":"a/b","skipped":["a/a"],"batch":["a/b"],`+
		`"since":"2001-02-03T04:05:06Z","withdrawn":["c.1"]}}}`, func(r *Record) *int { return &r.Version })
	roundTrip(t, `{"v":1,"request":"k","fetchedAt":"2001-02-03T04:05:06Z","error":"e","failingSince":"2001-02-04T04:05:06Z","gaveUp":true,"parts":["p"]}`,
		func(a *Answer) *int { return &a.Version })
	if name := (AnswerID{"app", "shop/web", "catalog"}).name(); name != "dynamicctl-http-f3753ff5f037ab3b9efc" {
		t.Errorf("an answer is stored as %s, where the old ones are not found", name)
	}
}
