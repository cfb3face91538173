package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

func TestBadBrokerMarksAndDeletesNothing(t *testing.T) {
	e := newBrokerEnv(t, "timeout: 60s", "timeout: 3s")
	good := brokerCatalog("db small")
	source := e.httpsSource(good)
	e.broker("b", source, "")
	e.start()
	e.expectBrokerSynced("b")
	before := len(e.proxy.Requests())

	failAndRecover := func(answer http.HandlerFunc, reason string, messageParts ...string) {
		t.Helper()
		source.handle(answer)
		e.relist()
		e.expectBroker("b", reason, messageParts...)
		e.assert("ClusterServiceBroker/b", `.status.reconciledGeneration < .metadata.generation`)
		source.serve(good)
		e.relist()
		e.expectBrokerSynced("b")
	}
	for name, answer := range badAnswers {
		t.Log(name)
		failAndRecover(answer, "ErrorFetchingCatalog", "catalog")
	}
	for _, nonsense := range []string{`{}`, `[]`, `{"services": null}`, `{"services": {"db": {}}}`} {
		failAndRecover(answerWith(nonsense), "ErrorSyncingCatalog", "no list of services")
	}
	failAndRecover(answerWith(`{"services": [7]}`), "ErrorSyncingCatalog", "has no id")
	failAndRecover(answerWith(brokerCatalog("db")), "ErrorSyncingCatalog", "has no plans")

	e.broker("b", source, `catalogRestrictions: {serviceClass: ["name in db"]}`)
	e.expectBroker("b", "ErrorSyncingCatalog")
	e.none(brokerEntryRequests(e.proxy.Requests()[before:]).Writes())
}

func TestBrokerIsAskedAgainAfterNonsense(t *testing.T) {
	e := newBrokerEnv(t)
	const rules = "rules/service-broker/request.jq"
	e.write(rules, strings.Replace(e.fileText(e.path(rules)), `"5m"`, `"1s"`, 1))
	source := e.httpsSource(`{}`)
	e.broker("b", source, "relistBehavior: Manual")
	e.start()
	e.expectBroker("b", "ErrorSyncingCatalog")

	source.serve(brokerCatalog("db small"))
	e.expectBrokerSynced("b")
	e.settle()
	source.assertLeftAlone(2 * time.Second)
}

func TestBadCatalogEntryHoldsOnlyItself(t *testing.T) {
	e := newBrokerEnv(t)
	source := e.httpsSource(brokerCatalog("db small gone"))
	e.broker("b", source, "")
	e.start()
	e.expectBrokerSynced("b")

	source.serve(`{"services": [
		"nonsense",
		{"id": "spaced", "name": "not a name", "description": "d", "plans": [{"id": "a", "name": "a", "description": "d"}]},
		{"id": "refused", "name": "refused", "description": "d", "tags": 7, "plans": [{"id": "b", "name": "b", "description": "d"}]},
		{"id": "db", "name": "db", "description": "changed", "plans": [
			{"id": "nameless", "description": "d"},
			{"id": "twice", "name": "c", "description": "d"},
			{"id": "twice", "name": "d", "description": "d"},
			{"id": "schemaless", "name": "e", "description": "d", "schemas": "none"},
			{"id": "small", "name": "small", "description": "changed"},
			{"id": "new", "name": "new", "description": "d"}]}]}`)
	e.relist()
	e.expectBroker("b", "ErrorSyncingCatalog")
	e.expect("ClusterServiceClass/db", `.spec.description == "changed"`)
	e.expect("ClusterServicePlan/small", `.spec.description == "changed"`)
	e.expect("ClusterServicePlan/new", brokerOffered)
	e.absent("ClusterServiceClass/spaced", "ClusterServiceClass/refused",
		"ClusterServicePlan/a", "ClusterServicePlan/b", "ClusterServicePlan/nameless", "ClusterServicePlan/schemaless")
	e.assert("ClusterServicePlan/gone", brokerOffered)
}

func TestBrokersDoNotTakeEachOthersEntries(t *testing.T) {
	e := newBrokerEnv(t)
	class := func(name, id, broker string) {
		e.apply(`
			apiVersion: $GROUP/v1beta1
			kind: ClusterServiceClass
			metadata: {name: ` + name + `}
			spec: {externalID: ` + id + `, externalName: old, description: old, clusterServiceBrokerName: ` + broker + `,
			  bindable: true, bindingRetrievable: false, planUpdatable: false}`)
	}
	class("lazy", "lazy", "first") // not escaped, and not owned
	class("custom", "custom", "first")
	class("reserved", "reserved", "third")
	class("renamed", "other-id", "second")
	e.broker("first", e.httpsSource(brokerCatalog("db small", "lazy slow")), "")
	e.start()
	e.expectBrokerSynced("first")
	e.assert("ClusterServiceClass/lazy", `.spec.description == "About lazy" and .metadata.ownerReferences[0].name == "first"`)
	e.assert("ClusterServiceClass/custom", `.status == null`)

	e.broker("second", e.httpsSource(brokerCatalog("db large", "reserved a", "renamed b", "queue small basic")), "")
	e.expectBroker("second", "ErrorSyncingCatalog", "belongs to broker")
	e.expect("ClusterServicePlan/basic", brokerOffered)
	e.quiet()
	e.assert("ClusterServiceClass/db", `.spec.clusterServiceBrokerName == "first"`)
	e.assert("ClusterServicePlan/small", `.spec.clusterServiceBrokerName == "first"`)
	e.assert("ClusterServiceClass/reserved", `.spec.description == "old"`)
	e.assert("ClusterServiceClass/renamed", `.spec.description == "old"`)
	e.absent("ClusterServicePlan/large", "ClusterServicePlan/a", "ClusterServicePlan/b")
	e.expectBrokerSynced("first")

	e.delete("ClusterServiceBroker/first")
	e.expect("ClusterServiceClass/db", `.spec.clusterServiceBrokerName == "second"`)
	e.exists("ClusterServicePlan/large", "ClusterServiceClass/custom")
}

func TestBrokerFailsAfterTheRetryTimeout(t *testing.T) {
	e := newBrokerEnv(t, "giveUpAfter: 168h", "giveUpAfter: ${.metadata.annotations.patience // \"1h\"}")
	source := e.httpsSource("")
	source.handle(answerStatus(http.StatusBadGateway))
	e.broker("b", source, "")
	e.start()
	e.expectBroker("b", "ErrorFetchingCatalog", "502")
	e.assert("ClusterServiceBroker/b", `.status | .operationStartTime and .reconciledGeneration == 0 and (.conditions | length) == 1`)
	e.expectEvent("ClusterServiceBroker/b", "Warning", "502")

	e.patch("ClusterServiceBroker/b", `metadata: {annotations: {patience: 1s}}`)
	e.expect("ClusterServiceBroker/b", `(condition("Failed") | .status == "True" and .reason == "ErrorReconciliationRetryTimeout")
		and condition("Ready").status == "False"
		and (.status | .lastConditionState == "Failed" and .reconciledGeneration == 1 and .operationStartTime == null)`)

	source.serve(brokerCatalog("db small"))
	e.relist()
	e.expectBrokerSynced("b")
	e.expectEvent("ClusterServiceBroker/b", "Normal")
}

func TestBrokerReportsAListThatFails(t *testing.T) {
	for resource, reason := range map[string]string{
		"clusterserviceclasses": "ErrorListingClusterServiceClasses",
		"clusterserviceplans":   "ErrorListingClusterServicePlans",
	} {
		t.Run(resource, func(t *testing.T) {
			e := newBrokerEnv(t)
			e.broker("b", e.httpsSource(brokerCatalog("db small")), "")
			allow := e.proxy.Inject(func(r localcluster.Request) localcluster.Fault {
				if r.Resource == resource {
					return http.StatusForbidden
				}
				return localcluster.Pass
			})
			e.start()
			e.expectBroker("b", reason)
			e.assert("ClusterServiceBroker/b", `condition("Ready").status == "Unknown"`)
			allow()
			e.expectBrokerSynced("b")
		})
	}
}
