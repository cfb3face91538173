package e2e

import "testing"

func startTenantPack(t *testing.T) *env {
	e := newEnv(t)
	e.useRenamedPack("tenant", "example.com", "$GROUP", "platform", "$NS-platform", "payments", "$NS-payments")
	e.start()
	e.applyFile(e.path("rules/tenant/example.yaml"))
	e.expectReady("Tenant/$NS-payments")
	return e
}

func TestTenantPackSetsUpANamespace(t *testing.T) {
	e := startTenantPack(t)
	e.assert("Tenant/$NS-payments", `.status.namespace == "$NS-payments"`)
	e.assert("ResourceQuota/$NS-payments/tenant", `.spec.hard == {"requests.cpu": "16", "requests.memory": "32Gi", pods: "20"}`)
	e.assert("RoleBinding/$NS-payments/tenant-admins", `.roleRef.name == "admin" and [.subjects[].name] == ["$NS-payments-team"]`)
	e.assert("RoleBinding/$NS-payments/tenant-viewers", `.roleRef.name == "view" and [.subjects[].name] == ["auditors"]`)
	e.assert("Secret/$NS-payments/registry", `.type == "kubernetes.io/dockerconfigjson"`)
	e.quiet()

	e.patch("Secret/$NS-platform/registry", `stringData: {.dockerconfigjson: "{}"}`)
	e.expect("Secret/$NS-payments/registry", `.data[".dockerconfigjson"] | @base64d == "{}"`)
	e.patch("Tenant/$NS-payments", `spec: {viewers: null}`)
	e.gone("RoleBinding/$NS-payments/tenant-viewers")

	e.delete("Tenant/$NS-payments")
	e.gone("Tenant/$NS-payments", "RoleBinding/$NS-payments/tenant-admins", "ResourceQuota/$NS-payments/tenant", "Secret/$NS-payments/registry")
	e.assert("Namespace/$NS-payments", `.metadata | .deletionTimestamp == null and .ownerReferences == null`)

	e.applyFile(e.path("rules/tenant/example.yaml"))
	e.expectReady("Tenant/$NS-payments")
}

func TestTenantGetsNoAccessToAnExistingNamespace(t *testing.T) {
	e := startTenantPack(t)
	e.namespace("$NS-taken")
	e.apply(`{apiVersion: $GROUP/v1, kind: Tenant, metadata: {name: $NS-taken}, spec: {admins: [a], viewers: [b]}}`)
	e.expectReason("Tenant/$NS-taken", "Conflict", "$NS-taken")
	e.settle()
	e.absent("RoleBinding/$NS-taken/tenant-admins", "RoleBinding/$NS-taken/tenant-viewers",
		"ResourceQuota/$NS-taken/tenant", "Secret/$NS-taken/registry")
}
