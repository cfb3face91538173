package cluster

import (
	"fmt"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

func TestAWatchThatIsBehindRevivesNothing(t *testing.T) {
	s := &Set{Query: Query{Type: object.ConfigMap}, objects: map[string]*object.Object{}, buried: map[string]bool{}, version: "1"}
	s.subscriptions.Store(&[]*Subscription{})
	json := func(uid, version string) string {
		return fmt.Sprintf(`{"metadata":{"name":"a","uid":%q,"resourceVersion":%q}}`, uid, version)
	}
	readAhead := object.Parse(object.ConfigMap, json("old", "5"))
	s.Put(readAhead)
	s.Bury(readAhead)

	s.event(false, json("old", "3"), "3")
	s.Put(readAhead)
	if o, _ := s.Get("a"); o != nil {
		t.Fatalf("version %s of a deleted object is back", o.ResourceVersion)
	}
	s.event(true, json("old", "6"), "6")
	s.event(false, json("new", "7"), "7")
	if o, _ := s.Get("a"); o == nil || o.UID != "new" || len(s.buried) > 0 {
		t.Errorf("after the watch has caught up, the set has %v and remembers %v", o, s.buried)
	}
}
