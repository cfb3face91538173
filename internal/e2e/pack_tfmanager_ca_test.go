package e2e

import (
	"crypto/md5"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

const (
	tfCASecret = "contrail-ca-certificate"
	tfCABundle = "ConfigMap/csr-signer-ca"
)

func tfCAHash(ca string) string {
	return fmt.Sprintf("%x", md5.Sum([]byte(ca)))
}

func (e tfEnv) expectPublishedCA(ca string) {
	e.t.Helper()
	e.expect(tfCABundle, fmt.Sprintf(`.data["ca-bundle.crt"] == %q and .metadata.annotations["ca-md5"] == %q
		and .metadata.ownerReferences[0].kind == "Manager"`, ca, tfCAHash(ca)))
}

func TestManagerGeneratesAndRotatesItsCA(t *testing.T) {
	e := newTFEnv(t)
	e.applySmallManager(`{certKeyLength: 2048}`)
	e.start()

	first := e.secretValue(tfCASecret, "ca-bundle.crt")
	cert := e.parseCA(first, e.secretValue(tfCASecret, "ca-priv-key.pem"))
	got := fmt.Sprint(cert.Subject, " ", cert.PublicKey.(*rsa.PublicKey).N.BitLen(), " ", int(cert.NotAfter.Sub(cert.NotBefore).Hours()/24))
	if want := "CN=tf_csr_singer,OU=TF,O=LFN,L=Sunnyvale,ST=CA,C=US 2048 3650"; got != want {
		t.Fatalf("subject, bits and days are %q, want %q", got, want)
	}
	e.assert("Secret/"+tfCASecret, `.metadata.ownerReferences[0].name == "east"`)
	e.expectPublishedCA(first)
	e.patch(tfCABundle, `data: {ca-bundle.crt: edited}`)
	e.expectPublishedCA(first)

	for _, name := range []string{"a-secret-certificates", "b-secret-certificates", "unrelated"} {
		e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: ` + name + `, annotations: {ca-md5: "` + tfCAHash(first) + `"}}}`)
	}
	const changed = `.metadata.annotations["changed-ca-md5"]`
	e.settle()
	e.assert("Secret/a-secret-certificates", changed+` == null`)

	e.delete("Secret/" + tfCASecret)
	second := e.secretValue(tfCASecret, "ca-bundle.crt")
	if second == first {
		t.Fatal("the CA is the same after its Secret was deleted")
	}
	e.expectPublishedCA(second)
	e.expect("Secret/a-secret-certificates", fmt.Sprintf(`%s == %q`, changed, tfCAHash(second)))
	e.assert("Secret/b-secret-certificates", changed+` == null`)
	e.patch("Secret/a-secret-certificates", `metadata: {annotations: {ca-md5: "`+tfCAHash(second)+`"}}`)
	e.expect("Secret/b-secret-certificates", fmt.Sprintf(`%s == %q`, changed, tfCAHash(second)))
	e.assert("Secret/unrelated", changed+` == null`)
	e.assert("Manager/east", `.metadata.finalizers == null`)

	// Another signer and back again keeps the CA.
	e.applySmallManager(`{certSigner: External}`)
	e.expect("Secret/"+tfCASecret, `.metadata.annotations["tf.tungsten.io/unused"] == "true"`)
	e.applySmallManager(`{certSigner: SelfSignedCA}`)
	e.expect("Secret/"+tfCASecret, `.metadata.annotations["tf.tungsten.io/unused"] == null`)
	e.quiet()
	e.expectPublishedCA(second)
}

func TestManagerUsesASuppliedCAOrNone(t *testing.T) {
	e := newTFEnv(t)
	e.applySmallManager(`{certSigner: External}`)
	e.start()
	e.exists("Analytics/stats")
	e.absent("Secret/"+tfCASecret, tfCABundle)

	e.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: csr-signer-ca}, data: {ca-bundle.crt: earlier}}`)
	for _, ca := range []string{"supplied", "replaced"} {
		e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: ` + tfCASecret + `}, stringData: {ca-bundle.crt: ` + ca + `}}`)
		e.applySmallManager(`{certSigner: ""}`)
		e.expectPublishedCA(ca)
	}
	e.none(e.writes().Named(tfCASecret).Where(func(r localcluster.Request) bool { return r.Status < 300 }))
}

// This test runs the pack as it is shipped, on its own CRDs. The objects that it reads exist once in a cluster.
func TestManagerReadsTheClustersCAAndReportsToOpenShift(t *testing.T) {
	e := tfEnv{newIsolatedEnv(t, localcluster.Options{APIOnly: true})}
	e.usePack("tf-manager")
	e.applyObjects(e.packObjects("tf-manager", "crds.yaml")...)
	manager := e.packObjects("tf-manager", "example.yaml")[0]
	e.applyObjects(e.derive(manager, `.spec.commonConfiguration.certSigner = "kubernetes.io/kubelet-serving"`))
	e.start()
	e.expectReason(tfManager, "RenderFailed", "no CA for signer")
	e.absent(tfVrouter)

	e.apply(`
		apiVersion: v1
		kind: ConfigMap
		metadata: {name: cluster-info, namespace: kube-public}
		data:
		  kubeconfig: "clusters: [{cluster: {certificate-authority-data: ` + base64.StdEncoding.EncodeToString([]byte("kubernetes")) + `}}]"`)
	e.expectPublishedCA("kubernetes")
	e.namespace("openshift-config-managed")
	e.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: csr-controller-ca, namespace: openshift-config-managed}, data: {ca-bundle.crt: openshift}}`)
	e.expectPublishedCA("openshift")
	e.absent("Secret/" + tfCASecret)

	e.setStatus(tfVrouter, `{activeOnControllers: true}`)
	for _, service := range tfServicesFrom(0) {
		e.setStatus(service, `{active: true}`)
	}
	e.expectReady(tfManager)

	e.applyObjects(e.derive(e.parse(e.expand(crdText("Network", "Cluster")))[0], `
		.metadata = {name: "networks.config.openshift.io"} | .spec.group = "config.openshift.io" | del(.spec.versions[0].subresources)`))
	e.apply(`
		apiVersion: config.openshift.io/v1
		kind: Network
		metadata: {name: cluster}
		spec: {networkType: Other, clusterNetwork: [{cidr: 10.128.0.0/14, hostPrefix: 23}], serviceNetwork: [172.30.0.0/16]}
		status: {clusterNetworkMTU: 1450}`)
	e.eventually(func() error {
		return e.findLine([]string{e.proxy.Requests().Verb("watch").String()}, []string{"networks"})
	})
	e.settle()
	e.assert("Network/cluster", `.status == {clusterNetworkMTU: 1450}`)
	for _, change := range []string{`{networkType: TF}`, `{networkType: Contrail, serviceNetwork: [172.31.0.0/16]}`} {
		e.patch("Network/cluster", "spec: "+change)
		e.expect("Network/cluster", `.status == (.spec | {clusterNetwork, serviceNetwork, clusterNetworkMTU: 1450})`)
	}
	e.assert("Network/cluster", `.metadata.ownerReferences == null`)
	e.quiet()
}
