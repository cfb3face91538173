package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// trackingKey matches the labels and annotations by which other tools recognise their own objects.
// On a copy they would make that tool prune it.
var trackingKey = regexp.MustCompile(`^(` + regexp.QuoteMeta(object.LastApplied) + `|app\.kubernetes\.io/(managed-by|instance)` +
	`|argocd\.argoproj\.io/(instance|tracking-id|installation-id|hook.*|sync-.*)|kubernetes\.io/(service-account\.|legacy-token-).*` +
	`|((meta\.)?helm\.sh|(kustomize|helm)\.toolkit\.fluxcd\.io|(applyset|pv|deployment)\.kubernetes\.io)/.*)$`)

// allocatedFields are given to one object by the cluster, so a copy must get its own.
var allocatedFields = map[string][][]string{
	"Service":               {{"spec", "clusterIP"}, {"spec", "clusterIPs"}, {"spec", "healthCheckNodePort"}},
	"PersistentVolumeClaim": {{"spec", "volumeName"}},
}

// requiredKeys are what the server demands of a Secret of each type. A copy without them is Opaque.
var requiredKeys = map[string][]string{
	"kubernetes.io/tls": {"tls.crt", "tls.key"}, "kubernetes.io/ssh-auth": {"ssh-privatekey"},
	"kubernetes.io/dockerconfigjson": {".dockerconfigjson"}, "kubernetes.io/dockercfg": {".dockercfg"},
}

const serviceAccountToken = "kubernetes.io/service-account-token" // It is a type of Secret.

// copyTargets gives a copy's items, each {namespace, name, source}.
func (r renderer) copyTargets() ([]any, error) {
	spec, f := r.entry.Copy, r.frame
	values, err := renderAll(f, spec.Origin, spec.To, spec.Keys)
	if err != nil {
		return nil, err
	}
	origin, to, keys := values[0], values[1], values[2]
	source := object.Map(f.read(spec.SourceInput).data())
	switch {
	case f.hold != nil:
		return nil, nil
	case r.kindHold == nil && !r.kind.Namespaced:
		return nil, fmt.Errorf("%s is cluster-scoped, and only a namespaced kind can be copied", spec.Kind)
	case source["type"] == serviceAccountToken && object.Text(source, "data", "token") == "":
		f.hold = holdf(WaitingForInput, "the source %s/%s has no token yet", spec.Kind, origin)
		return nil, nil
	case source == nil:
		// A kind that is not installed is not proof that the source is gone.
		if f.hold = r.kindHold; !spec.Optional {
			r.note = holdf(WaitingForInput, "%s: the source %s/%s does not exist", spec.ID, spec.Kind, origin)
		}
		return nil, nil
	}
	content := copyContent(source)
	if keys != nil {
		wanted, err := asTexts("keys", keys)
		if err != nil {
			return nil, err
		}
		if content = onlyKeys(content, wanted); content == nil {
			if !spec.Optional {
				r.note = holdf(WaitingForInput, "%s: the source %s/%s has none of the keys %s", spec.ID, spec.Kind, origin, strings.Join(wanted, ", "))
			}
			return nil, nil
		}
	}
	if spec.Type() == object.Secret {
		f.Derived(content["data"])
	}
	targets, err := r.targetKeys(to)
	self := spec.Type().Ref(object.Text(source, "metadata", "namespace"), object.Text(source, "metadata", "name"))
	seen := map[object.Ref]bool{self: true}
	var items []any
	for _, target := range targets {
		namespace, name, _ := strings.Cut(target, "/")
		if ref := spec.Type().Ref(namespace, cmp.Or(name, self.Name)); !seen[ref] {
			seen[ref] = true
			items = append(items, map[string]any{"namespace": ref.Namespace, "name": ref.Name, "source": content})
		}
	}
	return items, err
}

func (r renderer) targetKeys(to any) (targets []string, err error) {
	if to != nil {
		if targets, err = asTexts("to", to); slices.ContainsFunc(targets, func(key string) bool { return key[0] == '/' }) {
			return nil, errors.New("a target in to has no namespace")
		}
	}
	if input := r.entry.Copy.NamespacesInput; input != "" {
		for _, namespace := range r.frame.read(input).objects {
			if !namespace.Deleting {
				targets = append(targets, namespace.Name)
			}
		}
	}
	return targets, err
}

// copyContent is what of a source goes into its copies.
func copyContent(source map[string]any) map[string]any {
	content := maps.Clone(source)
	delete(content, "status")
	metadata := map[string]any{}
	for _, key := range []string{"labels", "annotations"} {
		kept := maps.Clone(object.Map(source, "metadata", key))
		maps.DeleteFunc(kept, func(name string, _ any) bool { return trackingKey.MatchString(name) })
		metadata[key] = kept
	}
	content["metadata"] = metadata
	if source["apiVersion"] != "v1" {
		return content
	}
	if content["type"] == serviceAccountToken {
		content["type"] = "Opaque"
	}
	if object.Get(content, "spec", "clusterIP") != "None" {
		for _, path := range allocatedFields[object.Text(source, "kind")] {
			content = object.With(content, nil, path...)
		}
	}
	if ports := slices.Clone(object.List(content, "spec", "ports")); ports != nil {
		for i, port := range ports {
			ports[i] = object.With(object.Map(port), nil, "nodePort")
		}
		content = object.With(content, ports, "spec", "ports")
	}
	return content
}

// onlyKeys keeps some keys of the data, and gives nil if there is none of them.
func onlyKeys(content map[string]any, keys []string) map[string]any {
	found := false
	for _, section := range []string{"data", "binaryData"} {
		for key := range object.Map(content, section) {
			if slices.Contains(keys, key) {
				found = true
			} else {
				content = object.With(content, nil, section, key)
			}
		}
	}
	if !found {
		return nil
	}
	if slices.ContainsFunc(requiredKeys[object.Text(content, "type")], func(key string) bool { return !slices.Contains(keys, key) }) {
		return object.With(content, "Opaque", "type")
	}
	return content
}

// copyBody lays the template over the source's content.
func (r renderer) copyBody(rendered *Rendered, overlay map[string]any) map[string]any {
	return object.Merge(object.Map(rendered.item.Data, "source"), overlay)
}

// exactSections are the parts of a copy in which no other writer's key may stay. The spec of a
// built-in kind is not among them, because the server itself adds to it.
func exactSections(ref object.Ref) []string {
	if strings.Contains(ref.Group, ".") && !strings.HasSuffix(ref.Group, ".k8s.io") {
		return []string{"data", "spec"}
	}
	return []string{"data", "binaryData"}
}
