// Package yamlfile reads Kubernetes manifests, YAML or JSON, as people save them.
//
// A document reads as kubectl reads it, with YAML 1.1's booleans, except that a duplicate key is refused.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sluice.dev/sluice/internal/limits"
)

// Document is one object of a file.
type Document struct {
	File string
	JSON []byte
	// These are empty where the document lacks them, or has something other than a string there.
	APIVersion, Kind, Namespace, Name, GenerateName string

	root *yaml.Node
}

// Error is a file that cannot be read. Line is zero if the cause has no place.
type Error struct {
	File  string
	Line  int
	Cause string
	// Text is the content that [Parse] was given.
	Text []byte
}

func (e *Error) Error() string {
	switch {
	case e.File == "" && e.Line == 0:
		return e.Cause
	case e.File == "":
		return fmt.Sprintf("line %d: %s", e.Line, e.Cause)
	case e.Line == 0:
		return e.File + ": " + e.Cause
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause)
}

// Parse returns the documents in data. Empty ones are dropped, and a List gives its items.
// The error is an [*Error] that carries the file's name.
func Parse(file string, data []byte) ([]Document, error) {
	docs, failure := parse(data, true)
	if failure != nil {
		failure.File, failure.Text = file, data
		return nil, failure
	}
	for i := range docs {
		docs[i].File = file
	}
	return docs, nil
}

// ToJSON converts text that holds one value of any type. Text that holds none gives null.
// The error is an [*Error].
func ToJSON(data []byte) ([]byte, error) {
	docs, failure := parse(data, false)
	switch {
	case failure != nil:
		return nil, failure
	case len(docs) == 0:
		return []byte("null"), nil
	case len(docs) > 1:
		return nil, &Error{Line: docs[1].root.Line, Cause: "expected one YAML document, found a second"}
	}
	return docs[0].JSON, nil
}

func parse(data []byte, expandLists bool) ([]Document, *Error) {
	text, failure := toUTF8(data)
	if failure != nil {
		return nil, failure
	}
	roots, isJSON := parseJSON(text)
	if !isJSON {
		if roots, failure = parseYAML(text); failure != nil {
			return nil, failure
		}
	}
	var docs []Document
	enc := newEncoder(len(text))
	for _, root := range roots {
		objects := []*yaml.Node{root}
		if items := child(root, "items"); expandLists && items != nil && strings.HasSuffix(stringAt(root, "kind"), "List") {
			if items.Kind != yaml.SequenceNode && items.Tag != "!!null" {
				return nil, &Error{Line: items.Line, Cause: "items: expected a list"}
			}
			objects = items.Content
		}
		for _, object := range objects {
			encoded, failure := enc.document(object)
			if failure != nil {
				return nil, failure
			}
			if string(encoded) != "null" {
				docs = append(docs, newDocument(object, encoded))
			}
		}
	}
	return docs, nil
}

func newDocument(root *yaml.Node, encoded []byte) Document {
	doc := Document{JSON: encoded, root: root}
	var header struct {
		APIVersion, Kind string
		Metadata         struct{ Namespace, Name, GenerateName string }
	}
	// A field of the wrong type stays empty here. Whoever decodes the document reports it.
	_ = json.Unmarshal(encoded, &header)
	doc.APIVersion, doc.Kind = header.APIVersion, header.Kind
	doc.Namespace, doc.Name, doc.GenerateName = header.Metadata.Namespace, header.Metadata.Name, header.Metadata.GenerateName
	return doc
}

func toUTF8(data []byte) ([]byte, *Error) {
	if len(data) > limits.FileBytes {
		return nil, &Error{Cause: fmt.Sprintf("larger than the limit of %d MiB: %d bytes or more", limits.FileBytes>>20, len(data))}
	}
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		failure := &Error{Cause: "not text in UTF-8, or in UTF-16 with a byte order mark; save the file as UTF-8"}
		if err != nil {
			failure.Line = 1 + bytes.Count(text, []byte("\n"))
		}
		return nil, failure
	}
	// Files that were joined with cat each bring their own mark.
	return bytes.ReplaceAll(text, []byte("\n\uFEFF"), []byte("\n")), nil
}

var syntaxError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)

func parseYAML(text []byte) ([]*yaml.Node, *Error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err != nil {
			failure := &Error{Cause: err.Error()}
			if match := syntaxError.FindStringSubmatch(err.Error()); match != nil {
				failure.Line, _ = strconv.Atoi(match[1])
				failure.Cause = "invalid YAML: " + match[2] + likelyCause(text, failure.Line)
			}
			return nil, failure
		}
		roots = append(roots, doc.Content...)
	}
}

// likelyCause names what pasting or an editor may have left near a syntax error. The parser's line can be one off.
func likelyCause(text []byte, errorLine int) string {
	number := 0
	for line := range bytes.Lines(text) {
		switch number++; {
		case number < errorLine-1:
		case number > errorLine+1:
			return ""
		case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
			return fmt.Sprintf(" (line %d is indented with a tab: use spaces)", number)
		case bytes.ContainsRune(line, '\u00a0'):
			return fmt.Sprintf(" (line %d has a no-break space: use a plain one)", number)
		case bytes.HasPrefix(line, []byte("```")):
			return fmt.Sprintf(" (line %d is a Markdown fence: remove it)", number)
		}
	}
	return ""
}
