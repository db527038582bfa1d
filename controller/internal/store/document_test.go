package store

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"sluice.dev/sluice/api/v1alpha1"
)

func documentOf(spec, status string) *Document {
	return readRecord(gjson.Parse(`{"kind":"Workflow","metadata":{"name":"wf"},"spec":` + spec + `,"status":` + status + `}`)).Decode()
}

func manyNodes(count int) v1alpha1.Nodes {
	nodes := v1alpha1.Nodes{}
	for i := range count {
		name := fmt.Sprintf("wf[0].step(%d:%d)", i, i)
		id := v1alpha1.NodeID("wf", name)
		nodes[id] = &v1alpha1.NodeStatus{ID: id, Name: name, Type: v1alpha1.NodeTypePod, Phase: v1alpha1.NodePending}
	}
	return nodes
}

func withNodes(d *Document, nodes v1alpha1.Nodes, compressAbove int) Version {
	next := *d.Workflow
	next.Status.Nodes = nodes
	return Version{Workflow: &next, CompressAbove: compressAbove, MaxBytes: 1 << 20}
}

// storedNodes reads an object as a client would, with the standard library alone.
func storedNodes(t *testing.T, object []byte) (nodes v1alpha1.Nodes, compressed bool) {
	var wf v1alpha1.Workflow
	require.NoError(t, json.Unmarshal(object, &wf))
	if wf.Status.CompressedNodes == "" {
		return wf.Status.Nodes, false
	}
	require.Empty(t, wf.Status.Nodes)
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewBufferString(wf.Status.CompressedNodes)))
	require.NoError(t, err)
	reader.Multistream(false)
	plain, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(plain, &nodes))
	return nodes, true
}

func TestEachVersionIsEncodedWhole(t *testing.T) {
	for _, compressAbove := range []int{0, 1 << 20} {
		d := documentOf(`{}`, `{}`)
		first := manyNodes(3*chunkNodes + 1)
		changed := maps.Clone(first)
		for id, node := range changed {
			changed[id] = &v1alpha1.NodeStatus{ID: id, Name: node.Name, Phase: v1alpha1.NodeFailed, Message: `"quoted" <é>`}
			break
		}
		for _, nodes := range []v1alpha1.Nodes{manyNodes(1), first, changed, manyNodes(5 * chunkNodes), manyNodes(2)} {
			object, err := d.encode(withNodes(d, nodes, compressAbove))
			require.NoError(t, err)
			got, compressed := storedNodes(t, object)
			assert.Equal(t, nodes, got)
			assert.Equal(t, compressAbove == 0, compressed)
			assert.Equal(t, nodes, readRecord(gjson.ParseBytes(object)).Decode().Workflow.Status.Nodes)
		}
	}
}

func TestNodesAreReadInEachOfArgosAlgorithms(t *testing.T) {
	nodes := manyNodes(3)
	for name, compressor := range map[string]func(io.Writer) io.WriteCloser{
		"gzip":   func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"brotli": func(w io.Writer) io.WriteCloser { return brotli.NewWriter(w) },
		"zstd": func(w io.Writer) io.WriteCloser {
			encoder, err := zstd.NewWriter(w)
			require.NoError(t, err)
			return encoder
		},
	} {
		var packed bytes.Buffer
		writer := compressor(&packed)
		require.NoError(t, json.NewEncoder(writer).Encode(nodes))
		require.NoError(t, writer.Close())
		d := documentOf(`{}`, `{"compressedNodes":"`+base64.StdEncoding.EncodeToString(packed.Bytes())+`"}`)
		require.NoError(t, d.MalformedStatus, name)
		assert.Equal(t, nodes, d.Workflow.Status.Nodes, name)
	}
}

func TestUnreadableSpecIsNamedAndKept(t *testing.T) {
	const spec = `{"entrypiont":"main","parallelism":"many"}`
	d := documentOf(spec, `{}`)
	require.ErrorContains(t, d.MalformedSpec, "spec.entrypiont")
	require.ErrorContains(t, d.MalformedSpec, "spec.parallelism")

	next := withNodes(d, nil, 1<<20)
	next.SpecChanged = true
	object, err := d.encode(next)
	require.NoError(t, err)
	assert.JSONEq(t, spec, gjson.GetBytes(object, "spec").Raw)
}

func TestUnreadableStatusIsNamed(t *testing.T) {
	require.ErrorContains(t, documentOf(`{}`, `{"nodes":[1]}`).MalformedStatus, "status")
	require.ErrorContains(t, documentOf(`{}`, `{"compressedNodes":"!"}`).MalformedStatus, "status.compressedNodes")
	assert.Empty(t, documentOf(`{}`, `{"nodes":{"a":null}}`).Workflow.Status.Nodes)
}

func TestObjectPastTheLimitIsRefused(t *testing.T) {
	d, nodes := documentOf(`{}`, `{}`), manyNodes(100)
	for _, node := range nodes {
		node.Message = rand.Text()
	}
	next := withNodes(d, nodes, 0)
	next.MaxBytes = 1 << 10
	_, err := d.encode(next)
	require.ErrorIs(t, err, ErrTooLarge)
}

func TestListThatIsCutShortIsAnError(t *testing.T) {
	const text = `{"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"},"spec":7}],"metadata":{"resourceVersion":"9"}}`
	list, err := decodeList(json.NewDecoder(bytes.NewBufferString(text)))
	require.NoError(t, err)
	assert.Len(t, list.Items, 2)
	assert.Equal(t, "9", list.ResourceVersion)
	for cut := range len(text) {
		_, err := decodeList(json.NewDecoder(bytes.NewBufferString(text[:cut])))
		assert.Error(t, err, text[:cut])
	}
}

func BenchmarkEncodeOneChangeIn10000Nodes(b *testing.B) {
	d, nodes := documentOf(`{}`, `{}`), manyNodes(10_000)
	id := v1alpha1.NodeID("wf", "wf[0].step(7:7)")
	for b.Loop() {
		nodes[id] = nodes[id].DeepCopy()
		if _, err := d.encode(withNodes(d, nodes, 0)); err != nil {
			b.Fatal(err)
		}
	}
}

func largeNodes(count, bytes int) v1alpha1.Nodes {
	nodes := manyNodes(count)
	for id, node := range nodes {
		node.Outputs = &v1alpha1.Outputs{Parameters: []v1alpha1.Parameter{{Name: "o", Value: new(v1alpha1.AnyString(strings.Repeat("x", bytes) + id))}}}
	}
	return nodes
}

func TestLargeNodesAreEncodedWholeButTheirTextIsNotKept(t *testing.T) {
	d := documentOf(`{}`, `{}`)
	nodes := largeNodes(30, 300_000)
	for range 2 {
		object, err := d.encode(withNodes(d, nodes, 0))
		require.NoError(t, err)
		got, _ := storedNodes(t, object)
		require.Equal(t, nodes, got)
		assert.InDelta(t, 30*300_000, ParseRecord(object).Size(), 100_000)
		kept := 0
		for _, c := range d.nodes.chunks {
			kept += len(c.plain)
		}
		assert.LessOrEqual(t, kept, keptTextBytes)

		nodes = maps.Clone(nodes)
		for _, c := range []*chunk{d.nodes.chunks[0], d.nodes.chunks[len(d.nodes.chunks)-1]} {
			changed := *c.members[0].node
			changed.Message += "!"
			nodes[changed.ID] = &changed
		}
	}
}

func TestAPatchedVersionSharesItsCompressedNodes(t *testing.T) {
	d := documentOf(`{}`, `{}`)
	nodes := largeNodes(3, 100_000)
	saved, err := d.Save(withNodes(d, nodes, 0), func([]byte) (string, int64, error) { return "1", 1, nil })
	require.NoError(t, err)
	patched := *saved
	patched.ResourceVersion, patched.spec = "2", `{"shutdown":"Stop"}`

	assert.Less(t, patched.DecodeSize(d), patched.Size()/10)
	after := patched.DecodeAfter(d)
	assert.Equal(t, patched.Decode().Workflow, after.Workflow)
	for id, node := range nodes {
		assert.Same(t, node, after.Workflow.Status.Nodes[id])
	}
}

func TestTextThatWouldExpandWithoutBoundIsRefused(t *testing.T) {
	compressed := func(text string, edit func([]byte)) string {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, err := io.WriteString(writer, text)
		require.NoError(t, errors.Join(err, writer.Close()))
		edit(packed.Bytes())
		return `{"compressedNodes":"` + base64.StdEncoding.EncodeToString(packed.Bytes()) + `"}`
	}
	asItIs, empties := func([]byte) {}, "["+strings.Repeat("{},", 200_000)+"{}]"
	long := `{"a":{"message":"` + strings.Repeat("x", 1<<20) + `"}}`
	for want, status := range map[string]string{
		"200003 objects, which is over the limit of 100000": `{"storedWorkflowTemplateSpec":{"templates":` + empties + `}}`,
		"of memory or more, which is over the limit":        compressed(`{"a":{"inputs":{"parameters":`+empties+`}}}`, asItIs),
		"their stated size":                                 compressed(long, func(packed []byte) { packed[len(packed)-2] = 0 }),
		"invalid checksum":                                  compressed(long, func(packed []byte) { packed[len(packed)-5]++ }),
		"not a JSON object":                                 compressed(`[]`, asItIs),
		"EOF":                                               compressed(`{"a":{}`, asItIs),
	} {
		assert.ErrorContains(t, documentOf(`{}`, status).MalformedStatus, want)
	}
	assert.ErrorContains(t, documentOf(`{"templates":`+empties+`}`, `{}`).MalformedSpec, "spec: it has 200002 objects")
	assert.NoError(t, documentOf(`{"entrypoint":"\\\"`+empties+`"}`, `{}`).MalformedSpec)
}

func BenchmarkLargestWorkflow(b *testing.B) {
	d := documentOf(`{}`, `{}`)
	version := withNodes(d, largeNodes(300, 200_000), 0)
	object, err := d.encode(version)
	require.NoError(b, err)
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, ParseRecord(object).Decode().MalformedStatus)
		}
	})
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			_, err := documentOf(`{}`, `{}`).encode(version)
			require.NoError(b, err)
		}
	})
}
