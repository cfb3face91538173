package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

// The default is long because the garbage collector looks for new kinds only every 30 s, and until
// it has found one, doubles its wait after each try: about 40 s, 80 s, 160 s.
var patience = flag.Duration("patience", 6*time.Minute, "how long a test waits for one thing to happen")

// jqHelpers are available in every expression of a test.
const jqHelpers = `def condition($type): first(.status.conditions[]? | select(.type == $type)) // null;`

// eventually polls until check returns nil.
func (e *env) eventually(check func() error) {
	e.t.Helper()
	deadline := time.Now().Add(*patience)
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if e.operator != nil && e.crashed() {
			e.t.Fatalf("the operator has exited, and: %v", err)
		}
		if time.Now().After(deadline) {
			e.t.Fatalf("after %s: %v", *patience, err)
		}
		time.Sleep(pause)
	}
}

// expect waits until the object exists and the jq expression is true of it.
// condition("Ready") gives that condition.
func (e *env) expect(ref, expression string) {
	e.t.Helper()
	e.eventually(func() error { return e.check(ref, expression) })
}

// assert is expect for what must hold right now.
func (e *env) assert(ref, expression string) {
	e.t.Helper()
	e.must(e.check(ref, expression))
}

func (e *env) check(ref, expression string) error {
	e.t.Helper()
	object := e.get(ref)
	if object == nil {
		return fmt.Errorf("%s does not exist", ref)
	}
	if result := e.jq(object, expression); result != true {
		object.SetManagedFields(nil)
		text, _ := yaml.Marshal(object)
		return fmt.Errorf("%s: %s gives %v on:\n%s", ref, expression, result, text)
	}
	return nil
}

// jq returns the first output of an expression on anything that marshals to JSON. That may be an error.
func (e *env) jq(input any, expression string) any {
	e.t.Helper()
	query, err := gojq.Parse(jqHelpers + e.expand(expression))
	e.must(err)
	text, err := json.Marshal(input)
	e.must(err)
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	e.must(decoder.Decode(&value))
	result, _ := query.Run(value).Next()
	return result
}

// expectReason waits until the parent's Ready condition, for its current generation,
// has the reason and a message with all the parts.
func (e *env) expectReason(ref, reason string, messageParts ...string) {
	e.t.Helper()
	expression := fmt.Sprintf(`.status.observedGeneration == .metadata.generation and condition("Ready").reason == %q`, reason)
	for _, part := range messageParts {
		expression += fmt.Sprintf(` and (condition("Ready").message | contains(%q))`, part)
	}
	e.expect(ref, expression)
}

// expectReady waits until the parent is Ready at its current generation.
func (e *env) expectReady(ref string) {
	e.t.Helper()
	e.expect(ref, `.status.observedGeneration == .metadata.generation and condition("Ready").status == "True"`)
}

// exists waits until the objects exist.
func (e *env) exists(refs ...string) {
	e.t.Helper()
	for _, ref := range refs {
		e.expect(ref, "true")
	}
}

// gone waits until the objects do not exist.
func (e *env) gone(refs ...string) {
	e.t.Helper()
	e.eventually(func() error { return e.checkAbsent(refs) })
}

// absent fails if one of the objects exists right now.
func (e *env) absent(refs ...string) {
	e.t.Helper()
	e.must(e.checkAbsent(refs))
}

func (e *env) checkAbsent(refs []string) error {
	e.t.Helper()
	for _, ref := range refs {
		if e.get(ref) != nil {
			return fmt.Errorf("%s exists", ref)
		}
	}
	return nil
}

// uid waits until the object exists, and returns its UID.
func (e *env) uid(ref string) types.UID {
	e.t.Helper()
	e.exists(ref)
	return e.get(ref).GetUID()
}

// keep waits until the objects exist. The function it returns fails unless they are still the same ones, and not being deleted.
func (e *env) keep(refs ...string) (kept func()) {
	e.t.Helper()
	uids := map[string]types.UID{}
	for _, ref := range refs {
		uids[ref] = e.uid(ref)
	}
	return func() {
		e.t.Helper()
		for ref, uid := range uids {
			e.assert(ref, fmt.Sprintf(`.metadata.uid == %q and .metadata.deletionTimestamp == null`, uid))
		}
	}
}

// events returns the Events about an object, each as "Type Reason: message".
func (e *env) events(ref string) []string {
	e.t.Helper()
	object := e.get(ref)
	if object == nil {
		e.t.Fatalf("%s does not exist", ref)
	}
	namespace := object.GetNamespace()
	if namespace == "" {
		namespace = "*"
	}
	var lines []string
	for _, event := range e.list("Event/"+namespace, "") {
		if uid, _, _ := unstructured.NestedString(event.Object, "involvedObject", "uid"); uid == string(object.GetUID()) {
			lines = append(lines, fmt.Sprintf("%s %s: %s", event.Object["type"], event.Object["reason"], event.Object["message"]))
		}
	}
	return lines
}

// expectEvent waits for one Event about the object whose line has all the parts.
func (e *env) expectEvent(ref string, parts ...string) {
	e.t.Helper()
	e.eventually(func() error { return e.findLine(e.events(ref), parts) })
}

func (e *env) findLine(lines, parts []string) error {
	for _, line := range lines {
		if e.missingPart(line, parts) == "" {
			return nil
		}
	}
	return fmt.Errorf("no line has %q among:\n%s", parts, strings.Join(lines, "\n"))
}

func (e *env) missingPart(text string, parts []string) string {
	for _, part := range parts {
		if !strings.Contains(text, e.expand(part)) {
			return part
		}
	}
	return ""
}

// mentions fails unless text has all the parts.
func (e *env) mentions(text string, parts ...string) {
	e.t.Helper()
	if part := e.missingPart(text, parts); part != "" {
		e.t.Fatalf("%q is not in:\n%s", part, text)
	}
}

// omits fails if text has one of the parts.
func (e *env) omits(text string, parts ...string) {
	e.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, e.expand(part)) {
			e.t.Fatalf("%q is in:\n%s", part, text)
		}
	}
}
