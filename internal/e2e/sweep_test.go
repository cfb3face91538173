package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// remoteRule gives each App one child, which no owner reference reaches. Entries can be appended.
const remoteRule = `
	status: {}
	children:
	  - {id: remote, apiVersion: v1, kind: ConfigMap, template: {metadata: {namespace: $NS-remote}}}`

const remoteChild = "ConfigMap/$NS-remote/a"

// newRemoteEnv gives a running operator whose parent App/a is ready.
func newRemoteEnv(t *testing.T, rule string) *env {
	t.Helper()
	e := newEnv(t)
	e.namespace("$NS-remote")
	e.rule(rule)
	e.parent("a", `{}`)
	e.start()
	e.exists(remoteChild)
	return e
}

// deleteWithoutTeardown deletes App/a as people do who will not wait for its finalizer.
func (e *env) deleteWithoutTeardown() {
	e.t.Helper()
	e.delete("App/a")
	e.patch("App/a", releaseDeletion)
	e.gone("App/a")
}

// dropStampOwner makes a stamp one that names no owner, as all did before that field existed.
func (e *env) dropStampOwner(ref string) {
	e.t.Helper()
	stamp := e.get(ref).GetAnnotations()["dynamicctl.dev/stamp"]
	owner := e.expand(`"owner":"App.$GROUP",`)
	e.mentions(stamp, owner)
	e.patch(ref, fmt.Sprintf(`metadata: {annotations: {dynamicctl.dev/stamp: %q}}`, strings.Replace(stamp, owner, "", 1)))
}

// slowDeletes holds each deletion of an App in admission, which comes after the API server has
// looked for finalizers. It announces each on arrived, and lets all pass once proceed is closed.
func (e *env) slowDeletes(parent string) (arrived <-chan struct{}, proceed chan<- struct{}) {
	e.t.Helper()
	announce, open := make(chan struct{}, 10), make(chan struct{})
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: !*review.Request.DryRun}
		if review.Response.Allowed {
			announce <- struct{}{}
			select {
			case <-open:
			case <-r.Context().Done():
			}
		}
		_ = json.NewEncoder(w).Encode(review) // fails only if the API server has given up
	}))
	e.t.Cleanup(webhook.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	e.apply(fmt.Sprintf(`
		apiVersion: admissionregistration.k8s.io/v1
		kind: ValidatingWebhookConfiguration
		metadata: {name: $NS}
		webhooks:
		  - name: slow.$GROUP
		    clientConfig: {url: %q, caBundle: %s}
		    rules: [{operations: [DELETE], apiGroups: [$GROUP], apiVersions: [v1], resources: [apps]}]
		    admissionReviewVersions: [v1]
		    sideEffects: None
		    timeoutSeconds: 30`, webhook.URL, base64.StdEncoding.EncodeToString(authority)))
	client, name := e.locate(parent)
	e.eventually(func() error {
		if client.Delete(e.t.Context(), name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}) == nil {
			return errors.New("the webhook is not in force yet")
		}
		return nil
	})
	return announce, open
}

// The API server deletes an object at once if it had no finalizer when the request began.
func TestFinalizerLostToADeleteLeaksNothing(t *testing.T) {
	e := newEnv(t)
	e.namespace("$NS-remote")
	e.rule(`suspend: .spec.wait` + remoteRule)
	e.parent("a", `{wait: true}`)
	e.start()
	e.settle()
	arrived, proceed := e.slowDeletes("App/a")

	client, name := e.locate("App/a")
	deleted := make(chan error, 1)
	go func() { deleted <- client.Delete(t.Context(), name, metav1.DeleteOptions{}) }()
	<-arrived
	e.parent("a", `{wait: false}`)
	e.exists(remoteChild)
	close(proceed)
	e.must(<-deleted)
	e.gone("App/a", remoteChild)
	e.quiet()
}

func TestParentThatWentWithoutTeardownIsSweptUp(t *testing.T) {
	e := newRemoteEnv(t, remoteRule+`
	  - {id: role, apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, template: {metadata: {name: $NS}}}
	  - {id: patch, apiVersion: v1, kind: ConfigMap, ownership: Patch, template: {metadata: {name: shared}, data: {ours: set}}}
	  - {id: lasting, apiVersion: v1, kind: ConfigMap, outliveParent: true, template: {metadata: {name: lasting, namespace: $NS-remote}}}`)
	e.apply(patchTarget)
	e.expectReady("App/a")
	e.lookalike(e.get(remoteChild), "lookalike")
	kept := e.keep("ConfigMap/$NS-remote/lasting", "ConfigMap/shared", "ConfigMap/lookalike")

	e.stop()
	e.deleteWithoutTeardown()
	allow := e.failWhere(http.StatusForbidden, func(r localcluster.Request) bool { return r.Resource == "clusterroles" && r.IsWrite() })
	// A conflict changes nothing, so no event says that the delete is still due.
	heal := e.failWhere(http.StatusConflict, localcluster.Request.IsWrite)
	e.start()
	e.awaitRequest(func(r localcluster.Request) bool { return r.Verb == "delete" })
	heal()
	e.gone(remoteChild)
	e.expectLog("ClusterRole/$NS", "cannot delete it")
	allow()
	e.gone("ClusterRole/$NS")
	e.expect("ConfigMap/shared", `.data == {theirs: "kept"} and .metadata.annotations == null`)
	e.expectLog("the parent is gone", "delete ConfigMap/$NS-remote/a")
	e.quiet()
	kept()
}

func TestChildrenAreSweptUpAfterAParentThatHadMoved(t *testing.T) {
	e := newRemoteEnv(t, remoteRule)
	e.patch("App/a", `metadata: {labels: {dynamicctl.dev/shard: stopped}}`)
	e.settle()
	e.deleteWithoutTeardown()
	e.gone(remoteChild)
}

func TestCreateThatLandsAfterTheTeardownIsSweptUp(t *testing.T) {
	e := newRemoteEnv(t, remoteRule)
	e.delete("App/a")
	e.gone("App/a", remoteChild)
	e.settle()

	create := e.writes().Resource("configmaps").Named("a")[0]
	client, name := e.locate(remoteChild)
	_, err := client.Patch(t.Context(), name, types.ApplyPatchType, []byte(create.Body), metav1.PatchOptions{FieldManager: "dynamicctl"})
	e.must(err)
	e.gone(remoteChild)
}

func TestSweepLeavesAlone(t *testing.T) {
	restore := func(keepManagedFields bool) func(*env) {
		return func(e *env) {
			backup := e.get(remoteChild)
			e.delete("App/a")
			e.gone("App/a", remoteChild)
			backup.SetResourceVersion("")
			entries := backup.GetManagedFields()
			entries[0].Time = new(metav1.NewTime(time.Now().Add(-10 * time.Second)))
			if backup.SetManagedFields(nil); keepManagedFields {
				backup.SetManagedFields(entries)
			}
			client, _ := e.locate(remoteChild)
			_, err := client.Create(e.t.Context(), backup, metav1.CreateOptions{})
			e.must(err)
		}
	}
	for name, leave := range map[string]func(*env){
		"a backup restored before its parent":      restore(false),
		"a backup restored with its managedFields": restore(true),
		"the children of a parent that is no longer selected": func(e *env) {
			e.patch("App/a", `metadata: {labels: {dynamicctl.dev/shard: other}}`)
		},
		"the children of a former kind of parent": func(e *env) {
			e.installPart()
			e.editRule("kind: App", "kind: Part")
		},
		"a child whose stamp names no owner": func(e *env) {
			e.stop()
			e.dropStampOwner(remoteChild)
			e.deleteWithoutTeardown()
		},
		"a child that a stalled watch shows as it was": func(e *env) {
			e.failWhere(localcluster.Stall, func(r localcluster.Request) bool { return r.Resource == "configmaps" })
			e.patch("App/a", `metadata: {annotations: {dynamicctl.dev/paused: "true"}, finalizers: null}`)
			e.restart()
			e.settle()
			e.dropStampOwner(remoteChild)
			e.delete("App/a")
		},
		"a child whose orphaned sibling has gone since": func(e *env) {
			e.rule(remoteRule + "\n  - {id: near, apiVersion: v1, kind: ConfigMap, template: {}}")
			e.exists("ConfigMap/a")
			e.stop()
			e.patch("ConfigMap/a", `metadata: {ownerReferences: null}`) // as the garbage collector does
			e.deleteWithoutTeardown()
			e.start()
			e.settle()
			e.delete("ConfigMap/a")
		},
		"a child that the rule now lets outlive its parent": func(e *env) {
			e.stop()
			e.editRule("id: remote,", "id: remote, outliveParent: true,")
			e.deleteWithoutTeardown()
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := newRemoteEnv(t, remoteRule)
			e.expectReady("App/a")
			leave(e)
			if e.process != nil {
				e.settle()
			}
			e.restart()
			e.quiet()
			e.assert(remoteChild, `.metadata.deletionTimestamp == null`)
		})
	}
}

func TestStampWithoutAnOwnerGetsOneInPlace(t *testing.T) {
	e := newRemoteEnv(t, remoteRule)
	e.expectReady("App/a")
	kept := e.keep(remoteChild)
	e.stop()
	e.dropStampOwner(remoteChild)
	e.start()
	e.expect(remoteChild, `.metadata.annotations["dynamicctl.dev/stamp"] | fromjson.owner == "App.$GROUP"`)
	e.quiet()
	kept()
}

// No owner reference shows afterwards that the parent was orphaned, and the operator is busy meanwhile.
func TestOrphaningKeepsChildrenThatNoOwnerReferenceReaches(t *testing.T) {
	e := newEnv(t)
	e.namespace("$NS-remote")
	e.rule(`parent: {apiVersion: v1, kind: ServiceAccount, name: a, namespaces: [$NS]}` + strings.Replace(remoteRule, "status: {}", "", 1))
	e.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}`)
	orphaned := make(chan struct{})
	e.proxy.Inject(func(r localcluster.Request) localcluster.Fault {
		if r.Verb == "apply" && r.Name == "a" {
			select {
			case <-orphaned:
			case <-t.Context().Done():
			}
		}
		return localcluster.Pass
	})
	e.start()
	e.expect("ServiceAccount/a", `.metadata.finalizers == ["dynamicctl.dev/$RULE"]`)
	e.delete("ServiceAccount/a", metav1.DeletePropagationOrphan)
	e.expect("ServiceAccount/a", `.metadata.finalizers == ["dynamicctl.dev/$RULE"]`)
	close(orphaned)

	kept := e.keep(remoteChild)
	e.gone("ServiceAccount/a")
	e.settle()
	e.restart()
	e.quiet()
	kept()

	e.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}`)
	e.expect(remoteChild, `.metadata.annotations["dynamicctl.dev/stamp"] | fromjson.owner == "ServiceAccount"`)
	e.delete("ServiceAccount/a")
	e.gone("ServiceAccount/a", remoteChild)
}

func TestOrphaningAParentThatIsNoLongerSelectedKeepsItsChildren(t *testing.T) {
	e := newEnv(t)
	e.namespace("$NS-remote")
	e.rule(`parent: {apiVersion: v1, kind: ServiceAccount, name: a, namespaces: [$NS], selector: "!ignored"}` + strings.Replace(remoteRule, "status: {}", "", 1))
	e.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}`)
	e.start()
	kept := e.keep(remoteChild)
	e.patch("ServiceAccount/a", `metadata: {labels: {ignored: "yes"}}`)
	e.settle()

	heal := e.failWhere(http.StatusInternalServerError, func(r localcluster.Request) bool { return r.Verb == "get" })
	e.delete("ServiceAccount/a", metav1.DeletePropagationOrphan)
	e.expect("ServiceAccount/a", `.metadata.finalizers == ["dynamicctl.dev/$RULE"]`)
	heal()
	e.gone("ServiceAccount/a")
	e.quiet()
	kept()
}
