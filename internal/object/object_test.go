package object_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/testgen"
)

func TestAnObjectKeepsAllButItsManagedFields(t *testing.T) {
	testgen.Check(t, func(t *rapid.T) {
		name := testgen.Text().Draw(t, "name")
		want := object.ConfigMap.New("ns", name)
		want["spec"], want["status"] = testgen.Value(3).Draw(t, "spec"), testgen.Value(2).Draw(t, "status")
		// The server's encoder escapes and indents differently from ours.
		text, err := json.MarshalIndent(object.With(want, []any{map[string]any{"manager": "other"}}, "metadata", "managedFields"), "", " ")
		if err != nil {
			t.Fatal(err)
		}
		parsed := object.Parse(object.ConfigMap, string(text))
		if diff := cmp.Diff(want, parsed.Value()); diff != "" || parsed.Name != name {
			t.Fatalf("name %q, want %q\n%s", parsed.Name, name, diff)
		}
	})
}

func TestNumbersDecodeExactly(t *testing.T) {
	got := object.Decode(`[9007199254740993, -9223372036854775808, 1e6, 2.0, 0.5]`)
	if diff := cmp.Diff([]any{9007199254740993, -9223372036854775808, 1000000, 2, 0.5}, got); diff != "" {
		t.Fatal(diff)
	}
}

func TestDNSLabelIsValidAndKeepsTextsApart(t *testing.T) {
	testgen.Check(t, func(t *rapid.T) {
		long := strings.Repeat("x", rapid.IntRange(0, 70).Draw(t, "padding"))
		a, b := long+testgen.Text().Draw(t, "a"), long+testgen.Text().Draw(t, "b")
		label := object.DNSLabel(a)
		if problems := validation.IsDNS1123Label(label); len(problems) > 0 {
			t.Fatalf("%q: %v", label, problems)
		}
		if object.DNSLabel(label) != label || a != b && label == object.DNSLabel(b) {
			t.Fatalf("%q and %q give %q and %q", a, b, label, object.DNSLabel(b))
		}
	})
}

// storedStamp is format 1 as clusters hold it. Every later version must read it whole.
const storedStamp = `{"v":1,"rule":"app","parent":"shop/web","id":"config","render":"r","select":"s","depth":2,"prune":"Retain",` +
	`"outlive":true,"trigger":"t","wave":3,"canary":"c.1","generated":"a,b","sensitive":true,"seal":"cdWPtnU6LpM3"}`

func stamped(namespace, name, stamp string) *object.Object {
	return object.FromValue(object.With(object.Secret.New(namespace, name), stamp, "metadata", "annotations", object.StampAnnotation))
}

func TestTheStoredStampFormatIsReadAndWrittenUnchanged(t *testing.T) {
	want := object.Stamp{
		Rule: "app", Parent: "shop/web", Entry: "config", Render: "r", Selection: "s", Depth: 2, Prune: "Retain", Outlive: true,
		Trigger: "t", Wave: 3, Canary: "c.1", Generated: "a,b", Sensitive: true,
	}
	claim := stamped("shop", "web", storedStamp).Claim("app", "shop/web")
	if claim == nil || claim.Stamp != want {
		t.Errorf("read %+v, want %+v", claim, want)
	}
	if _, written := want.Annotation(object.Secret.Ref("shop", "web")); written != storedStamp {
		t.Errorf("wrote %s", written)
	}

	want.Owner = "App.a.io"
	withOwner := strings.Replace(storedStamp, `"trigger"`, `"owner":"App.a.io","trigger"`, 1)
	if _, written := want.Annotation(object.Secret.Ref("shop", "web")); written != withOwner || !stamped("shop", "web", withOwner).Bears(want) {
		t.Errorf("%s is not read, or is written as %s", withOwner, written)
	}
}

func TestAStampCopiedToAnotherObjectProvesNothing(t *testing.T) {
	for _, other := range []*object.Object{stamped("shop", "other", storedStamp), stamped("other", "web", storedStamp), stamped("shop", "web", "{")} {
		if len(other.Claims) > 0 {
			t.Errorf("%s has the claim %+v", other.Ref, other.Claims[0])
		}
	}
}
