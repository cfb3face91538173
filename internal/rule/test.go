package rule

import (
	"reflect"

	"github.com/dynamicctl/dynamicctl/internal/document"
)

// Test is a RuleTest document.
type Test struct {
	Source  document.Node
	Rule    string                 `key:"rule" doc:"The rule to test. Default: the one in the test's directory."`
	Before  []document.Node        `key:"before" doc:"An earlier state, whose children exist already."`
	Objects []document.Node        `key:"objects" doc:"One parent, its inputs and live children. A string names a file beside the test."`
	HTTP    map[string]*TestAnswer `key:"http" doc:"The answer of each http input."`
	Expect  Expectation            `key:"expect" doc:"What must happen. Only the parts given are compared."`

	Name string
}

// TestAnswer stands for the result of a fetch.
type TestAnswer struct {
	Body   any    `key:"body" doc:"The last good document."`
	Error  string `key:"error" doc:"Why the latest fetch failed."`
	GaveUp bool   `key:"gaveUp" doc:"The failures have lasted past giveUpAfter."`
}

// Expectation is what a test compares. A nil part is not compared.
type Expectation struct {
	Source    document.Node
	Children  []any          `key:"children" doc:"Every wanted child, each with the fields that matter."`
	Status    map[string]any `key:"status" doc:"The fields of the parent's status that matter."`
	Waits     []string       `key:"waits" doc:"Every child that waits, as Kind/name."`
	Deletions []string       `key:"deletions" doc:"Every child that is deleted or marked, as Kind/name."`
	Error     string         `key:"error" doc:"A part of the error's message."`
}

type testDocument struct {
	header
	Spec *Test `key:"spec,required" doc:"The test."`
}

func decodeTest(node document.Node) (*Test, []*document.Error) {
	var d decoder
	var decoded testDocument
	d.decodeStruct(node, "a RuleTest", reflect.ValueOf(&decoded).Elem())
	if len(d.problems) > 0 {
		return nil, d.problems
	}
	decoded.Spec.Name = decoded.Metadata.Name
	return decoded.Spec, nil
}
