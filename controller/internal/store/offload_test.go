package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
)

// nodeRows is a table of nodes by version.
type nodeRows map[string][]byte

func (nodeRows) Above(maxBytes int) (int, bool) { return maxBytes, true }

func (r nodeRows) SaveNodes(_ context.Context, _ *Record, version, nodes string) error {
	r[version] = []byte(nodes)
	return nil
}

func (r nodeRows) LoadNodes(_ context.Context, _ *Record, version string) ([]byte, error) {
	return r[version], nil
}

func TestNodesThatOutgrowTheObjectAreOffloadedAndComeBack(t *testing.T) {
	f, rows := start(t), nodeRows{}
	f.options.Offload = rows
	d := f.create(t).Decode()
	write := func(count int) (*Record, error) {
		next := *d.Workflow
		next.Status.Nodes = v1alpha1.Nodes{}
		for i := range count {
			node := &v1alpha1.NodeStatus{ID: fmt.Sprint("wf-", i)}
			for range 40 {
				node.Message += rand.Text() // It does not compress.
			}
			next.Status.Nodes[node.ID] = node
		}
		return f.Write(f.ctx, d, Version{Workflow: &next, CompressAbove: 1 << 20, MaxBytes: 1 << 20})
	}
	written, err := write(2000)
	require.NoError(t, err)
	require.Contains(t, rows, written.Offloaded)
	assert.Greater(t, written.Size(), 2<<20)
	assert.True(t, d.Attempted(written))
	_, read, err := f.ReadWhole(f.ctx, written.Key())
	require.NoError(t, err)
	assert.Equal(t, d.Workflow.Status, read.Workflow.Status)

	f.suspend(t)
	_, err = write(2001)
	require.Error(t, err)
	edited := f.next(t, f.unfinished)
	assert.False(t, d.Attempted(edited), "the write did not land")
	d = edited.DecodeAfter(d)
	assert.Equal(t, read.Workflow.Status, d.Workflow.Status, "a client's patch costs no read")

	rows[written.Offloaded] = []byte(`{"wf-0":`)
	_, _, err = f.ReadWhole(f.ctx, written.Key())
	require.ErrorContains(t, err, "reading the offloaded nodes of workflow "+f.namespace+"/wf")

	written, err = write(1)
	require.NoError(t, err)
	assert.Empty(t, written.Offloaded)
}

func TestOffloadedNodesAreWholeEvenIfTheirTextWasNotKept(t *testing.T) {
	f := start(t)
	f.options.Offload = nodeRows{}
	d := f.create(t).Decode()
	next := *d.Workflow
	next.Status.Nodes = v1alpha1.Nodes{}
	for i := range 12 {
		id := fmt.Sprint("wf-", i)
		next.Status.Nodes[id] = &v1alpha1.NodeStatus{ID: id, Message: strings.Repeat("x", keptTextBytes/8)}
	}
	written, err := f.Write(f.ctx, d, Version{Workflow: &next, MaxBytes: 1 << 20, OffloadAbove: 1})
	require.NoError(t, err)
	require.NotEmpty(t, written.Offloaded)
	_, read, err := f.ReadWhole(f.ctx, written.Key())
	require.NoError(t, err)
	assert.True(t, reflect.DeepEqual(next.Status.Nodes, read.Workflow.Status.Nodes), "%d nodes came back", len(read.Workflow.Status.Nodes))
}
