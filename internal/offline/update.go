package offline

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/document"
)

// Update rewrites the expectations of tests that all stand in one file, in that file's order. It
// touches only the lines under each expect, so that comments and layout elsewhere stay.
func Update(results []Result) error {
	file := results[0].Test.Source.File()
	lines := strings.Split(file.Text, "\n")
	for _, result := range slices.Backward(results) {
		spec := result.Test.Source
		if spec.IsFlow() {
			return spec.Errorf("--update needs the test's spec in YAML's block style, not in braces")
		}
		fields := spec.Fields()
		at := slices.IndexFunc(fields, func(field document.Field) bool { return field.Name == "expect" })
		key := fields[len(fields)-1].Key.Position()
		if at >= 0 {
			key = fields[at].Key.Position()
		}
		start, end := key.Line-1, endOfField(lines, key)
		if at < 0 {
			start = end
		}
		var block []string
		for line := range strings.Lines(string(document.AppendYAML(nil, map[string]any{"expect": result.Actual}))) {
			block = append(block, strings.TrimRight(strings.Repeat(" ", key.Column-1)+line, " \n"))
		}
		lines = slices.Replace(lines, start, end, block...)
	}
	if _, problems := document.New(file.Name, strings.Join(lines, "\n")).Documents(); problems != nil {
		return results[0].Test.Source.Errorf("--update cannot rewrite an expectation that holds an anchor which is used elsewhere")
	}
	stored, err := os.ReadFile(file.Name)
	if err != nil {
		return err
	}
	newline := "\n"
	if bytes.Contains(stored, []byte("\r\n")) {
		newline = "\r\n"
	}
	return os.WriteFile(file.Name, []byte(strings.Join(lines, newline)), 0o600) // The file exists, and keeps its mode.
}

// endOfField returns the index of the line after a field's value, which may be a list at the key's own indent.
func endOfField(lines []string, key document.Position) int {
	end := key.Line
	for i := key.Line; i < len(lines); i++ {
		content := strings.TrimLeft(lines[i], " ")
		switch indent := len(lines[i]) - len(content); {
		case content == "" || content[0] == '#' && indent < key.Column:
		case indent >= key.Column || indent == key.Column-1 && strings.HasPrefix(content, "- "):
			end = i + 1
		default:
			return end
		}
	}
	return end
}
