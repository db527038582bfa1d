package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

// nodesOfArgo is what Argo v4.1.2 makes of the workflows beside it. `make peer-test RECORD=true` records it.
const nodesOfArgo = "testdata/nodes/argo.txt"

func TestNodesAreThoseOfArgo(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Namespaced})
	assert.Equal(t, string(readFile(t, nodesOfArgo)), runNodeCases(t, e.Client, e.Namespace))
}

// runNodeCases runs the workflows of testdata/nodes to their end, and lists their nodes.
func runNodeCases(t *testing.T, client *localcluster.Client, namespace string) string {
	var specs map[string]map[string]any
	var shared []any
	require.NoError(t, yaml.UnmarshalStrict(readFile(t, "testdata/nodes/specs.yaml"), &specs))
	require.NoError(t, yaml.UnmarshalStrict(readFile(t, "testdata/nodes/templates.yaml"), &shared))
	_, err := client.Apply(t.Context(), namespace, readFile(t, "testdata/nodes/library.yaml"))
	require.NoError(t, err)
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		spec := specs[name]
		if own, found := spec["templates"].([]any); found {
			spec["entrypoint"], spec["templates"] = "main", append(own, shared...)
		}
		_, err := client.ApplyObject(t.Context(), namespace, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": v1alpha1.GroupVersion.String(), "kind": v1alpha1.KindWorkflow, "metadata": map[string]any{"name": name}, "spec": spec,
		}})
		require.NoError(t, err)
	}
	ended := clustertest.Wait(t, "every workflow to end", client.Argo.Workflows(namespace),
		metav1.ListOptions{LabelSelector: v1alpha1.LabelCompleted + "=true"}, func(all []*v1alpha1.Workflow) bool { return len(all) == len(specs) })
	var text strings.Builder
	for _, workflow := range ended {
		text.WriteString(listNodes(workflow))
	}
	return text.String()
}

// listNodes sorts the edges, whose order depends on which pod ends first.
func listNodes(workflow *v1alpha1.Workflow) string {
	nodes := workflow.Status.Nodes
	short := func(id string) string {
		if nodes[id] == nil {
			return "(missing)"
		}
		return cmp.Or(strings.TrimPrefix(nodes[id].Name, workflow.Name), "(root)")
	}
	var lines []string
	for id, node := range nodes {
		var children []string
		for _, child := range node.Children {
			children = append(children, short(child))
		}
		slices.Sort(children)
		line := fmt.Sprintf("  %s | %s | %s | %s %s", short(id), node.DisplayName, id, node.Type, node.Phase)
		if node.BoundaryID != "" {
			line += " | in " + short(node.BoundaryID)
		}
		if len(children) > 0 {
			line += " | then " + strings.Join(children, " ")
		}
		lines = append(lines, line+"\n")
	}
	slices.Sort(lines)
	return fmt.Sprintf("%s: %s %s\n%s", workflow.Name, workflow.Status.Phase, workflow.Status.Progress, strings.Join(lines, ""))
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}
