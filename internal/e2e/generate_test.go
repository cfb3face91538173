package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"regexp"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// secretValue waits until a Secret has the key, and returns its value.
func (e *env) secretValue(name, key string) string {
	e.t.Helper()
	value := fmt.Sprintf(`.data[%q]`, key)
	e.expect("Secret/"+name, value+` != null`)
	return e.jq(e.get("Secret/"+name), value+` | @base64d`).(string)
}

// parseCA fails unless the certificate is a self-signed CA, and the key is its own in PKCS#1.
func (e *env) parseCA(certPEM, keyPEM string) *x509.Certificate {
	e.t.Helper()
	e.mentions(keyPEM, "BEGIN RSA PRIVATE KEY")
	pair, err := tls.X509KeyPair([]byte(certPEM), []byte(keyPEM))
	e.must(err)
	cert := pair.Leaf
	e.must(cert.CheckSignatureFrom(cert))
	if want := x509.KeyUsageKeyEncipherment | x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign; !cert.IsCA || cert.KeyUsage != want {
		e.t.Fatalf("IsCA is %t and the usages are %b, want a CA with %b", cert.IsCA, cert.KeyUsage, want)
	}
	return cert
}

// generateRule makes a Secret with the values, and a ConfigMap that shows which password the rule saw.
func generateRule(values string) string {
	return `
		children:
		  - id: secret
		    apiVersion: v1
		    kind: Secret
		    generate: ` + values + `
		    template: {stringData: {user: "${.spec.user}"}}
		  - {id: seen, apiVersion: v1, kind: ConfigMap, template: {data: {password: "${$secret.data.password | @base64d}"}}}
		status: {}`
}

const generatePassword = `[{type: Password, key: password, length: 24}]`

func (e *env) expectPassword(name, password string) {
	e.t.Helper()
	e.expect("ConfigMap/"+name, fmt.Sprintf(`.data.password == %q`, password))
	e.assert("Secret/"+name, fmt.Sprintf(`.data.password | @base64d == %q`, password))
}

func TestGeneratedPasswordIsMadeOnce(t *testing.T) {
	e := newEnv(t)
	e.rule(generateRule(generatePassword))
	e.parent("a", `{user: ann}`)
	e.parent("b", `{user: bob}`)
	e.start()
	password := e.secretValue("a", "password")
	if !regexp.MustCompile(`^[A-Za-z0-9]{24}$`).MatchString(password) || password == e.secretValue("b", "password") {
		t.Fatalf("%q is not 24 letters and digits of its own", password)
	}
	e.settle()
	e.none(e.during(e.restart).Writes())

	e.parent("a", `{user: amy}`)
	e.expect("Secret/a", `.data.user | @base64d == "amy"`)
	e.rule(generateRule(`[{type: Password, key: password, length: 40}, {type: Password, key: token, length: 8}]`))
	e.expect("Secret/a", `.data.token | @base64d | length == 8`)
	e.expectPassword("a", password)

	e.delete("App/a")
	e.gone("App/a")
	e.parent("a", `{user: abe}`)
	e.expect("Secret/a", `.data.user | @base64d == "abe"`)
	e.assert("Secret/a", fmt.Sprintf(`(.data.password | @base64d) == %q and .metadata.ownerReferences == null`, password))
	e.omits(e.logs(), password)
}

func TestGeneratedPasswordCanBeRotatedByHand(t *testing.T) {
	e := newEnv(t)
	e.rule(generateRule(generatePassword))
	e.parent("a", `{user: ann}`)
	e.start()
	e.exists("ConfigMap/a")

	e.patch("Secret/a", `stringData: {password: chosen}`)
	e.expectPassword("a", "chosen")
	e.parent("a", `{user: amy}`)
	e.expectReady("App/a")
	e.expectPassword("a", "chosen")

	e.patch("Secret/a", `data: {password: null}`)
	e.expect("ConfigMap/a", `.data.password | length == 24`)
	e.quiet()
}

func TestGeneratedValuesSurviveTwoOperatorsRacing(t *testing.T) {
	const parents = 15
	e := newEnv(t)
	e.rule(generateRule(generatePassword))
	second := e.newOperator()
	e.start()
	second.start()
	e.settle()
	second.settle()

	// The first round races to create the Secret, and the second to add a key to it.
	for i := range parents {
		e.parent(fmt.Sprint("p", i), `{user: ann}`)
	}
	for round, key := range []string{"password", "token"} {
		for i := range parents {
			e.secretValue(fmt.Sprint("p", i), key)
		}
		e.settle()
		second.settle()
		stored := append(e.writes(), second.writes()...).Resource("secrets").Where(func(r localcluster.Request) bool { return r.Status < 300 })
		for i := range parents {
			name := fmt.Sprint("p", i)
			e.expectPassword(name, e.secretValue(name, "password"))
			for _, write := range stored.Named(name) {
				if sent := e.jq(e.parse(write.Body)[0], ".data."+key); sent != nil && sent != e.jq(e.get("Secret/"+name), ".data."+key) {
					t.Fatalf("Secret %s once had another %s: %s", name, key, write)
				}
			}
		}
		if round == 0 {
			e.rule(generateRule(`[{type: Password, key: password, length: 24}, {type: Password, key: token, length: 8}]`))
		}
	}
}

func TestGenerateUsesASuppliedSecretAsItIs(t *testing.T) {
	e := newEnv(t)
	e.rule(generateRule(generatePassword))
	e.apply(`
		{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {password: supplied}}
		---
		{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {other: key}}`)
	e.parent("a", `{user: ann}`)
	e.parent("b", `{user: bob}`)
	e.start()

	e.expectReady("App/a")
	e.expectPassword("a", "supplied")
	e.assert("Secret/a", `.metadata.labels == null and .data.user == null`)
	e.patch("Secret/a", `stringData: {password: replaced}`)
	e.expectPassword("a", "replaced")

	e.expectReason("App/b", "Conflict", "Secret")
	e.assert("Secret/b", `.data | keys == ["other"]`)
	e.quiet()
}

func TestGeneratingAKeyHoldsNoOtherParent(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		children:
		  - id: ca
		    apiVersion: v1
		    kind: Secret
		    when: .spec.bits != null
		    generate: [{type: CA, certKey: tls.crt, privateKey: tls.key, subject: "CN=${.metadata.name},O=Example", bits: "${.spec.bits}", validity: 48h}]
		    template: {}
		status: {}`)
	e.parent("quick", `{bits: 2048}`)
	e.parent("tiny", `{bits: 8}`)
	e.start()
	if cert := e.parseCA(e.secretValue("quick", "tls.crt"), e.secretValue("quick", "tls.key")); cert.Subject.String() != "CN=quick,O=Example" {
		t.Fatalf("the subject is %s", cert.Subject)
	}
	e.expectReason("App/tiny", "RenderFailed", "bits")

	const slowParents = 20 // more than there are workers
	for i := range slowParents {
		e.parent(fmt.Sprint("slow", i), `{bits: 8192}`)
	}
	e.parent("other", `{}`)
	e.expectReady("App/other")
	if made := len(e.list("Secret", "")); made > slowParents/4 {
		t.Fatalf("a parent without a key waited for %d keys", made)
	}
}

func TestGenerateRendersAPlaceholderOffline(t *testing.T) {
	e := newEnv(t)
	e.rule(generateRule(generatePassword))
	parent := e.write("a.yaml", `{apiVersion: $GROUP/v1, kind: App, metadata: {name: a}, spec: {user: ann}}`)
	first := e.cli("render", "--show-secrets", "-f", parent).stdout
	e.mentions(first, "password: ")
	if second := e.cli("render", "--show-secrets", "-f", parent).stdout; second != first {
		t.Fatalf("two renders differ:\n%s\n%s", first, second)
	}
}
