// Package state keeps the operator's own records in the cluster: one for each rule, the last good
// HTTP answers, and the leader's lease. docs/storage.md describes their formats.
package state

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

const (
	// recordLabel is on every record, with the rule's name.
	recordLabel   = object.Domain + "record"
	recordKey     = "record.json"
	formatVersion = 1
)

// Store is the records in one namespace.
type Store struct {
	namespace                   string
	configMaps, secrets, leases dynamic.ResourceInterface
}

// NewStore opens the records in a namespace.
func NewStore(client dynamic.Interface, namespace string) *Store {
	in := func(group, resource string) dynamic.ResourceInterface {
		return client.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}).Namespace(namespace)
	}
	return &Store{namespace, in("", "configmaps"), in("", "secrets"), in("coordination.k8s.io", "leases")}
}

// Record is what must be remembered about a rule beyond its present text.
type Record struct {
	Version int `json:"v"`
	// Parents, Kinds and Finalizers list all that any revision has used, so that its objects are
	// still found after an edit, and after the rule is gone.
	Parents    []object.Type `json:"parents,omitempty"`
	Kinds      []Kind        `json:"kinds,omitempty"`
	Finalizers []string      `json:"finalizers,omitempty"`
	// Fetches is set once a revision has had an http input.
	Fetches bool `json:"fetches,omitempty"`
	// State is that of a rule without a parent, which has nowhere else to keep it.
	State string `json:"state,omitempty"`
	// Canaries is by shard.
	Canaries map[string]*Canary `json:"canaries,omitempty"`
}

// Kind is a kind of child. Patched objects are marked differently, and so are found separately.
type Kind struct {
	object.Type
	Patch bool `json:"patch,omitempty"`
}

// KindOf is the kind of an entry's children.
func KindOf(e *rule.Entry) Kind { return Kind{e.Type(), e.Ownership == rule.Patch} }

// Same tells whether two kinds differ at most in their version.
func (k Kind) Same(other Kind) bool {
	return k.GroupKind() == other.GroupKind() && k.Patch == other.Patch
}

// Include adds what a revision uses.
func (r *Record) Include(revision *rule.Rule) {
	for _, e := range revision.Entries {
		if !slices.ContainsFunc(r.Kinds, KindOf(e).Same) {
			r.Kinds = append(r.Kinds, KindOf(e))
		}
	}
	for _, input := range revision.Inputs {
		r.Fetches = r.Fetches || input.HTTP != nil
	}
	if revision.Parent == nil {
		return
	}
	if !slices.Contains(r.Parents, revision.Parent.Type()) {
		r.Parents = append(r.Parents, revision.Parent.Type())
	}
	if !slices.Contains(r.Finalizers, revision.FinalizerName()) {
		r.Finalizers = append(r.Finalizers, revision.FinalizerName())
	}
}

// Selector selects all records of a rule.
func Selector(rule string) string { return recordLabel + "=" + rule }

func recordName(rule string) string { return "dynamicctl-rule-" + rule }

// Load reads a rule's record. That of an unknown rule is empty, with Version 0.
func (s *Store) Load(ctx context.Context, rule string) (*Record, error) {
	record, _, err := s.load(ctx, rule)
	return record, err
}

func (s *Store) load(ctx context.Context, rule string) (*Record, *unstructured.Unstructured, error) {
	stored, err := s.configMaps.Get(ctx, recordName(rule), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &Record{}, nil, nil
	}
	record := &Record{}
	if err == nil {
		err = decode([]byte(object.Text(stored.Object, "data", recordKey)), record, &record.Version)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the record %s/%s: %w", s.namespace, recordName(rule), err)
	}
	return record, stored, nil
}

// decode refuses a newer format, since writing it back would lose what this version does not know.
func decode(text []byte, into any, version *int) error {
	if err := json.Unmarshal(text, into); err != nil {
		return err
	}
	if *version > formatVersion {
		return fmt.Errorf("its format %d is from a newer dynamicctl", *version)
	}
	return nil
}

// Update changes a rule's record, and writes it if that made a difference. The change may be tried
// more than once, as shards share the record.
func (s *Store) Update(ctx context.Context, rule string, change func(*Record)) (*Record, error) {
	var record *Record
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, lostRace, func() error {
		var stored *unstructured.Unstructured
		var err error
		if record, stored, err = s.load(ctx, rule); err != nil {
			return err
		}
		change(record)
		record.Version = formatVersion
		text, err := json.Marshal(record)
		if err != nil || stored != nil && object.Text(stored.Object, "data", recordKey) == string(text) {
			return err
		}
		if stored == nil {
			stored = s.newRecord(object.ConfigMap, recordName(rule), rule)
		}
		stored.Object["data"] = map[string]any{recordKey: string(text)}
		if _, err = save(ctx, s.configMaps, stored); err != nil {
			return fmt.Errorf("cannot write the record %s/%s: %w", s.namespace, recordName(rule), err)
		}
		return nil
	})
	return record, err
}

func (s *Store) newRecord(t object.Type, name, rule string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: object.With(t.New(s.namespace, name), rule, "metadata", "labels", recordLabel)}
}

// save creates an object, or updates the version of it that was read.
func save(ctx context.Context, client dynamic.ResourceInterface, o *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if o.GetResourceVersion() == "" {
		return client.Create(ctx, o, metav1.CreateOptions{FieldManager: object.Manager})
	}
	return client.Update(ctx, o, metav1.UpdateOptions{FieldManager: object.Manager})
}

// Rules lists the rules that have a record.
func (s *Store) Rules(ctx context.Context) ([]string, error) {
	list, err := s.configMaps.List(ctx, metav1.ListOptions{LabelSelector: recordLabel})
	if err != nil {
		return nil, err
	}
	var rules []string
	for _, item := range list.Items {
		rules = append(rules, item.GetLabels()[recordLabel])
	}
	return rules, nil
}

// Delete removes all records of a rule.
func (s *Store) Delete(ctx context.Context, rule string, record *Record) error {
	if record.Fetches {
		if err := s.secrets.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: Selector(rule)}); err != nil {
			return err
		}
	}
	if err := s.configMaps.Delete(ctx, recordName(rule), metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
