package live

import (
	"context"

	"github.com/dynamicctl/dynamicctl/internal/cluster"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

// parentKind is a parent's kind, as read from one version of its CRD.
type parentKind struct {
	schema.Kind
	from *object.Object
}

// Kind looks a type up. The parent's type comes with its schema.
func (s *Site) Kind(ctx context.Context, t object.Type) (schema.Kind, error) {
	w := s.watches.Load()
	kind, err := s.Cache.Kind(ctx, t)
	if err != nil || w.rule.Parent == nil || t != w.rule.Parent.Type() {
		return kind, err
	}
	// The kind may have been installed after Follow, which then could not name its CRD.
	if w.crd.Load() == nil {
		q, needed := s.crdQuery(ctx, w.rule)
		if !needed {
			return kind, nil
		}
		if set := s.Cache.Watch(q, cluster.Handler{Changed: s.crdChanged, Reset: s.reset}); !w.crd.CompareAndSwap(nil, set) {
			set.Stop()
		}
	}
	w.crd.Load().Wait()
	definitions, err := w.crd.Load().List()
	if err != nil {
		// Not knowing the schema, assume the worst: that conditions must be written as a whole.
		kind.Schema = schema.Open
	}
	if err != nil || len(definitions) == 0 {
		return kind, nil // A rule may lack the right to read CRDs.
	}
	if known := s.kind.Load(); known != nil && known.from == definitions[0] && known.Type == t {
		return known.Kind, nil
	}
	for _, defined := range schema.Kinds(definitions[0].Value()) {
		if defined.Type == t {
			kind = defined
		}
	}
	s.kind.Store(&parentKind{kind, definitions[0]})
	return kind, nil
}
