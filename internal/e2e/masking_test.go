package e2e

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

func TestSecretValuesNeverShowInErrors(t *testing.T) {
	e := newEnv(t)
	const marker = "Tr0ub4dor&3-marker"
	e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: credentials}, stringData: {password: "` + marker + `"}}`)
	e.rule(`
		status: {}
		let:
		  password: ${$credentials.data.password | @base64d}
		inputs:
		  credentials: {apiVersion: v1, kind: Secret, name: credentials}
		  catalog:
		    when: .metadata.name == "fetch"
		    http: {url: "http://` + localcluster.FreeAddress() + `/${$password}", hosts: [127.0.0.1]}
		children:
		  - {id: fetch, apiVersion: v1, kind: ConfigMap, when: .metadata.name == "fetch", template: {data: "${$catalog.body}"}}
		  - {id: apply, apiVersion: v1, kind: ConfigMap, when: .metadata.name == "apply", template: {metadata: {labels: {bad: "${$password}"}}}}
		  - {id: derived, apiVersion: v1, kind: ConfigMap, when: .metadata.name == "derived", template: {metadata: {labels: {bad: "${$password | ascii_upcase}"}}}}
		  - {id: typed, apiVersion: v1, kind: ConfigMap, when: .metadata.name == "typed", template: {data: {sum: "${$password + 1}"}}}
		  - {id: encoded, apiVersion: v1, kind: ConfigMap, when: .metadata.name == "encoded", template: {data: {sum: "${$credentials.data.password + 1}"}}}
		  - {id: raised, apiVersion: v1, kind: ConfigMap, when: .metadata.name == "raised", template: {data: {text: "${error($password)}"}}}
		  - {id: fine, apiVersion: v1, kind: Secret, when: .metadata.name == "fine", template: {stringData: {url: "db://${$password}"}}}`)
	reasons := map[string]string{
		"fetch": "FetchFailed", "apply": "ApplyFailed", "derived": "ApplyFailed",
		"typed": "RenderFailed", "encoded": "RenderFailed", "raised": "RenderFailed", "fine": "Reconciled",
	}
	for name := range reasons {
		e.parent(name, `{}`)
	}
	shown := e.tryCLI("", "diff").stdout
	e.mentions(shown, "<masked>")

	e.start("--log-level", "debug")
	for name, reason := range reasons {
		e.expectReason("App/"+name, reason)
		if name != "fine" {
			e.expectEvent("App/"+name, reason)
		}
		explained := e.tryCLI("", "explain", "apps.$GROUP/"+name)
		e.mentions(explained.stdout, name)
		shown += explained.stdout + explained.stderr
	}
	e.assert("Secret/fine", `.data.url | @base64d == "db://`+marker+`"`)
	dryRun := e.tryCLI("", "run", "--dry-run")
	shown += dryRun.stdout + dryRun.stderr + e.logs() + e.writes().Resource("apps", "events").Bodies() +
		fmt.Sprint(e.get("Secret/fine").GetAnnotations())

	// jq shortens the values in its errors, so look for their beginnings.
	encode := base64.StdEncoding.EncodeToString
	e.omits(shown, marker[:8], "TR0UB4DO", encode([]byte(marker))[:8], encode([]byte("db://" + marker))[:16])
	e.mentions(e.tryCLI("", "run", "--dry-run", "--show-secrets").stdout, marker)
}
