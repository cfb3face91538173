package main

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	jobCRD  = "internal/bench/job/crd.yaml"
	jobRule = "internal/bench/job/rule.yaml"

	firstImage  = "example.com/app:1"
	secondImage = "example.com/app:2"
	imagePath   = "spec.template.spec.containers.0.image"
)

func appName(i int) string { return fmt.Sprintf("app-%05d", i) }

func webApp(i int) string {
	return fmt.Sprintf(`{"apiVersion":"example.com/v1","kind":"WebApp","metadata":{"name":%q,"namespace":"default"},`+
		`"spec":{"greeting":"hello","image":%q,"replicas":1}}`, appName(i), firstImage)
}

// createWebApps returns the UIDs of n new parents.
func (l *lab) createWebApps(n int) []string {
	uids := make([]string, n)
	l.each(n, func(i int) { uids[i] = l.apply(webApps, "%s", webApp(i)).Get("metadata.uid").Str })
	return uids
}

func (l *lab) setImage(i int, image string) {
	l.patch(webApps+"/"+appName(i), `{"spec":{"image":%q}}`, image)
}

// expectServed returns a function that waits until n parents report the image, and their Deployments are available.
// Meanwhile it stands in for the Deployment controller, and marks each Deployment with that image available.
func (l *lab) expectServed(n int, image string) (wait func()) {
	type generation struct{ name, number string }
	pending, seen := make(chan generation, n), map[string]bool{}
	l.watch(deployments, "", func(object gjson.Result) bool {
		if name := object.Get("metadata.name").Str; !seen[name] && object.Get(imagePath).Str == image {
			seen[strings.Clone(name)] = true
			pending <- generation{name, object.Get("metadata.generation").Raw}
		}
		return len(seen) < n
	})
	available := make(chan struct{})
	l.background.Go(func() {
		defer close(available)
		l.each(n, func(int) {
			select {
			case next := <-pending:
				l.patch(deployments+"/"+next.name+"/status", `{"status":{"observedGeneration":%s,"replicas":1,"updatedReplicas":1,`+
					`"readyReplicas":1,"availableReplicas":1,"conditions":[{"type":"Available","status":"True"},`+
					`{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}}`, next.number)
			case <-l.ctx.Done():
			}
		})
	})
	reported := l.expect(webApps, "", n, func(object gjson.Result) bool {
		status := object.Get("status")
		return status.Get("image").Str == image && status.Get("availableReplicas").Int() == 1
	})
	return func() {
		reported()
		<-available
	}
}
