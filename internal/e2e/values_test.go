package e2e

import "testing"

func TestValuesStayExact(t *testing.T) {
	e := newEnv(t)
	e.installPart()
	e.rule(`
		children:
		  - id: part
		    apiVersion: $GROUP/v1
		    kind: Part
		    template:
		      spec:
		        passed: ${.spec}
		        texts: ["${.spec.million}!", "${.spec.big}!", "${.spec.padded}!", "${.spec.flag}!", "$${literal}"]
		        words: ["${.spec.word}", "${.spec.exponent}", "${.spec.word}${.spec.nothing | default(\"\")}", "${.spec.exponent}0"]
		        bare: {on: yes}
		        sum: ${.spec.big + 2}
		        nothing: ${.spec.nothing}
		        literals: {big: 9007199254740993, padded: "004", word: "yes", "on": false}`)
	const parent = `{apiVersion: $GROUP/v1, kind: App, metadata: {name: a, namespace: $NS}, spec: {million: 1000000, big: 9007199254740993,
		padded: "004", word: "yes", exponent: "1e3", flag: false, nothing: null, "on": 1, code: "${1 + 1}"}}`
	const exact = `.spec == {
		passed: {million: 1000000, big: 9007199254740993, padded: "004", word: "yes", exponent: "1e3", flag: false, on: 1, code: "${1 + 1}"},
		texts: ["1000000!", "9007199254740993!", "004!", "false!", "${literal}"],
		words: ["yes", "1e3", "yes", "1e30"],
		bare: {"true": true},
		sum: 9007199254740995,
		literals: {big: 9007199254740993, padded: "004", word: "yes", on: false}}`
	e.apply(parent)
	e.start()
	e.expect("Part/a", exact)

	rendered := e.cli("render", "-f", e.write("parent.yaml", parent)).stdout
	if e.jq(e.parse(rendered)[0], exact) != true {
		t.Errorf("render gives:\n%s", rendered)
	}
}

func TestOddNumbersGiveAValueOrAnErrorOfThatParent(t *testing.T) {
	e := newEnv(t)
	e.installPart()
	e.rule(`
		defs: |
		  def number: {length: (.metadata.name | length), sum: (1 + 1), half: 0.5, nan: nan, infinite: infinite,
		    huge: 123456789012345678901234567890}[.metadata.name];
		status: {number: "${number}"}
		children:
		  - {id: part, apiVersion: $GROUP/v1, kind: Part, template: {spec: {number: "${number}"}}}`)
	for _, name := range []string{"length", "sum", "half", "nan", "infinite", "huge"} {
		e.parent(name, `{}`)
	}
	e.start()
	for name, want := range map[string]string{"length": "6", "sum": "2", "half": "0.5"} {
		e.expect("Part/"+name, `.spec.number == `+want)
		e.expect("App/"+name, `.status.number == `+want)
	}
	for _, name := range []string{"nan", "infinite", "huge"} {
		e.expect("App/"+name, `condition("Ready").reason | IN("Reconciled", "RenderFailed")`)
	}
	e.quiet()
}
