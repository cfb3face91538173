package e2e

import "testing"

func TestASecretsLastAppliedCopyIsNotAnInput(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		inputs: {s: {apiVersion: v1, kind: Secret, name: s, metadataOnly: true}}
		children: [{id: c, apiVersion: v1, kind: ConfigMap, template: {metadata: {annotations: "${$s.metadata.annotations}"}}}]`)
	e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: s, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"p":"hunter2-hunter2"}}'}}, stringData: {p: hunter2-hunter2}}`)
	e.parent("a", `{}`)
	printed := e.tryCLI("", "run", "--dry-run").stdout + e.tryCLI("", "diff").stdout
	e.mentions(printed, "kind: ConfigMap")
	e.omits(printed, "hunter2")
}

func TestAFieldNamedStatusInASecretIsMasked(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		status: {}
		inputs: {s: {apiVersion: v1, kind: Secret, name: s}}
		let: {cfg: '${$s.data.p | @base64d | fromjson}'}
		children: [{id: c, apiVersion: v1, kind: ConfigMap, template: {data: {a: '${$cfg.status | tonumber}'}}}]`)
	e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {p: '{"status":"hunter2-hunter2-hunter2-hunter2-hunter2-hunter2"}'}}`)
	e.parent("a", `{}`)
	explained := e.tryCLI("", "explain", "app/a").stdout
	e.mentions(explained, "tonumber")
	e.omits(explained, "hunter2")
}
