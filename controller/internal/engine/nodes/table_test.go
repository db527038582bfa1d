package nodes

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
)

func open(t *testing.T, stored v1alpha1.Nodes, cache *Cache) *Table {
	table, damage := Open("w", stored, time.Unix(1e9, 0), cache)
	require.NoError(t, damage)
	return table
}

func add(table *Table, name string, nodeType v1alpha1.NodeType, parents ...string) *v1alpha1.NodeStatus {
	node := &v1alpha1.NodeStatus{ID: table.AddressOf(name).ID, Name: name, Type: nodeType, Phase: v1alpha1.NodePending}
	if name != "w" {
		node.BoundaryID = "w"
	}
	return table.Create(node, parents)
}

func withResult(text string) func(*v1alpha1.NodeStatus) {
	return func(n *v1alpha1.NodeStatus) { n.Outputs = &v1alpha1.Outputs{Result: &text} }
}

func encoded(t *testing.T, nodes v1alpha1.Nodes) string {
	text, err := json.Marshal(nodes)
	require.NoError(t, err)
	return string(text)
}

func TestRunningCountsEqualAScanAndStoredVersionsNeverChange(t *testing.T) {
	random, cache := rand.New(rand.NewPCG(1, 2)), &Cache{}
	first := open(t, nil, cache)
	add(first, "w", v1alpha1.NodeTypeDAG)
	stored := first.Close()
	for range 200 {
		before, table := encoded(t, stored), open(t, stored, cache)
		for range 3 {
			name := fmt.Sprint("w.", random.IntN(80))
			switch node := table.Named(name); {
			case node == nil:
				add(table, name, v1alpha1.NodeTypePod, "w")
			case node.Phase == v1alpha1.NodePending:
				table.Update(node.ID, func(n *v1alpha1.NodeStatus) { n.Phase = v1alpha1.NodeRunning })
			case random.IntN(2) == 0:
				table.Update(node.ID, withResult(strings.Repeat("<\"é", random.IntN(500))))
			default:
				table.Finish(node.ID, v1alpha1.NodeFailed, Saying("failed"))
			}
		}
		next := table.Close()
		require.Equal(t, before, encoded(t, stored))
		require.Equal(t, open(t, next, &Cache{}).Counts, table.Counts)
		require.GreaterOrEqual(t, table.Bytes(), len(encoded(t, next)))
		// Some versions are never stored.
		if random.IntN(4) > 0 {
			stored = next
		}
	}
}

func TestAnEditThatChangesNothingIsNoChange(t *testing.T) {
	table := open(t, nil, &Cache{})
	add(table, "w", v1alpha1.NodeTypePod)
	table = open(t, table.Close(), &Cache{})
	table.Update("w", func(n *v1alpha1.NodeStatus) { n.Phase = v1alpha1.NodePending })
	assert.False(t, table.Modified())

	table.SetMessage(table.Get("w"), "pulling")
	assert.True(t, table.Modified())
	assert.False(t, slices.ContainsFunc(table.Changes(), Change.EnteredPhase))
	table.Finish("w", v1alpha1.NodeSucceeded, Cause{})
	require.Len(t, table.Changes(), 1)
	assert.True(t, table.Changes()[0].EnteredPhase())
	assert.True(t, table.Ended("w"))
}

func TestTheBudgetCountsEscapedOutputsAndEdges(t *testing.T) {
	table := open(t, nil, &Cache{})
	add(table, "w", v1alpha1.NodeTypeDAG)
	var ids []string
	for i := range 43 {
		require.Empty(t, table.Excess.Message)
		ids = append(ids, add(table, fmt.Sprint("w.", i), v1alpha1.NodeTypePod, "w").ID)
		table.Update(ids[i], withResult(strings.Repeat("<", 256<<10)))
	}
	assert.Regexp(t, `at least 660\d\d KiB, which is over the limit of 64 MiB`, table.Excess.Message)

	one := table.Bytes()
	add(table, "w.x", v1alpha1.NodeTypePod, ids[0])
	two := table.Bytes()
	add(table, "w.y", v1alpha1.NodeTypePod, ids...)
	assert.Greater(t, table.Bytes()-two, two-one+10*len(ids))
}

func TestDamageIsNamed(t *testing.T) {
	for want, nodes := range map[string]string{
		`["a"].phase: "Gone" is not a phase`:   `{"a": {"phase": "Gone"}}`,
		`children and outboundNodes lead back`: `{"a": {"phase": "Running", "children": ["b"]}, "b": {"phase": "Running", "outboundNodes": ["a"]}}`,
		`its boundaryID leads back`:            `{"a": {"phase": "Running", "boundaryID": "a"}}`,
		`["w"].name: it is "other"`:            `{"w": {"phase": "Running", "name": "other"}}`,
	} {
		var stored v1alpha1.Nodes
		require.NoError(t, json.Unmarshal([]byte(nodes), &stored))
		_, damage := Open("w", stored, time.Time{}, &Cache{})
		assert.ErrorContains(t, damage, want)
	}
}

func TestOutboundVisitsEachNodeOnce(t *testing.T) {
	const depth = 1000 // Each level lists the next twice.
	stored := v1alpha1.Nodes{}
	for i := range depth + 1 {
		id, next := fmt.Sprint(i), fmt.Sprint(i+1)
		if stored[id] = (&v1alpha1.NodeStatus{ID: id, Phase: v1alpha1.NodeSucceeded}); i < depth {
			stored[id].OutboundNodes = []string{next, next}
		}
	}
	assert.Equal(t, []string{fmt.Sprint(depth)}, open(t, stored, &Cache{}).Outbound("0"))
}

func TestNodesWithoutAReasonGetTheirsFromTheStoredMessage(t *testing.T) {
	stored := v1alpha1.Nodes{
		"stopped": {Message: "workflow shutdown with strategy:  Stop"},
		"aborted": {Message: "stopped with the workflow: a claim was refused"},
		"failed":  {Message: "Error (exit code 1)"},
	}
	Upgrade(stored)
	assert.Equal(t, v1alpha1.NodeReasonShutdown, stored["stopped"].Reason)
	assert.Equal(t, v1alpha1.NodeReasonAborted, stored["aborted"].Reason)
	assert.Empty(t, stored["failed"].Reason)
}
