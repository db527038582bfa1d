//go:build peer

package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestPeerNodes checks the record that TestNodesAreThoseOfArgo relies on against the real Argo controller.
func TestPeerNodes(t *testing.T) {
	cluster := startPeerCluster(t, peerV4)
	e := newPeerEnv(t, cluster, peerV4, "nodes")
	e.startNode(nil)
	e.start(peerArgo)
	e.waitLeader(peerArgo)
	nodes := runNodeCases(t, cluster.Client, e.namespace)
	if *peerRecord {
		require.NoError(t, os.WriteFile(nodesOfArgo, []byte(nodes), 0o644))
	}
	assert.Equal(t, string(readFile(t, nodesOfArgo)), nodes)
}
