package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

func editRule(l *lab, n int, rule string) {
	l.measure(phase{
		name: "edit", units: n, unit: "parent",
		cause: func() { l.write(filepath.Base(rule), edited(l.read(rule))) },
		wait:  l.expect(configMaps, "", n, is("data.greeting", editedGreeting)),
	})
}

func manyRules(l *lab, n int) {
	if !l.startCluster(localcluster.Options{APIOnly: true}) {
		return
	}
	l.install(jobCRD, webApps)
	l.createWebApps(n)
	rules := l.writeRules(n)
	l.converge(n, func() { l.start(l.dynamicctl("run", rules)) })
	l.record("edit of one rule, ms", l.latency(configMaps, appName(0), is("data.greeting", editedGreeting), func() {
		file := appName(0) + ".yaml"
		l.write("rules/"+file, edited(l.read(filepath.Join(rules, file))))
	}))
	l.recordPeak()
}

const fanOutRule = `
apiVersion: dynamicctl.dev/v1alpha1
kind: Rule
metadata: {name: fan-out}
spec:
  parent: {apiVersion: example.com/v1, kind: WebApp}
  children:
    - id: parts
      apiVersion: v1
      kind: ConfigMap
      from: range(.spec.replicas)
      template:
        metadata: {name: "part-${$item}"}
        data:
          greeting: ${.spec.greeting}
          image: ${select($item == 0) | .spec.image}
  status:
    parts: ${$parts | length}
`

func manyChildren(l *lab, n int) {
	if !l.startCluster(localcluster.Options{APIOnly: true}) {
		return
	}
	l.install(jobCRD, webApps)
	l.createWebApps(1)
	l.patch(webApps+"/"+appName(0), `{"spec":{"replicas":%d}}`, n)
	l.measure(phase{
		name: "converge", units: n, unit: "child",
		cause: func() { l.start(l.dynamicctl("run", l.write("rule.yaml", fanOutRule))) },
		wait:  l.expect(webApps, "", 1, is("status.parts", fmt.Sprint(n))),
	})

	before := l.reading()
	l.drift(n, func(i int) string { return fmt.Sprint("part-", i) }, "hello")
	l.record("drift repair, CPU ms", (l.settle().cpuSeconds-before.cpuSeconds)*1000/float64(min(n, driftSamples)))
	l.record("parent edit that changes one child, ms",
		l.latency(configMaps, "part-0", is("data.image", secondImage), func() { l.setImage(0, secondImage) }))
	l.recordPeak()
}

const copyRule = `
apiVersion: dynamicctl.dev/v1alpha1
kind: Rule
metadata: {name: spread}
spec:
  copies:
    - {kind: Secret, source: default/shared, toNamespaces: team}
`

func copySecret(l *lab, n int) {
	if l.startCluster(localcluster.Options{APIOnly: true}) {
		spreadSecret(l, n)
	}
}

// besideSecrets shows whether memory depends on Secrets that no rule names.
func besideSecrets(l *lab, n int) {
	if !l.startCluster(localcluster.Options{APIOnly: true}) {
		return
	}
	l.each(n, func(i int) { l.applySecret(fmt.Sprint("unrelated-", i), strings.Repeat("AAAA", 100_000/3)) })
	spreadSecret(l, 10)
}

func spreadSecret(l *lab, n int) {
	const first, second = "b25l", "dHdv"
	copied := func(value string) func() {
		return l.expect("/api/v1/secrets", "fieldSelector=metadata.name%3Dshared", n+1, is("data.value", value))
	}
	l.each(n, func(i int) {
		l.apply(namespaces, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"team-%d","labels":{"team":"yes"}}}`, i)
	})
	l.applySecret("shared", first)
	l.measure(phase{
		name: "converge", units: n, unit: "copy", wait: copied(first),
		cause: func() { l.start(l.dynamicctl("run", l.write("rule.yaml", copyRule))) },
	})
	l.measure(phase{
		name: "update", units: n, unit: "copy", ownWrites: 1, wait: copied(second),
		cause: func() { l.applySecret("shared", second) },
	})
	l.recordPeak()
}

func (l *lab) applySecret(name, base64Value string) {
	l.apply(secrets, `{"apiVersion":"v1","kind":"Secret","metadata":{"name":%q},"data":{"value":%q}}`, name, base64Value)
}
