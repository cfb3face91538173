package e2e

import "testing"

func TestDatabaseAppMigratesBeforeItRolls(t *testing.T) {
	const shop = "DatabaseApp/shop"
	e := newEnv(t)
	e.usePackInNamespace("database-app")
	startDatabase := e.cluster.Kubelet.Hold(e.ns, "postgres:17")
	e.start()
	e.applyObjects(e.packObjects("database-app", "example.yaml")...)

	e.expectReason(shop, "Progressing", "shop-db")
	e.settle()
	e.absent("Job/shop-migrate", "Deployment/shop")
	startDatabase()
	e.expectReady(shop)
	password := e.secretValue("shop-db", "password")
	e.assert("HorizontalPodAutoscaler/shop", `.spec.scaleTargetRef.name == "shop" and .spec.minReplicas == 2`)

	// An autoscaler writes through the scale subresource.
	e.patch("Deployment/shop", `spec: {replicas: 4}`, "scale")
	finishMigration := e.cluster.Kubelet.Hold(e.ns, "shop:2")
	e.patch(shop, `spec: {image: "shop:2"}`)
	e.expect("Job/shop-migrate", `.spec.template.spec.containers[0].image == "shop:2"`)
	e.restart()
	e.settle()
	e.assert("Deployment/shop", `.spec.template.spec.containers[0].image == "example.com/shop:1.0"`)
	finishMigration()
	e.expectReady(shop)
	e.assert(shop, `.status.image == "shop:2" and .status.availableReplicas == 4`)

	migrationKept := e.keep("Job/shop-migrate")
	template := e.jq(e.get("Deployment/shop"), `.spec.template | tojson | @json`).(string)
	e.patch("ConfigMap/shop-settings", `data: {CURRENCY: USD}`)
	e.expect("Deployment/shop", `(.spec.template | tojson) != `+template+` and .spec.replicas == 4`)
	e.patch(shop, `spec: {storage: 2Gi}`)
	e.expectReady(shop)
	migrationKept()
	e.quiet()

	e.assert("Secret/shop-db", `.metadata.ownerReferences == null`)
	if e.secretValue("shop-db", "password") != password {
		t.Fatal("the password changed")
	}
}
