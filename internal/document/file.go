// Package document reads YAML and JSON as kubectl does while keeping positions, and writes YAML.
package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is the text of one file.
type File struct {
	Name string
	Text string
	// Lines splits the text when a position is first looked up.
	lines func() []string
}

// Open reads a file of at most limit bytes.
func Open(path string, limit int) (*File, error) {
	reader, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return Read(path, reader, limit)
}

// Read reads at most limit bytes, in UTF-8 or in the encoding that a byte order mark names.
func Read(name string, reader io.Reader, limit int) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > limit {
		return nil, &Error{Position{File: name}, fmt.Sprintf("the file is larger than the limit of %d MiB", limit>>20), ""}
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// A byte order mark begins a line where files were joined with cat.
	file := New(name, strings.NewReplacer("\r\n", "\n", "\n\ufeff", "\n").Replace(string(data)))
	if !utf8.ValidString(file.Text) {
		for i, line := range file.lines() {
			if !utf8.ValidString(line) {
				return nil, file.errorAt(i+1, 1, "the text is not UTF-8; save the file as UTF-8")
			}
		}
	}
	return file, nil
}

// New makes a file of text.
func New(name, text string) *File {
	return &File{name, text, sync.OnceValue(func() []string { return strings.Split(text, "\n") })}
}

// chunk is a part of a file that can be parsed by itself.
type chunk struct {
	text        string
	linesBefore int
}

// chunks cuts the file at document markers, or between the values of a JSON stream. One broken
// document then hides no other, and documents can be parsed side by side.
func (f *File) chunks() []chunk {
	if chunks := f.jsonChunks(); chunks != nil {
		return chunks
	}
	var chunks []chunk
	start, startLine, offset, lineNumber, content := 0, 0, 0, 0, false
	for line := range strings.Lines(f.Text) {
		if content && strings.HasPrefix(line, "---") && (len(line) == 3 || line[3] <= ' ') {
			chunks = append(chunks, chunk{text: f.Text[start:offset], linesBefore: startLine})
			start, startLine = offset, lineNumber
		}
		// A directive belongs to the marker that follows it.
		content = line[0] != '%' && (content || line[0] != '#' && line[0] != '\n')
		offset += len(line)
		lineNumber++
	}
	return append(chunks, chunk{text: f.Text[start:], linesBefore: startLine})
}

func (f *File) jsonChunks() []chunk {
	if !strings.HasPrefix(strings.TrimSpace(f.Text), "{") {
		return nil
	}
	var chunks []chunk
	decoder := json.NewDecoder(strings.NewReader(f.Text))
	for start, lines := 0, 0; ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return chunks
		} else if err != nil {
			return nil
		}
		text := f.Text[start:decoder.InputOffset()]
		chunks = append(chunks, chunk{text, lines})
		start, lines = start+len(text), lines+strings.Count(text, "\n")
	}
}

// Documents returns the documents that are not empty, and an error for each that cannot be read.
func (f *File) Documents() ([]Node, []*Error) {
	var documents []Node
	var problems []*Error
	for _, chunk := range f.chunks() {
		nodes, problem := f.parse(chunk)
		documents = append(documents, nodes...)
		if problem != nil {
			problems = append(problems, problem)
		}
	}
	return documents, problems
}

func (f *File) parse(c chunk) ([]Node, *Error) {
	text := c.text
	if isJSON(text) {
		text = JSONAsYAML(text)
	}
	var documents []Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return documents, f.syntaxError(err, c)
		}
		node := Node{root.Content[0], f, c.linesBefore}
		if problem := node.validate(); problem != nil {
			return documents, problem
		}
		if !node.IsNull() {
			documents = append(documents, node)
		}
	}
}

var startsJSON = regexp.MustCompile(`^(---)?\s*[\[{]`)

// notInYAML matches an escape, or a character that JSON may hold as it is and YAML may not.
var notInYAML = regexp.MustCompile(`\\u[dD][89abAB]..\\u....|\\u....|\\.|[\t\x{7f}-\x{9f}\x{2028}\x{2029}\x{feff}\x{fffe}\x{ffff}]`)

func isJSON(chunk string) bool {
	return startsJSON.MatchString(chunk) && json.Valid([]byte(strings.TrimPrefix(chunk, "---")))
}

// JSONAsYAML rewrites the little that JSON has and YAML lacks, or reads differently.
func JSONAsYAML(text string) string {
	isPlain := func(r rune) bool { return r < 0x7f && r != '\t' }
	if !strings.Contains(text, `\/`) && !strings.Contains(text, `\u`) && strings.TrimLeftFunc(text, isPlain) == "" {
		return text
	}
	return notInYAML.ReplaceAllStringFunc(text, func(match string) string {
		if match == "\t" {
			return " "
		}
		quoted := strconv.QuoteToASCII(gjson.Parse(`"` + match + `"`).Str)
		return quoted[1 : len(quoted)-1]
	})
}

var (
	yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	// looksLikeJQ finds a value that is neither quoted nor a block, and that holds jq.
	looksLikeJQ = regexp.MustCompile(`^[^'"#]*\$\{|\b(from|when|waitFor|ready|suspend|trigger|defs): +([^'">|\s]|"[^"]*" *[^\s#])`)
)

// QuotingHint is the advice for an expression that YAML reads as something else.
const QuotingHint = "YAML reads jq's punctuation as its own: put the value in single quotes, or write it as a >- block"

func (f *File) syntaxError(err error, c chunk) *Error {
	message := yamlError.ReplaceAllString(err.Error(), "")
	line := 1
	if match := yamlError.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
		line, _ = strconv.Atoi(match[1])
	}
	// The parser often names the line where the enclosing map began. The first line from there on
	// that holds jq and does not parse by itself is the likely cause.
	const longestLine, farthest = 4096, 200
	lines := strings.Split(c.text, "\n")
	for i := max(line-1, 0); i < min(len(lines), line+farthest); i++ {
		var alone yaml.Node
		if len(lines[i]) < longestLine && looksLikeJQ.MatchString(lines[i]) && yaml.Unmarshal([]byte(lines[i]), &alone) != nil &&
			yaml.Unmarshal([]byte(strings.Join(lines[:i], "\n")), &alone) == nil {
			return f.lineError(c.linesBefore+i+1, message+"; "+QuotingHint)
		}
	}
	for i := max(line-2, 0); i < min(line, len(lines)); i++ {
		switch {
		case strings.HasPrefix(strings.TrimLeft(lines[i], " "), "\t"):
			return f.lineError(c.linesBefore+i+1, message+"; indent with spaces, not tabs")
		case strings.Contains(lines[i], "\u00a0"):
			return f.lineError(c.linesBefore+i+1, message+"; the line holds a no-break space")
		}
	}
	return f.lineError(c.linesBefore+min(line, len(lines)), message)
}

func (f *File) lineError(line int, message string) *Error {
	text := f.lines()[line-1]
	return f.errorAt(line, len(text)-len(strings.TrimLeft(text, " "))+1, message)
}

func (f *File) errorAt(line, column int, message string) *Error {
	problem := &Error{Position{f.Name, line, column}, message, ""}
	if lines := f.lines(); line >= 1 && line <= len(lines) {
		problem.Source = lines[line-1]
	}
	return problem
}
