package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

const (
	brokerPack           = repoRoot + "/rules/service-broker"
	brokerExampleCatalog = brokerPack + "/example-broker/v2/catalog"
)

// brokerFiles returns the upstream files that match a pattern or, where they are absent, the pack's own.
func brokerFiles(pattern, own string) []string {
	if files, _ := filepath.Glob(repoRoot + "/../shared/upstream/" + pattern); len(files) > 0 {
		return files
	}
	return []string{own}
}

func brokerCRDFiles() []string {
	return brokerFiles("service-catalog/crds/*.yaml", brokerPack+"/crds.yaml")
}

// newBrokerEnv installs the pack under the test's API group. The arguments are further replacements in the rule.
func newBrokerEnv(t *testing.T, oldNew ...string) *env {
	e := newEnv(t)
	e.useRenamedPack("service-broker", append(oldNew, "servicecatalog.k8s.io/v1beta1", "$GROUP/v1beta1")...)
	e.must(os.Remove(e.path("rules/service-broker/crds.yaml")))
	for _, file := range brokerCRDFiles() {
		e.apply(strings.ReplaceAll(e.fileText(file), "servicecatalog.k8s.io", "$GROUP"))
	}
	return e
}

// broker applies a ClusterServiceBroker for an HTTPS source, with further fields in its spec.
func (e *env) broker(name string, source *mockSource, fields string) {
	e.t.Helper()
	e.apply(fmt.Sprintf(`{apiVersion: %s/v1beta1, kind: ClusterServiceBroker, metadata: {name: %s}, spec: {url: "%s//", caBundle: %s, %s}}`,
		e.kind("ClusterServiceBroker").resource.Group, name, source.URL, base64.StdEncoding.EncodeToString(source.caPEM()), fields))
}

// expectBroker waits until the broker's Ready condition has the reason, and a message with all the parts.
func (e *env) expectBroker(name, reason string, messageParts ...string) {
	e.t.Helper()
	parts, err := json.Marshal(append(messageParts, ""))
	e.must(err)
	e.expect("ClusterServiceBroker/"+name, fmt.Sprintf(`.status.lastConditionState == %q and
		(condition("Ready") | .status != "True" and .reason == %[1]q and ([.message] | contains(%s)))`, reason, parts))
}

func (e *env) expectBrokerSynced(name string) {
	e.t.Helper()
	e.expect("ClusterServiceBroker/"+name, `.status.reconciledGeneration == .metadata.generation
		and (.status | .lastConditionState == "Ready" and .lastCatalogRetrievalTime and .operationStartTime == null)
		and [.status.conditions[] | [.type, .status, .reason]] == [["Ready", "True", "FetchedCatalog"]]`)
}

// relist raises spec.relistRequests of the broker b.
func (e *env) relist() {
	e.t.Helper()
	const ref = "ClusterServiceBroker/b"
	e.patch(ref, fmt.Sprintf("spec: {relistRequests: %d}", e.get(ref).GetGeneration()))
}

// brokerCatalog returns a catalog. Each argument is a service's ID followed by those of its plans, as in "db small large".
func brokerCatalog(services ...string) string {
	var entries []string
	const fields = `"id": %q, "name": %[1]q, "description": "About %[1]s"`
	for _, service := range services {
		ids := strings.Fields(service)
		var plans []string
		for _, id := range ids[1:] {
			plans = append(plans, fmt.Sprintf("{"+fields+"}", id))
		}
		entries = append(entries, fmt.Sprintf("{"+fields+`, "plans": [%s]}`, ids[0], strings.Join(plans, ", ")))
	}
	return `{"services": [` + strings.Join(entries, ", ") + `]}`
}

const (
	brokerOffered   = `.status.removedFromBrokerCatalog == false`
	brokerWithdrawn = `.status.removedFromBrokerCatalog == true`
)

func brokerEntryRequests(requests localcluster.Requests) localcluster.Requests {
	return requests.Resource("clusterserviceclasses", "clusterserviceplans")
}

func TestBrokerPackSyncsRealCatalogs(t *testing.T) {
	e := newIsolatedEnv(t, localcluster.Options{APIOnly: true})
	e.usePack("service-broker")
	for _, file := range brokerCRDFiles() {
		e.applyFile(file)
	}
	e.start()
	for i, file := range brokerFiles("osb/*.json", brokerExampleCatalog) {
		name, source := fmt.Sprint("broker", i), e.httpsSource(e.fileText(file))
		e.broker(name, source, "")
		e.expectBrokerSynced(name)
		request := source.lastRequest()
		if request.Method != http.MethodGet || request.RequestURI != "/v2/catalog" ||
			request.Header.Get("X-Broker-API-Version") != "2.13" || request.Header.Get("Authorization") != "" {
			t.Errorf("not an anonymous catalog request: %+v", request)
		}

		var catalog struct{ Services []map[string]any }
		e.must(json.Unmarshal([]byte(e.fileText(file)), &catalog))
		for _, service := range catalog.Services {
			class := e.assertBrokerEntry("ClusterServiceClass", name, service,
				`{bindable, bindingRetrievable: false, planUpdatable: (.plan_updateable == true), tags, requires}`)
			for _, plan := range service["plans"].([]any) {
				e.assertBrokerEntry("ClusterServicePlan", name, plan.(map[string]any), `{
					bindable, free: (.free != false), clusterServiceClassRef: {name: "`+class+`"},
					instanceCreateParameterSchema: .schemas.service_instance.create.parameters,
					instanceUpdateParameterSchema: .schemas.service_instance.update.parameters,
					serviceBindingCreateParameterSchema: .schemas.service_binding.create.parameters}`)
			}
		}
	}
	e.quiet()
	e.none(e.during(e.restart).Writes())
}

// assertBrokerEntry finds a class or plan by its labels, compares it with the catalog's entry and returns its name.
// The jq in ownFields makes the part of the spec that classes and plans do not share.
func (e *env) assertBrokerEntry(kind, broker string, entry map[string]any, ownFields string) string {
	e.t.Helper()
	label := func(field string, value any) string {
		return fmt.Sprintf("servicecatalog.k8s.io/spec.%s=%x", field, sha256.Sum224([]byte(value.(string))))
	}
	selector := label("externalID", entry["id"]) + "," + label("externalName", entry["name"]) + "," + label("clusterServiceBrokerName", broker)
	if class, ok := e.jq(entry, ownFields+" | .clusterServiceClassRef.name").(string); ok {
		selector += "," + label("clusterServiceClassRef.name", class)
	}
	found := e.list(kind, selector)
	if len(found) != 1 {
		e.t.Fatalf("%d of %s for %v, want 1", len(found), kind, entry["id"])
	}
	spec := e.jq(entry, ownFields+` + {externalID: .id, externalName: .name, externalMetadata: .metadata, description,
		clusterServiceBrokerName: "`+broker+`"} | map_values(values) | tojson`)
	e.assert(kind+"/"+found[0].GetName(), fmt.Sprintf(`.spec == %s and %s
		and (.metadata.ownerReferences[0] | .name == %q and .controller)`, spec, brokerOffered, broker))
	return found[0].GetName()
}

func TestBrokerPackAcceptsTheSampleBrokers(t *testing.T) {
	e := newBrokerEnv(t)
	source := e.httpSource(brokerCatalog())
	e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: auth}, stringData: {username: u, password: p}}`)
	e.start()
	for i, file := range brokerFiles("service-catalog/samples/*broker*", brokerPack+"/example.yaml") {
		name := fmt.Sprint("sample", i)
		e.apply(e.jq(e.parse(e.fileText(file))[0], `
			{apiVersion: "$GROUP/v1beta1", kind, metadata: {name: "`+name+`", finalizers: .metadata.finalizers}, spec}
			| .spec.url = "`+source.URL+`" | (.spec.authInfo.basic | values).secretRef = {namespace: "$NS", name: "auth"}
			| tojson`).(string))
		e.expectBrokerSynced(name)
		e.delete("ClusterServiceBroker/" + name)
		e.gone("ClusterServiceBroker/" + name)
	}
}

func TestBrokerPackMarksWhatLeavesTheCatalog(t *testing.T) {
	e := newBrokerEnv(t)
	full := brokerCatalog("db small large", "queue basic")
	source := e.httpsSource(full)
	e.broker("b", source, "relistBehavior: Manual, relistDuration: 1s")
	page := e.startWithGauges()
	e.expectBrokerSynced("b")
	page.expect(`servicecatalog_broker_service_class_count{broker="b"} 2`, `servicecatalog_broker_service_plan_count{broker="b"} 3`)
	kept := e.keep("ClusterServiceClass/queue", "ClusterServicePlan/large", "ClusterServicePlan/basic")

	source.serve(brokerCatalog("db small basic"))
	e.patch("ClusterServicePlan/small", `spec: {description: edited, defaultProvisionParameters: {region: eu}}`)
	e.expect("ClusterServicePlan/small", `.spec | .description == "About small" and .defaultProvisionParameters.region == "eu"`)
	e.settle()
	source.assertFetches(1)

	e.relist()
	e.expectBrokerSynced("b")
	e.assert("ClusterServiceClass/queue", brokerWithdrawn)
	e.assert("ClusterServicePlan/large", brokerWithdrawn+` and .spec.externalID == "large"`)
	e.assert("ClusterServicePlan/basic", brokerOffered+` and .spec.clusterServiceClassRef.name == "db"`)

	source.serve(full)
	e.broker("b", source, `catalogRestrictions: {servicePlan: ["spec.externalName in (large, basic)"]}`)
	e.expectBrokerSynced("b")
	e.assert("ClusterServiceClass/queue", brokerOffered)
	e.assert("ClusterServicePlan/large", brokerOffered)
	e.assert("ClusterServicePlan/small", brokerWithdrawn)
	page.expect(`servicecatalog_broker_service_plan_count{broker="b"} 2`)
	kept()

	e.delete("ClusterServicePlan/small") // as the catalog's own controller does once no instance uses it
	e.settle()
	e.absent("ClusterServicePlan/small")
}

func TestUnchangedRelistTouchesNoClassOrPlan(t *testing.T) {
	e := newBrokerEnv(t)
	service := "db"
	for i := range 50 {
		service += fmt.Sprint(" plan", i)
	}
	source := e.httpsSource(brokerCatalog(service))
	e.broker("b", source, "relistDuration: 1s")
	e.start()
	e.expectBrokerSynced("b")

	before := len(e.proxy.Requests())
	first := e.jq(e.get("ClusterServiceBroker/b"), `.status | tojson`)
	source.awaitFetches(2)
	e.relist()
	e.expectBrokerSynced("b")
	e.expect("ClusterServiceBroker/b", fmt.Sprintf(`%s as $first
		| .status | .lastCatalogRetrievalTime > $first.lastCatalogRetrievalTime and .conditions == $first.conditions`, first))
	e.none(brokerEntryRequests(e.proxy.Requests()[before:]).Verb("get", "list", "create", "update", "patch", "apply", "delete"))

	source.serve(brokerCatalog(service + " new"))
	e.exists("ClusterServicePlan/new")
}

func TestBrokerPackAuthenticates(t *testing.T) {
	e := newBrokerEnv(t)
	source := e.httpsSource(brokerCatalog())
	secret := func(data string) {
		e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: auth}, stringData: ` + data + `}`)
	}
	const ref = `{secretRef: {namespace: $NS, name: auth}}`
	e.broker("b", source, `authInfo: {}`)
	e.start()
	e.expectBroker("b", "ErrorFetchingCatalog", "authInfo")

	e.broker("b", source, `authInfo: {basic: `+ref+`, bearer: `+ref+`}`)
	e.expectBroker("b", "ErrorFetchingCatalog", "$NS/auth")
	secret(`{username: admin, token: some-token}`)
	e.expectBroker("b", "ErrorFetchingCatalog", "needs the keys username and password")
	source.assertFetches(0)

	secret(`{username: admin, password: " open sesame\n", token: some-token}`)
	e.expectBrokerSynced("b")
	if user, password, _ := source.lastRequest().BasicAuth(); user != "admin" || password != " open sesame\n" {
		t.Errorf("basic auth is %q, %q", user, password)
	}

	e.broker("b", source, `authInfo: {bearer: `+ref+`}`)
	e.expectBrokerSynced("b")
	e.mentions(source.lastRequest().Header.Get("Authorization"), "Bearer some-token")

	e.patch("ClusterServiceBroker/b", `spec: {insecureSkipTLSVerify: true}`)
	e.expectBroker("b", "ErrorFetchingCatalog", "caBundle")
	e.patch("ClusterServiceBroker/b", `spec: {caBundle: null}`)
	e.expectBrokerSynced("b")
}

func TestBrokerPackDeletesPlansBeforeClasses(t *testing.T) {
	e := newBrokerEnv(t)
	source := e.httpsSource(brokerCatalog("db small large"))
	e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: auth}, stringData: {token: some-token}}`)
	e.broker("b", source, `authInfo: {bearer: {secretRef: {namespace: $NS, name: auth}}}`)
	page := e.startWithGauges()
	e.expectBrokerSynced("b")
	e.assert("ClusterServiceBroker/b", `.metadata.finalizers == ["kubernetes-incubator/service-catalog"]`)
	source.serve(brokerCatalog("db small"))
	e.relist()
	e.expect("ClusterServicePlan/large", brokerWithdrawn)
	page.expect(`broker="b"`)

	refuseDeleting := func(resource string) (allow func()) {
		return e.proxy.Inject(func(r localcluster.Request) localcluster.Fault {
			if r.Verb == "delete" && r.Resource == resource {
				return http.StatusForbidden
			}
			return localcluster.Pass
		})
	}
	allowPlans, allowClasses := refuseDeleting("clusterserviceplans"), refuseDeleting("clusterserviceclasses")
	e.patch("ClusterServiceBroker/b", `metadata: {finalizers: [kubernetes-incubator/service-catalog, example.com/keep]}`)
	e.delete("Secret/auth")
	e.delete("ClusterServiceBroker/b")
	e.expectBroker("b", "ErrorDeletingClusterServicePlan")
	e.none(e.writes().Verb("delete").Resource("clusterserviceclasses"))

	allowPlans()
	e.expectBroker("b", "ErrorDeletingClusterServiceClass")
	e.absent("ClusterServicePlan/small", "ClusterServicePlan/large")

	allowClasses()
	e.expectBroker("b", "DeletedClusterServiceBrokerSuccessfully")
	e.absent("ClusterServiceClass/db")
	e.expect("ClusterServiceBroker/b", `.metadata.finalizers == ["example.com/keep"]`)
	e.patch("ClusterServiceBroker/b", `metadata: {finalizers: null}`)
	page.expectNo(`broker="b"`)
}
