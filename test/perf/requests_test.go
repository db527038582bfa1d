package main

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/test/e2e/harness"
	"sluice.dev/sluice/test/internal/proxy"
)

// TestRequestCounts holds the controller to budgets that do not depend on the machine. Each is the most that the
// design allows; a busy machine only batches more.
func TestRequestCounts(t *testing.T) {
	s := settings{sluice: harness.Build(t, "workflow-controller"), out: t.TempDir(), qps: 1000, shrink: 1000}
	require.NoError(t, os.Mkdir(filepath.Join(s.out, "logs"), 0o755))

	// Each figure is for one workflow, or for one step of the fan-out.
	for name, budget := range map[string]struct{ pods, workflowWrites int }{
		"drain":      {pods: 1, workflowWrites: 3}, // Parked, granted, ended.
		"throughput": {pods: 3, workflowWrites: 4}, // Before each step, and at the end.
		"fanout":     {pods: 1, workflowWrites: 1},
		"waiters":    {workflowWrites: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			workloads, err := pick("workload", name, allWorkloads(), func(w workload) []string { return []string{w.name} })
			require.NoError(t, err)
			r := s.measure(t.Context(), trial{workloads[0], s.sluiceColumn()}, io.Discard)
			require.Empty(t, r.Error)
			t.Log(r.Requests)

			requests := func(resource string, verbs ...string) (sum int) {
				for _, verb := range verbs {
					sum += int(r.Requests[proxy.Kind{Verb: verb, Resource: resource}].Requests)
				}
				return sum
			}
			// The fan-out's first write, or the one holder beside the waiters, is over and above.
			const extra = 1
			pods := max(budget.pods*r.Size, extra)
			assert.Zero(t, r.Figures[reads], "live reads")
			assert.Zero(t, r.Figures[restRequests], "requests at rest")
			assert.Equal(t, pods, requests("pods", "create"), "pods created")
			assert.LessOrEqual(t, requests("pods", "update", "patch", "delete"), pods, "further writes to pods")
			assert.LessOrEqual(t, requests("workflows", "update", "patch"), budget.workflowWrites*r.Size+extra, "writes to workflows")
		})
	}
}
