// Package e2e tests the dynamicctl binary from outside, against a real control plane.
//
// The harness is in the harness_*_test.go files; every other file covers one behaviour. A test reads:
//
//	e := newEnv(t)
//	e.rule(`
//		children:
//		  - {id: config, apiVersion: v1, kind: ConfigMap, template: {data: {text: "${.spec.text}"}}}`)
//	e.parent("a", `{text: hello}`)
//	e.start()
//	e.expect("ConfigMap/a", `.data.text == "hello"`)
//	e.quiet()
//
// YAML in a test may be indented with tabs. In YAML, references, jq and arguments, $NS stands for the
// test's namespace, $GROUP for its API group and $RULE for the name of its rule.
// A reference is Kind/name or Kind/namespace/name, where Kind may be Kind.group.
package e2e
