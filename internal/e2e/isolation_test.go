package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

func TestTroubledRulesDoNotHoldUpAHealthyOne(t *testing.T) {
	// An API group with no backend breaks discovery for every client, so this needs its own cluster.
	e := newIsolatedEnv(t, localcluster.Options{APIOnly: true})
	e.apply(`
		apiVersion: apiregistration.k8s.io/v1
		kind: APIService
		metadata: {name: v1.down.example}
		spec: {group: down.example, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: $NS, name: missing}}
		---
		apiVersion: rbac.authorization.k8s.io/v1
		kind: ClusterRole
		metadata: {name: operator}
		rules:
		  - {apiGroups: [$GROUP, down.example, apiextensions.k8s.io, events.k8s.io], resources: ["*"], verbs: ["*"]}
		  - {apiGroups: [""], resources: [configmaps, secrets, events], verbs: ["*"]}
		---
		apiVersion: rbac.authorization.k8s.io/v1
		kind: ClusterRoleBinding
		metadata: {name: operator}
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: operator}
		subjects: [{kind: User, name: operator}]`)
	e.proxy.Config.Impersonate.UserName = "operator"
	source := e.httpSource("")
	source.handle(answerNever)

	troubles := map[string]string{
		"unserved":  `children: [{id: thing, apiVersion: down.example/v1, kind: Thing, template: {}}]`,
		"forbidden": `children: [{id: account, apiVersion: v1, kind: ServiceAccount, template: {}}]`,
		"endless":   `children: [{id: config, apiVersion: v1, kind: ConfigMap, from: "last(repeat(.))", template: {}}]`,
		"hanging": `inputs: {slow: {http: {url: "` + source.URL + `", timeout: 10m}}}
			children: [{id: config, apiVersion: v1, kind: ConfigMap, template: {data: "${$slow.body}"}}]`,
	}
	for name, spec := range troubles {
		e.write("rules/"+name+".yaml", e.ruleText(name, "parent: {apiVersion: $GROUP/v1, kind: App, name: "+name+"}\nstatus: {}\n"+spec))
		e.parent(name, `{}`)
	}
	e.rule("parent: {apiVersion: $GROUP/v1, kind: App, name: healthy}" + configRule)
	e.start()
	source.awaitFetches(1)

	for _, text := range []string{"first", "second"} {
		e.parent("healthy", `{text: `+text+`}`)
		e.expectReady("App/healthy")
	}
	for name, cause := range map[string]string{"unserved": "down.example", "forbidden": "forbidden", "hanging": "slow", "endless": "limit"} {
		e.expect("App/"+name, `condition("Ready") | .status == "False" and (.message | contains("`+cause+`"))`)
	}

	e.patch("ClusterRole/operator", `rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`)
	e.expectReady("App/forbidden")
	e.stop()
}

func TestUnreadableInputIsNotAnEmptyOne(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		status: {}
		inputs:
		  accounts: {apiVersion: v1, kind: ServiceAccount, selector: listed}
		  extra: {apiVersion: v1, kind: ServiceAccount, name: listed, optional: true}
		children:
		  - {id: each, apiVersion: v1, kind: ConfigMap, from: "$accounts[]?", template: {metadata: {name: "${$item.metadata.name}"}}}
		  - {id: maybe, apiVersion: v1, kind: ConfigMap, when: $extra != null, template: {}}`)
	e.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: listed, labels: {listed: "yes"}}}`)
	e.parent("a", `{}`)
	e.start()
	e.expectReady("App/a")
	kept := e.keep("ConfigMap/listed", "ConfigMap/a")

	heal := e.failWhere(http.StatusForbidden, func(r localcluster.Request) bool { return r.Resource == "serviceaccounts" })
	e.restart()
	e.expectReason("App/a", "FetchFailed", "accounts")
	heal()
	e.expectReady("App/a")
	kept()
}

func TestManyStuckParentsLeaveWorkersForOtherRules(t *testing.T) {
	e := newEnv(t)
	e.installPart()
	e.write("rules/stuck.yaml", e.ruleText("$RULE-stuck", `
		parent: {apiVersion: $GROUP/v1, kind: Part}
		children: [{id: account, apiVersion: v1, kind: ServiceAccount, template: {}}]`))
	e.rule(configRule)
	for i := range 100 { // more than there are workers
		e.apply(fmt.Sprintf(`{apiVersion: $GROUP/v1, kind: Part, metadata: {name: part%d}}`, i))
	}
	// As behind an admission webhook that does not answer.
	isStuck := func(r localcluster.Request) bool { return r.IsWrite() && r.Resource == "serviceaccounts" }
	e.failWhere(localcluster.Hang, isStuck)
	e.start()
	e.awaitRequest(isStuck)
	e.settle()

	meanwhile := e.during(func() {
		e.parent("a", `{text: hello}`)
		e.expectReady("App/a")
	})
	// A further write of the stuck rule would show that the healthy parent had to wait for a timeout.
	e.none(meanwhile.Where(isStuck))
}
