package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// A gaugePage is an operator's metrics endpoint.
type gaugePage struct {
	env     *env
	address string
}

func (e *env) startWithGauges() gaugePage {
	e.t.Helper()
	page := gaugePage{e, localcluster.FreeAddress()}
	e.start("--metrics-addr", page.address)
	return page
}

// awaitPage polls a URL of the operator until it answers 200 with a text that check accepts.
func (e *env) awaitPage(url string, check func(text string) error) {
	e.t.Helper()
	e.eventually(func() error {
		request, err := http.NewRequestWithContext(e.t.Context(), http.MethodGet, url, nil)
		e.must(err)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s (%w): %s", url, response.Status, err, text)
		}
		return check(string(text))
	})
}

// expect waits until the page has all the parts.
func (p gaugePage) expect(parts ...string) {
	p.env.t.Helper()
	p.env.awaitPage("http://"+p.address+"/metrics", func(text string) error {
		if part := p.env.missingPart(text, parts); part != "" {
			return fmt.Errorf("%q is not in:\n%s", part, text)
		}
		return nil
	})
}

// expectNo waits until the page lacks part.
func (p gaugePage) expectNo(part string) {
	p.env.t.Helper()
	p.env.awaitPage("http://"+p.address+"/metrics", func(text string) error {
		if strings.Contains(text, part) {
			return fmt.Errorf("%q is still in:\n%s", part, text)
		}
		return nil
	})
}

func TestGaugesFollowTheirParents(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		metrics:
		  - {name: app_size, help: How big it is., labels: {app: "${.metadata.name}"}, value: "${.spec.size}"}`)
	e.parent("a", `{size: 3}`)
	e.parent("b", `{size: 0.5}`)
	e.parent("nonsense", `{size: [1]}`)
	page := e.startWithGauges()
	page.expect("# HELP app_size How big it is.\n# TYPE app_size gauge\n", `app_size{app="a"} 3`, `app_size{app="b"} 0.5`)
	page.expectNo(`app="nonsense"`)

	e.parent("a", `{size: 4}`)
	page.expect(`app_size{app="a"} 4`)

	e.delete("App/a")
	page.expectNo(`app="a"`)
	page.expect(`app_size{app="b"} 0.5`)

	e.rule(`
		metrics:
		  - {name: app_size, help: Its size., labels: {name: "${.metadata.name}"}, value: "${.spec.size}"}`)
	page.expect(`app_size{name="b"} 0.5`)
	page.expectNo(`app="b"`)

	e.rule(`status: {}`)
	page.expectNo("app_size")
}

func TestGaugesWithTheSameLabelsAddUp(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		metrics:
		  - {name: app_size, help: How big it is., value: 1}`)
	e.parent("a", `{}`)
	e.parent("b", `{}`)
	e.startWithGauges().expect("\napp_size 2\n")
}

func TestFetchesAreCountedByStatusClass(t *testing.T) {
	e := newEnv(t)
	good, bad := e.httpSource(`{"items": []}`), e.httpSource("")
	bad.handle(answerStatus(http.StatusNotFound))
	e.httpListRule("")
	e.parent("good", "url: "+good.URL)
	e.parent("bad", "url: "+bad.URL)
	e.startWithGauges().expect(
		`dynamicctl_http_requests_total{input="stock",rule="$RULE",status="2xx"} 1`+"\n",
		`dynamicctl_http_requests_total{input="stock",rule="$RULE",status="4xx"} `)
}
