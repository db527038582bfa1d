package yamlfile

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	kubeyaml "sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/limits"
)

const clean = `kind: ConfigMap
metadata:
  name: café
  labels:
    a.b/c: d
data:
  config: |
    first: 1
    list:
      - x
      - inner: 2
`

func TestSavedFormsReadAlike(t *testing.T) {
	want, err := Parse("f", []byte(clean))
	require.NoError(t, err)
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		return text
	}
	object := string(want[0].JSON)
	for name, text := range map[string]string{
		"BOM":         "\uFEFF" + clean,
		"CRLF":        strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":          strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE":    utf16(unicode.LittleEndian),
		"UTF-16BE":    utf16(unicode.BigEndian),
		"separators":  "---\n# nothing\n--- \n" + clean + "---\n",
		"inner BOM":   "---\n\uFEFF" + clean,
		"JSON":        "\uFEFF\t" + strings.ReplaceAll(object, "é", `\u00e9`),
		"List":        `{"kind": "List", "items": [` + object + `]}`,
		"empty lists": "kind: List\nitems: []\n---\n" + clean,
	} {
		docs, err := Parse("f", []byte(text))
		require.NoError(t, err, name)
		require.Len(t, docs, 1, name)
		assert.Equal(t, object, string(docs[0].JSON), name)
		assert.Equal(t, "café", docs[0].Name, name)
	}
}

func TestValuesReadAsKubectlReadsThem(t *testing.T) {
	for _, text := range []string{
		`[yes, "yes", n, Off, true, ~, 0644, 0x1f, 1_000, 1.50, 1e3, 2001-01-01, 12:30, !!str 1, !!str on, !!binary aGk=, "<&>"]`,
		`{1: a, on: b, big: 9007199254740993}`,
		"a: &a {p: 1, q: 2}\nb: {<<: *a, q: 3}\nc: {<<: [{p: 0}, *a]}\nd: *a",
	} {
		want, err := kubeyaml.YAMLToJSON([]byte(text))
		require.NoError(t, err)
		got, err := ToJSON([]byte(text))
		require.NoError(t, err)
		assert.JSONEq(t, string(want), string(got))
	}
}

func TestJSONStream(t *testing.T) {
	docs, err := Parse("f", []byte("{\"kind\": \"\\ud83d\\ude00\"}\n{\n\t\"a\": [1,\n null]}"))
	require.NoError(t, err)
	require.Len(t, docs, 2)
	assert.Equal(t, "😀", docs[0].Kind)
	assert.Equal(t, 4, docs[1].Line("a[1]"))
}

func TestRefusals(t *testing.T) {
	bomb, mergeBomb := "a0: &a0 [x, x]\n", "a0: &a0 {}\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		mergeBomb += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for text, want := range map[string]string{
		"a: 1\nb: 2\na: 3":                      `f:3: duplicate key "a", first set on line 1`,
		`{"a": 1, "a": 2}`:                      `f:1: duplicate key "a"`,
		"a: b\n\tc: d":                          "f:2: invalid YAML",
		"a: {{b}}":                              `f:1: a key must be text; put a value that starts with "{{" in quotes`,
		"a: b\nc: caf\xe9\n":                    "f:2: not text in UTF-8",
		"a:\n\tb: c":                            "line 2 is indented with a tab",
		"a:\u00a0b\nc: d":                       "line 1 has a no-break space",
		"```yaml\na: b\n```":                    "line 1 is a Markdown fence",
		"a: .inf":                               "f:1: JSON has no such number",
		"a: &a [*a]":                            "nested deeper",
		"a: &a {<<: *a}":                        "nested deeper",
		bomb:                                    "aliases expand to too much text",
		mergeBomb:                               "aliases expand to too much text",
		strings.Repeat("#", limits.FileBytes+1): "f: larger than the limit of 16 MiB",
	} {
		_, err := Parse("f", []byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestLine(t *testing.T) {
	docs, err := Parse("f", []byte("a: b\n---\n"+clean))
	require.NoError(t, err)
	for path, want := range map[string]int{
		"": 3, "metadata.name": 5, "metadata.absent.deeper": 4, "metadata.labels[a.b/c]": 7, "metadata.labels.a.b/c": 7,
		"data.config": 9, "data.config.list[1].inner": 13, "data.config.list[7]": 11,
	} {
		assert.Equal(t, want, docs[1].Line(path), path)
	}
}

func TestReadWalksDirectories(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"b.YML", "a/c.yaml", ".git/d.yaml", "._b.yaml", "notes.txt"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("kind: "+name), 0o600))
	}
	docs, err := Read(dir)
	require.NoError(t, err)
	require.Len(t, docs, 2)
	assert.Equal(t, []string{"a/c.yaml", "b.YML"}, []string{docs[0].Kind, docs[1].Kind})

	_, err = Read(filepath.Join(dir, "absent.yaml"))
	assert.ErrorContains(t, err, "absent.yaml: no such file")
}

func FuzzParse(f *testing.F) {
	f.Add(clean, "data.config.list[1]")
	f.Add(`{"kind": "List", "items": [{"a": 1}]}`, "a")
	f.Add("a: &a {p: 1}\nb: {<<: *a}", "b.p")
	f.Fuzz(func(t *testing.T, text, path string) {
		docs, _ := Parse("f", []byte(text))
		for _, doc := range docs {
			require.True(t, json.Valid(doc.JSON), "%s", doc.JSON)
			require.Positive(t, doc.Line(path))
		}
	})
}
