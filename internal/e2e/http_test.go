package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"
	"time"
)

// httpListRule makes a ConfigMap for each item at the parent's URL. The options are further fields of the http input.
func (e *env) httpListRule(options string) {
	e.t.Helper()
	e.rule(`
		inputs:
		  token: {apiVersion: v1, kind: Secret, name: token, optional: true}
		  stock:
		    http: {url: "${.spec.url}", hosts: [127.0.0.1], ` + options + `}
		children:
		  - id: items
		    apiVersion: v1
		    kind: ConfigMap
		    from: $stock.body.items[]?
		    template: {metadata: {name: "${$item}"}}
		status:
		  stock: ${$stock | del(.body)}`)
}

const httpBearerFromSecret = `bearerToken: "${$token.data.token | @base64d}"`

func (e *env) httpToken(token string) {
	e.t.Helper()
	e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {token: ` + token + `}}`)
}

func TestHTTPInputFollowsItsSchedule(t *testing.T) {
	e := newEnv(t)
	source := e.httpSource(`{"items": ["a", "b"]}`)
	e.httpListRule(`every: 1s`)
	e.parent("app", "url: "+source.URL)
	e.start()
	e.exists("ConfigMap/a", "ConfigMap/b")

	source.serve("items: [b, c]\n")
	e.exists("ConfigMap/c")
	e.gone("ConfigMap/a")

	source.serve(`{"items": []}`)
	e.gone("ConfigMap/b", "ConfigMap/c")
	e.expectReady("App/app")
}

func TestHTTPInputIsFetchedOnlyWhenTheSpecOrRequestChanges(t *testing.T) {
	e := newEnv(t)
	source := e.httpSource(`{"items": ["a"]}`)
	e.httpListRule(httpBearerFromSecret + `, headers: {X-App: "${.metadata.name}"}`)
	e.httpToken("first-token")
	e.parent("app", "url: "+source.URL)
	e.start()
	e.expectReady("App/app")
	e.mentions(fmt.Sprint(source.lastRequest().Header), "Bearer first-token", "X-App:[app]")

	e.patch("App/app", `metadata: {labels: {new: label}}`)
	e.settle()
	e.none(e.during(e.restart).Writes())
	e.delete("ConfigMap/a")
	e.exists("ConfigMap/a")
	source.assertFetches(1)

	source.serve(`{"items": ["b"]}`)
	e.patch("App/app", `spec: {refresh: 1}`)
	e.exists("ConfigMap/b")

	source.serve(`{"items": ["c"]}`)
	e.httpToken("second-token")
	e.exists("ConfigMap/c")
	e.mentions(source.lastRequest().Header.Get("Authorization"), "Bearer second-token")
	source.assertFetches(3)
}

func TestFailedFetchKeepsEveryChild(t *testing.T) {
	for name, answer := range badAnswers {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			var items, refs []string
			for i := range 20 {
				items, refs = append(items, fmt.Sprint("item", i)), append(refs, fmt.Sprint("ConfigMap/item", i))
			}
			good := "items: [" + strings.Join(items, ", ") + "]"
			source := e.httpSource(good)
			e.httpListRule(`timeout: 2s`)
			e.parent("app", "url: "+source.URL)
			e.start()
			e.expectReady("App/app")
			kept := e.keep(refs...)

			source.handle(answer)
			e.patch("App/app", `spec: {refresh: 1}`)
			e.expectReason("App/app", "FetchFailed", "stock")
			e.restart()
			source.awaitFetches(1)
			e.expect("App/app", `.status.stock | .error and .failingSince and .fetchedAt`)

			source.serve(good)
			e.expectReady("App/app")
			e.assert("App/app", `.status.stock | .error == null and .failingSince == null`)
			kept()
			e.none(e.writes().Verb("delete").Resource("configmaps"))
		})
	}
}

func TestFetchGivesUpUntilTheSpecChanges(t *testing.T) {
	e := newEnv(t)
	source := e.httpSource("")
	source.handle(answerStatus(http.StatusServiceUnavailable))
	e.httpListRule(`giveUpAfter: 1s, every: 1s`)
	e.parent("app", "url: "+source.URL)
	e.start()
	e.expect("App/app", `.status.stock.gaveUp`)

	source.serve(`{"items": ["a"]}`)
	fetches := len(source.requests())
	e.restart()
	e.quiet()
	source.assertFetches(fetches)
	e.expectReason("App/app", "FetchFailed", "503")

	e.patch("App/app", `spec: {refresh: 1}`)
	e.expectReady("App/app")
	e.assert("App/app", `.status.stock.gaveUp | not`)
}

func TestFailedFetchesBackOff(t *testing.T) {
	e := newEnv(t)
	source := e.httpSource("")
	source.handle(answerStatus(http.StatusInternalServerError))
	e.httpListRule("")
	e.parent("app", "url: "+source.URL)
	e.start()
	source.awaitFetches(3)
	source.assertLeftAlone(2 * time.Second)
}

func TestStoredAnswerGoesWithItsParent(t *testing.T) {
	e := newEnv(t)
	source := e.httpSource(`{"items": []}`)
	e.httpListRule("")
	expectStored := func(want string) {
		t.Helper()
		e.eventually(func() error {
			if got := e.jq(e.list("Secret", ""), `[.[]?.metadata.annotations["dynamicctl.dev/answer-for"]] | unique | join(" ")`); got != e.expand(want) {
				return fmt.Errorf("answers are stored for %q, want %q", got, want)
			}
			return nil
		})
	}
	e.parent("first", "url: "+source.URL)
	e.parent("second", "url: "+source.URL)
	e.start()
	expectStored("$NS/first $NS/second")

	e.delete("App/first")
	expectStored("$NS/second")

	e.stop()
	e.delete("App/second")
	e.start()
	expectStored("")
}

func TestAnswerLargerThanASecretSurvivesARestart(t *testing.T) {
	e := newEnv(t)
	noise := make([]byte, 1200<<10) // which does not compress
	_, _ = rand.Read(noise)
	source := e.httpSource(`{"noise": "` + base64.StdEncoding.EncodeToString(noise) + `", "items": ["a"]}`)
	e.httpListRule("")
	e.parent("app", "url: "+source.URL)
	e.start()
	e.expectReady("App/app")

	e.stop()
	e.delete("ConfigMap/a")
	e.start()
	e.exists("ConfigMap/a")
	source.assertFetches(1)
}

func TestHangingSourcesDelayNoOtherParent(t *testing.T) {
	e := newEnv(t)
	hanging, healthy := e.httpSource(""), e.httpSource(`{"items": ["a"]}`)
	hanging.handle(answerNever)
	e.httpListRule(`timeout: 10m`)
	for i := range 40 { // more than there are workers
		e.parent(fmt.Sprint("stuck", i), "url: "+hanging.URL)
	}
	e.start()
	e.expectReason("App/stuck0", "WaitingForInput", "stock")
	e.parent("app", "url: "+healthy.URL)
	e.expectReady("App/app")
	e.stop()
}

func TestFetchReachesOnlyAllowedHosts(t *testing.T) {
	e := newEnv(t)
	allowed, other := e.httpSource(`{"items": ["a"]}`), e.httpSource(`{"items": ["b"]}`)
	otherURL := strings.Replace(other.URL, "127.0.0.1", "localhost", 1)
	allowed.handle(func(w http.ResponseWriter, r *http.Request) {
		if target := r.URL.Query().Get("to"); target != "" {
			http.Redirect(w, r, target, http.StatusFound)
			return
		}
		answerWith(`{"items": ["a"]}`)(w, r)
	})
	e.httpListRule("")
	e.parent("direct", "url: "+otherURL)
	e.parent("disguised", "url: "+strings.Replace(otherURL, "localhost", "127.0.0.1@localhost", 1))
	e.parent("redirected", "url: "+allowed.URL+"/?to="+otherURL)
	e.parent("moved", "url: "+allowed.URL+"/?to=/here")
	e.start()

	e.expectReady("App/moved")
	for _, name := range []string{"direct", "disguised", "redirected"} {
		e.expectReason("App/"+name, "FetchFailed", "localhost")
	}
	other.assertFetches(0)
	for _, request := range allowed.requests() {
		dump, err := httputil.DumpRequest(request, false)
		e.must(err)
		e.omits(string(dump), "Authorization", e.cluster.Config.BearerToken)
	}
}

func TestRedirectToAnotherServerCarriesNoCredentials(t *testing.T) {
	e := newEnv(t)
	first, second := e.httpSource(""), e.httpSource(`{"items": []}`)
	first.handle(http.RedirectHandler(second.URL, http.StatusFound).ServeHTTP)
	e.httpListRule(`bearerToken: some-token, headers: {X-Key: some-key}`)
	e.parent("app", "url: "+first.URL+"/?key=some-query")
	e.start()
	e.expectReady("App/app")
	e.mentions(fmt.Sprint(first.lastRequest().Header), "some-token", "some-key")
	e.omits(fmt.Sprint(second.lastRequest().Header), "some-token", "some-key", "some-query")
}

func TestFetchVerifiesTheServer(t *testing.T) {
	e := newEnv(t)
	source := e.httpsSource(`{"items": []}`)
	e.httpListRule(`caBundle: "${.spec.ca}", insecure: "${.spec.insecure}"`)
	url, ca := "url: "+source.URL, fmt.Sprintf("\nca: %q", source.caPEM())
	e.parent("unknown", url)
	e.parent("garbled", url+"\nca: not a certificate")
	e.parent("both", url+ca+"\ninsecure: true")
	e.start()
	e.expectReason("App/unknown", "FetchFailed", "certificate")
	e.expectReason("App/garbled", "FetchFailed", "caBundle")
	e.expectReason("App/both", "FetchFailed", "caBundle", "insecure")
	source.assertFetches(0)

	e.parent("trusted", url+ca)
	e.parent("unverified", url+"\ninsecure: true")
	e.expectReady("App/trusted")
	e.expectReady("App/unverified")
}

func TestFetchErrorsHideSecrets(t *testing.T) {
	const marker = "s3cr3t-marker-value"
	e := newEnv(t)
	echo, hangUp := e.httpSource(""), e.httpSource("")
	echo.handle(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "bad credentials: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	})
	hangUp.handle(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	e.rule(`
		inputs:
		  token: {apiVersion: v1, kind: Secret, name: token}
		  stock:
		    http: {url: "${.spec.url}/?key=${$token.data.token | @base64d}", hosts: [127.0.0.1], ` + httpBearerFromSecret + `}
		children:
		  - {id: config, apiVersion: v1, kind: ConfigMap, template: {data: "${$stock.body}"}}
		status:
		  error: ${$stock.error}`)
	e.httpToken(marker)
	e.parent("echo", "url: "+echo.URL)
	e.parent("hang-up", "url: "+hangUp.URL)
	e.start("--log-level=debug")

	var shown []any
	for _, ref := range []string{"App/echo", "App/hang-up"} {
		e.expectReason(ref, "FetchFailed")
		e.expectEvent(ref, "FetchFailed")
		shown = append(shown, e.get(ref), e.events(ref), e.tryCLI("", "explain", ref))
	}
	shown = append(shown, e.logs(), e.tryCLI("", "diff"), e.tryCLI("", "run", "--dry-run"))
	e.omits(fmt.Sprint(shown...), marker, base64.StdEncoding.EncodeToString([]byte(marker)))
}

func TestRenderTakesAnAnswerFromAFile(t *testing.T) {
	e := newEnv(t)
	source := e.httpSource(`{"items": ["fetched"]}`)
	e.httpListRule("")
	parent := e.write("app.yaml", `{apiVersion: $GROUP/v1, kind: App, metadata: {name: app}, spec: {url: "`+source.URL+`"}}`)
	result := e.cli("render", "-f", parent, "--http", "stock="+e.write("stock.json", `{"items": ["given"]}`))
	e.mentions(result.stdout, "name: given")
	source.assertFetches(0)
}
