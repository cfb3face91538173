package report

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/secret"
)

// Rendering is one parent's children as text, and what there is to say about them.
type Rendering struct {
	text            []byte
	Notes, Failures []string
}

// Renderer prints children.
type Renderer struct{ JSON, ShowSecrets bool }

// Render formats a plan's children. It keeps nothing of the plan, which can then be freed.
func (r Renderer) Render(p *plan.Plan) Rendering {
	var rendering Rendering
	for _, c := range p.Children() {
		if c.Body == nil || c.Supplied() {
			continue
		}
		manifest, unappliable := c.Manifest(), len(c.Generate) > 0
		if !r.ShowSecrets {
			var masked bool
			manifest, masked = maskFor(p, c.Sensitive).Manifest(manifest)
			unappliable = unappliable || masked
		}
		if unappliable {
			manifest = secret.Unappliable(manifest)
		}
		if r.JSON {
			rendering.text = append(append(rendering.text, ','), object.Encode(manifest)...)
		} else {
			rendering.text = document.AppendYAML(append(rendering.text, "---\n"...), manifest)
		}
	}
	rendering.Notes, rendering.Failures = Remarks(p)
	return rendering
}

// maskFor spares a child that no secret went into, where a value that happens to equal one would
// only give it away by being masked.
func maskFor(p *plan.Plan, sensitive bool) *secret.Mask {
	if sensitive {
		return p.Mask
	}
	return &secret.Mask{}
}

// Remarks lists a plan's waits and failures, each naming its parent.
func Remarks(p *plan.Plan) (notes, failures []string) {
	if p.Suspended {
		notes = append(notes, p.Subject()+" is suspended, so nothing of it is written")
	}
	seen := map[string]bool{}
	for _, hold := range p.Holds() {
		if seen[hold.Message] {
			continue
		}
		seen[hold.Message] = true
		if message := p.Subject() + ": " + OneLine(p.Mask.Text(hold.Message)); hold.Reason.Failed() {
			failures = append(failures, message)
		} else {
			notes = append(notes, message)
		}
	}
	return notes, failures
}

// Write prints renderings as a YAML stream, or as one List.
func (r Renderer) Write(out io.Writer, renderings []Rendering) error {
	texts := make([][]byte, len(renderings))
	for i, rendering := range renderings {
		texts[i] = rendering.text
	}
	text := bytes.Join(texts, nil)
	if r.JSON {
		var indented bytes.Buffer
		list := `{"apiVersion":"v1","kind":"List","items":[` + string(bytes.TrimPrefix(text, []byte(","))) + "]}\n"
		if err := json.Indent(&indented, []byte(list), "", "  "); err != nil {
			return err
		}
		text = indented.Bytes()
	}
	_, err := out.Write(text)
	return err
}
