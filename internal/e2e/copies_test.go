package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// copyRule writes a rule with one copy, of "source" to "copy" in $NS, with further fields as given.
func (e *env) copyRule(kind, fields string) {
	e.t.Helper()
	e.rule(`
		copies:
		  - {kind: ` + kind + `, source: $NS/source, to: [$NS/copy], ` + fields + `}
		status: {}`)
	e.parent("app", `{}`)
}

func (e *env) copySource(kind, content string) {
	e.t.Helper()
	e.apply(`{apiVersion: v1, kind: ` + kind + `, metadata: {name: source}, ` + content + `}`)
}

func TestCopyFollowsItsSource(t *testing.T) {
	e := newEnv(t)
	e.copyRule("ConfigMap", "")
	e.start()
	e.expectReason("App/app", "WaitingForInput", "source")

	e.copySource("ConfigMap", `data: {a: "1", b: "2"}, binaryData: {c: AAE=}`)
	e.expect("ConfigMap/copy", `.data == {a: "1", b: "2"} and .binaryData == {c: "AAE="}`)
	e.expectReady("App/app")

	e.copySource("ConfigMap", `data: {a: "${.not.evaluated}"}`)
	const equal = `.data == {a: "${.not.evaluated}"} and .binaryData == null`
	e.expect("ConfigMap/copy", equal)

	e.patch("ConfigMap/copy", `{data: {a: edited, extra: key}, binaryData: {more: AAE=}}`)
	e.expect("ConfigMap/copy", equal)
	e.patch("ConfigMap/copy", `data: {extra: key}`)
	e.expect("ConfigMap/copy", equal)
	for range 3 {
		e.delete("ConfigMap/copy")
		e.expect("ConfigMap/copy", equal)
	}
	e.quiet()

	e.delete("ConfigMap/source")
	e.gone("ConfigMap/copy")
	e.expectReason("App/app", "WaitingForInput", "source")
	e.quiet()
	e.none(e.writes().Named("source"))
}

func TestCopyTakesMetadataExceptThatOfTools(t *testing.T) {
	e := newEnv(t)
	e.copyRule("ConfigMap", `template: {metadata: {labels: {copied-for: "${.metadata.name}"}}, data: {b: over}}`)
	e.apply(`
		apiVersion: v1
		kind: ConfigMap
		metadata:
		  name: source
		  finalizers: [example.com/keep]
		  labels:
		    team: a
		    app.kubernetes.io/managed-by: Helm
		    kustomize.toolkit.fluxcd.io/name: infra
		  annotations:
		    note: hello
		    kubectl.kubernetes.io/last-applied-configuration: "{}"
		    meta.helm.sh/release-name: infra
		    argocd.argoproj.io/tracking-id: infra
		data: {a: "1", b: "2"}`)
	e.start()
	const foreign = `def foreign: with_entries(select(.key | startswith("dynamicctl.dev/") | not)); `
	e.expect("ConfigMap/copy", foreign+`.data == {a: "1", b: "over"} and (.metadata |
		(.labels | foreign) == {team: "a", "copied-for": "app"} and (.annotations | foreign) == {note: "hello"} and .finalizers == null)`)

	e.patch("ConfigMap/source", `metadata: {labels: {team: null}, annotations: {note: null}}`)
	e.expect("ConfigMap/copy", `.metadata | .labels.team == null and .annotations.note == null`)
}

func TestCopyTakesOnlyTheListedKeys(t *testing.T) {
	e := newEnv(t)
	e.copyRule("Secret", `keys: [ca.crt], optional: true`)
	e.start()
	e.expectReady("App/app")

	e.copySource("Secret", `type: kubernetes.io/tls, stringData: {ca.crt: public, tls.crt: certificate, tls.key: private}`)
	e.expect("Secret/copy", `.type == "Opaque" and (.data | map_values(@base64d)) == {"ca.crt": "public"}`)
}

func TestCopyIsReplacedWhereItCannotBeChanged(t *testing.T) {
	for kind, contents := range map[string][2]string{
		"Secret":    {`data: {username: b2xk}`, `type: kubernetes.io/basic-auth, data: {username: bmV3}`},
		"ConfigMap": {`immutable: true, data: {username: b2xk}`, `immutable: true, data: {username: bmV3}`},
	} {
		t.Run(kind, func(t *testing.T) {
			e := newEnv(t)
			e.copyRule(kind, "")
			e.copySource(kind, contents[0])
			e.start()
			old := e.uid(kind + "/copy")

			e.stop()
			e.delete(kind + "/source")
			e.copySource(kind, contents[1])
			e.start()
			e.expect(kind+"/copy", fmt.Sprintf(`.data.username == "bmV3" and .metadata.uid != %q`, old))
			e.expectReady("App/app")
		})
	}
}

func TestServiceAccountTokenIsCopiedAsOpaqueOnceFilled(t *testing.T) {
	e := newEnv(t)
	e.copyRule("Secret", "")
	e.apply(`
		apiVersion: v1
		kind: Secret
		type: kubernetes.io/service-account-token
		metadata:
		  name: source
		  annotations: {kubernetes.io/service-account.name: default, kubernetes.io/service-account.uid: some-uid}`)
	e.start()
	e.expect("App/app", `condition("Ready") | .status == "False" and (.message | contains("token"))`)
	e.absent("Secret/copy")

	e.patch("Secret/source", `stringData: {token: filled}`)
	e.expect("Secret/copy", `.type == "Opaque" and (.data.token | @base64d) == "filled"
		and all(.metadata.annotations | keys[]; startswith("kubernetes.io/service-account") | not)`)
}

func TestAnyNamespacedKindCanBeCopied(t *testing.T) {
	e := newEnv(t)
	e.copyRule("Service", "")
	e.copySource("Service", `spec: {type: NodePort, ports: [{port: 80}]}`) // its address and node port cannot be shared
	e.start()
	e.expect("Service/copy", `.spec | .type == "NodePort" and .ports[0].port == 80`)
	e.quiet()
}

func TestCopyLeavesAnExistingObjectAlone(t *testing.T) {
	e := newEnv(t)
	e.copyRule("ConfigMap", "")
	e.copySource("ConfigMap", `data: {from: source}`)
	e.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {from: somebody}}`)
	e.start()
	e.expectReason("App/app", "Conflict", "copy")
	e.assert("ConfigMap/copy", `.data.from == "somebody"`)

	e.delete("ConfigMap/copy")
	e.expect("ConfigMap/copy", `.data.from == "source"`)
	e.expectReady("App/app")

	kept := e.keep("ConfigMap/copy")
	e.parent("rival", `{}`)
	e.expectReason("App/rival", "Conflict", "copy")
	e.quiet()
	e.expectReady("App/app")
	kept()
}

func TestUnreadableSourceKeepsItsCopies(t *testing.T) {
	e := newEnv(t)
	e.copyRule("Secret", `optional: true`)
	e.copySource("Secret", `stringData: {a: b}`)
	e.start()
	e.expectReady("App/app")
	kept := e.keep("Secret/copy")

	for _, status := range []localcluster.Fault{http.StatusForbidden, http.StatusInternalServerError} {
		e.stop()
		heal := e.proxy.Inject(func(r localcluster.Request) localcluster.Fault {
			if r.Resource == "secrets" && strings.Contains(r.URL.String(), "source") {
				return status
			}
			return localcluster.Pass
		})
		e.start()
		e.expect("App/app", `condition("Ready") | .status == "False" and (.message | contains("source"))`)
		heal()
		e.expectReady("App/app")
	}
	kept()
}

func TestCopiesInOtherNamespacesDoNotLeak(t *testing.T) {
	e := newEnv(t)
	e.namespace("$NS-a")
	e.namespace("$NS-b")
	e.rule(`
		copies:
		  - {kind: ConfigMap, source: $NS/source, to: "${.spec.to}", crossNamespace: true}`)
	e.copySource("ConfigMap", `data: {a: b}`)
	e.parent("app", `{to: [$NS-a, $NS-b]}`)
	e.start()
	e.exists("ConfigMap/$NS-a/source", "ConfigMap/$NS-b/source")

	e.stop()
	e.parent("app", `{to: [$NS-a]}`)
	e.start()
	e.gone("ConfigMap/$NS-b/source")

	e.stop()
	e.delete("App/app")
	e.start()
	e.gone("ConfigMap/$NS-a/source", "App/app")
	e.exists("ConfigMap/source")
}

func TestParentCannotCopyAcrossNamespacesUnlessAllowed(t *testing.T) {
	e := newEnv(t)
	e.namespace("$NS-other")
	e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: theirs, namespace: $NS-other}}`)
	e.copySource("Secret", `stringData: {a: b}`)
	e.rule(`
		copies:
		  - {kind: Secret, source: "${.spec.source}", to: ["${.spec.to}"]}
		status: {}`)
	e.parent("pull", `{source: $NS-other/theirs, to: $NS/pulled}`)
	e.parent("push", `{source: $NS/source, to: $NS-other/pushed}`)
	e.parent("local", `{source: $NS/source, to: $NS/copy}`)
	e.start()
	e.expectReady("App/local")
	e.expectReason("App/pull", "RenderFailed", "crossNamespace")
	e.expectReason("App/push", "RenderFailed", "crossNamespace")
	e.absent("Secret/pulled", "Secret/$NS-other/pushed")
}

func TestCopiedSecretValuesAreNeverShown(t *testing.T) {
	const marker = "s3cr3t-marker-value"
	encoded := base64.StdEncoding.EncodeToString([]byte(marker))
	e := newEnv(t)
	e.rule(`
		copies:
		  - {kind: Secret, source: $NS/source, to: [$NS/copy]}
		  - {kind: Secret, source: $NS/source, to: [$NS/invalid], when: .spec.invalid, template: {type: kubernetes.io/tls}}
		status: {}`)
	source := `{apiVersion: v1, kind: Secret, metadata: {name: source, namespace: $NS}, data: {password: ` + encoded + `}}`
	e.apply(source)
	e.parent("app", `{}`)
	files := e.write("objects.yaml", source+"\n---\n{apiVersion: $GROUP/v1, kind: App, metadata: {name: app, namespace: $NS}}")

	for _, args := range [][]string{{"render", "-f", files}, {"run", "--dry-run"}, {"diff"}} {
		result := e.tryCLI("", args...)
		e.mentions(result.stdout, "name: copy", "<masked>")
		e.omits(result.stdout+result.stderr, marker, encoded)
		e.none(result.requests.Writes())
	}
	e.mentions(e.cli("render", "-f", files, "--show-secrets").stdout, encoded)

	e.parent("app", `{invalid: true}`)
	e.start("--log-level=debug")
	e.expectReason("App/app", "ApplyFailed", "invalid")
	e.expectEvent("App/app", "ApplyFailed")
	e.omits(fmt.Sprint(e.logs(), e.events("App/app"), e.get("App/app"), e.get("Secret/copy").GetAnnotations()), marker, encoded)
}
