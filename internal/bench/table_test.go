package main

import (
	"strings"
	"testing"
)

func TestTablePrintsMediansAndRatios(t *testing.T) {
	results := newTable("ours")
	for _, sample := range []float64{900, 3, 2} {
		results.add("time", "ours", sample)
	}
	results.add("time", "peer", 8)
	results.add("time", "peer", 4)
	results.add("reads", "ours", 1)
	results.add("reads", "peer", 0)
	results.add("memory", "peer", 161.4)

	var got strings.Builder
	results.print(&got)

	const want = `         ours   peer   ours/peer
time     3.00   6.00   0.50
reads    1.00   0.00   -
memory   -      161    -
`
	if got.String() != want {
		t.Errorf("got:\n%swant:\n%s", &got, want)
	}
}
