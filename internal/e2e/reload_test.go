package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestRemovingRulesDeletesNothing(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		parent:
		  apiVersion: $GROUP/v1
		  kind: Site
		  schema: {type: object, properties: {text: {type: string}}}
		pruneOnRuleChange: true` + configRule)
	text := e.readRule()
	e.write("rules/notes.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: not-a-rule}}`)
	e.start()
	e.apply(`{apiVersion: $GROUP/v1, kind: Site, metadata: {name: a}, spec: {text: first}}`)
	e.expectReady("Site/a")
	kept := e.keep("CustomResourceDefinition/sites.$GROUP", "Site/a", "ConfigMap/a")
	e.assert("CustomResourceDefinition/sites.$GROUP", `.metadata.ownerReferences == null`)

	for _, file := range []string{"rules/rule.yaml", "rules/notes.yaml"} {
		e.must(os.Remove(e.path(file)))
		e.settle()
	}
	e.patch("Site/a", `spec: {text: second}`)
	e.settle()
	e.assert("ConfigMap/a", `.data.text == "first"`)

	e.write("rules/rule.yaml", text)
	e.expect("ConfigMap/a", `.data.text == "second"`)
	kept()
	e.none(e.writes().Verb("delete"))
}

// The kubelet updates a ConfigMap volume by swapping the ..data link.
func TestLastSwapOfAConfigMapVolumeWins(t *testing.T) {
	e := newEnv(t)
	swap := func(version int) {
		dir := fmt.Sprint("..version", version)
		e.write("rules/"+dir+"/rule.yaml", e.ruleText("$RULE", strings.Replace(configRule, "${.spec.text}", fmt.Sprint("v", version), 1)))
		e.must(os.Symlink(dir, e.path("rules/..data_tmp")))
		e.must(os.Rename(e.path("rules/..data_tmp"), e.path("rules/..data")))
		e.must(os.RemoveAll(e.path(fmt.Sprint("rules/..version", version-1))))
	}
	swap(0)
	e.must(os.Symlink("..data/rule.yaml", e.path("rules/rule.yaml")))
	e.parent("a", `{}`)
	e.start()
	kept := e.keep("ConfigMap/a")

	for version := 1; version <= 10; version++ {
		swap(version)
	}
	e.expect("ConfigMap/a", `.data.text == "v10"`)
	e.quiet()
	e.assert("ConfigMap/a", `.data.text == "v10"`)
	kept()
	e.omits(e.logs(), `"level":"error"`)
	revisions := regexp.MustCompile(`"revision":"[^"]+"`).FindAllString(e.logs(), -1)
	if distinct := slices.Compact(slices.Sorted(slices.Values(revisions))); len(distinct) != len(revisions) || len(revisions) < 2 {
		t.Errorf("want each revision loaded once, and got %v", revisions)
	}
}

func TestBrokenFileKeepsItsLastGoodRules(t *testing.T) {
	e := newEnv(t)
	e.rule("pruneOnRuleChange: true" + configRule)
	good := e.readRule()
	e.parent("a", `{text: hello}`)
	e.start()
	kept := e.keep("ConfigMap/a")

	for name, broken := range map[string]string{
		"empty":      "",
		"cut-off":    good[:len(good)-10],
		"misspelled": strings.Replace(good, "children", "childern", 1),
		"bad-jq":     strings.Replace(good, ".spec.text", ".spec.[", 1),
	} {
		e.write("rules/rule.yaml", broken)
		e.settle()
		e.parent("a", `{text: `+name+`}`)
		e.expect("ConfigMap/a", `.data.text == "`+name+`"`)
	}
	e.expectLog("rule.yaml:", "childern")
	kept()
}

func TestInvalidFileStopsNoOther(t *testing.T) {
	e := newEnv(t)
	e.write("rules/bad.yaml", e.ruleText("$RULE-bad", `children: [{id: config, kind: ConfigMap}]`))
	e.parent("a", `{text: hello}`)
	e.start()
	e.expectLog("bad.yaml:6:", "apiVersion")

	e.write("rules/new/directory/rule.yaml", e.ruleText("$RULE", configRule))
	e.expectReady("App/a")
}

func TestIncludedFileIsReloaded(t *testing.T) {
	e := newEnv(t)
	e.write("rules/lib.jq", `def greeting: "hello";`)
	e.rule("include: [lib.jq]" + configRule)
	e.editRule(".spec.text", "greeting")
	e.parent("a", `{}`)
	e.start()
	e.expect("ConfigMap/a", `.data.text == "hello"`)

	e.write("rules/lib.jq", `def greeting: "goodbye";`)
	e.expect("ConfigMap/a", `.data.text == "goodbye"`)
}
