package main

import "fmt"

// floor sends only the writes that the job needs: an apply for each child and a merge patch for the
// status. It watches nothing, and reports a Deployment available without waiting for that.
func floor(l *lab, uids []string) {
	metadata := func(i int) string {
		return fmt.Sprintf(`{"name":%q,"ownerReferences":[{"apiVersion":"example.com/v1","kind":"WebApp","name":%[1]q,"uid":%q,`+
			`"controller":true,"blockOwnerDeletion":true}]}`, appName(i), uids[i])
	}
	deploy := func(i int, image string) {
		l.apply(deployments, `{"apiVersion":"apps/v1","kind":"Deployment","metadata":%s,"spec":{"replicas":1,`+
			`"selector":{"matchLabels":{"app":%[2]q}},"template":{"metadata":{"labels":{"app":%[2]q}},`+
			`"spec":{"containers":[{"name":"app","image":%q}]}}}}`, metadata(i), appName(i), image)
		l.patch(webApps+"/"+appName(i)+"/status", `{"status":{"image":%q,"availableReplicas":1}}`, image)
	}
	n := len(uids)

	l.converge(n, func() {
		l.each(n, func(i int) {
			l.apply(configMaps, `{"apiVersion":"v1","kind":"ConfigMap","metadata":%s,"data":{"greeting":"hello"}}`, metadata(i))
			l.apply(services, `{"apiVersion":"v1","kind":"Service","metadata":%s,`+
				`"spec":{"clusterIP":"None","selector":{"app":%q},"ports":[{"name":"http","port":80}]}}`, metadata(i), appName(i))
			deploy(i, firstImage)
		})
	})

	edited := make(chan int, n)
	l.background.Go(func() {
		l.each(n, func(int) {
			select {
			case i := <-edited:
				deploy(i, secondImage)
			case <-l.ctx.Done():
			}
		})
	})
	l.update(n, func(i int) { edited <- i })
}
