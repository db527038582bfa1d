package store

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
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
			object, _, err := d.encode(withNodes(d, nodes, compressAbove))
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
	object, _, err := d.encode(next)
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
	_, _, err := d.encode(next)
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
		if _, _, err := d.encode(withNodes(d, nodes, 0)); err != nil {
			b.Fatal(err)
		}
	}
}
