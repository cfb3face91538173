package e2e

import "testing"

func TestWebAppInstallsItsKindAndServesTheExample(t *testing.T) {
	e := newEnv(t)
	e.usePackInNamespace("webapp")
	e.start()
	e.applyObjects(e.packObjects("webapp", "example.yaml")...)

	e.expectReady("WebApp/hello")
	e.assert("WebApp/hello", `.status.url == "http://hello.$NS.svc" and .status.availableReplicas == 2`)
	e.assert("ConfigMap/hello", `.data["index.html"] == "Good morning from hello"`)
	e.assert("Deployment/hello", `.spec.template.spec.containers[0].image == "nginx:1.27"`)
	if pods := e.list("Pod", e.jq(e.get("Service/hello"), `"app=" + .spec.selector.app`).(string)); len(pods) != 2 {
		t.Fatalf("the Service selects %d pods, want 2", len(pods))
	}

	e.patch("WebApp/hello", `spec: {greeting: null, replicas: 3}`)
	e.expect("ConfigMap/hello", `.data["index.html"] == "Hello from hello"`)
	e.expect("WebApp/hello", `.status.availableReplicas == 3`)
	e.quiet()
}
