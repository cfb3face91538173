package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

const (
	brokers  = "/apis/servicecatalog.k8s.io/v1beta1/clusterservicebrokers"
	managers = "/apis/tf.tungsten.io/v1alpha1/namespaces/default/managers"
)

// catalog returns an Open Service Broker catalog of n plans, ten to a service.
func catalog(n int) string {
	var services []string
	for first := 0; first < n; first += 10 {
		var plans []string
		for i := first; i < min(n, first+10); i++ {
			plans = append(plans, fmt.Sprintf(`{"id":"plan-%d","name":"size-%[1]d","description":"A plan","free":false,`+
				`"metadata":{"costs":[{"amount":{"eur":%[1]d},"unit":"MONTHLY"}]}}`, i))
		}
		services = append(services, fmt.Sprintf(`{"id":"service-%d","name":"database-%[1]d","description":"A service",`+
			`"bindable":true,"plans":[%s]}`, first, strings.Join(plans, ",")))
	}
	return `{"services":[` + strings.Join(services, ",") + "]}"
}

func syncCatalog(l *lab, n int) {
	if !l.startCluster(localcluster.Options{APIOnly: true}) {
		return
	}
	body := catalog(n)
	broker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
	defer broker.Close()
	l.install("rules/service-broker/crds.yaml", brokers)
	l.apply(brokers, `{"apiVersion":"servicecatalog.k8s.io/v1beta1","kind":"ClusterServiceBroker",`+
		`"metadata":{"name":"large"},"spec":{"url":%q}}`, broker.URL)
	reconciled := func(generation string) func() {
		return l.expect(brokers, "", 1, is("status.reconciledGeneration", generation))
	}
	l.measure(phase{
		name: "converge", units: n, unit: "plan", wait: reconciled("1"),
		cause: func() { l.start(l.dynamicctl("run", "rules/service-broker")) },
	})
	l.measure(phase{
		name: "unchanged relist", units: n, unit: "plan", ownWrites: 1, wait: reconciled("2"),
		cause: func() { l.patch(brokers+"/large", `{"spec":{"relistRequests":1}}`) },
	})
	l.recordPeak()
}

// busyPods changes pods that a Manager reads, at a steady rate and in a way that calls for no write.
func busyPods(l *lab, n int) {
	const exampleServices, changes = 14, 200
	if !l.startCluster(localcluster.Options{}) {
		return
	}
	l.install("rules/tf-manager/crds.yaml", managers)
	l.install("rules/tf-manager/example.yaml", managers)
	l.ok(l.StartServiceControllers(l.ctx, max(1, n/exampleServices)))
	l.start(l.dynamicctl("run", "rules/tf-manager"))
	l.expect(managers, "", 1, is(`status.conditions.#(type=="Ready").status`, "True"))()
	l.settle()

	names := l.send(http.MethodGet, pods, "", "").Get("items.#.metadata.name").Array()
	l.measure(phase{name: fmt.Sprint(changes, " pod changes"), units: changes, unit: "change", ownWrites: changes, cause: func() {
		for i := 0; i < changes && len(names) > 0; i++ {
			l.patch(pods+"/"+names[i%len(names)].Str+"/status", `{"status":{"message":"probe %d"}}`, i)
			l.sleep(50 * time.Millisecond)
		}
	}})
	l.recordPeak()
}
