package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

const metricsScanOften = "sluice: {metricsScanInterval: 1s}\n"

// metricsShow scrapes until every line is there, since metrics cannot be watched.
func metricsShow(t *testing.T, e *harness.Env, lines ...string) {
	t.Helper()
	ticks, deadline := time.Tick(100*time.Millisecond), time.Now().Add(clustertest.Deadline)
	for {
		scrape, missing := e.Controller.Metrics(), ""
		for _, line := range lines {
			if !strings.Contains(scrape, "\n"+line+"\n") {
				missing = line
			}
		}
		if missing == "" {
			return
		}
		require.False(t, (<-ticks).After(deadline), "no line %s in:\n%s", missing, scrape)
	}
}

func TestMetricsCountHonestly(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Managed, Config: metricsScanOften})
	e.SetLimit("limits", "db", 2)
	const queued = `
entrypoint: main
synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: db}}]}
templates: [{name: main, suspend: {}}]`
	var ended, locked []string
	for i := range 12 {
		ended = append(ended, e.Submit(retentionSpec(i%2, "")))
	}
	for range 6 {
		locked = append(locked, e.Submit(queued))
	}
	phases := func(pending, running, succeeded, failed int) func([]*v1alpha1.Workflow) bool {
		return func(all []*v1alpha1.Workflow) bool {
			count := map[v1alpha1.WorkflowPhase]int{}
			for _, w := range all {
				count[w.Status.Phase]++
			}
			return assert.ObjectsAreEqual(map[v1alpha1.WorkflowPhase]int{
				"Pending": pending, "Running": running, "Succeeded": succeeded, "Failed": failed,
			}, count)
		}
	}
	e.WaitWorkflows("the burst's end", phases(4, 2, 6, 6))
	for _, name := range append(ended[:3], locked[0]) {
		e.DeleteWorkflow(name)
	}
	e.WaitWorkflows("the deletions", phases(3, 2, 4, 5))

	lock := fmt.Sprintf(`{lock_name="limits/db",namespace=%q,storage="configmap",type="semaphore"} `, e.Namespace)
	gauges := []string{
		`argo_workflows_gauge{phase="Pending"} 3`, `argo_workflows_gauge{phase="Running"} 2`,
		`argo_workflows_gauge{phase="Succeeded"} 4`, `argo_workflows_gauge{phase="Failed"} 5`, `argo_workflows_gauge{phase="Error"} 0`,
		"sluice_lock_limit" + lock + "2", "sluice_lock_slots_used" + lock + "2",
		"argo_workflows_locks_held" + lock + "2", "argo_workflows_locks_pending" + lock + "3",
		"argo_workflows_is_leader 1", `sluice_watches_connected{watch="workflows"} 1`,
	}
	metricsShow(t, e, append(gauges, fmt.Sprintf(`argo_workflows_total_count{namespace=%q,phase="Failed"} 6`, e.Namespace))...)
	e.Controller.Restart()
	metricsShow(t, e, gauges...)
}

func TestMetricsFollowTheConfigAndTheWorkflows(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Namespaced, Config: metricsScanOften})
	const spec = `
entrypoint: main
templates:
- name: main
  metrics: {prometheus: [{name: steps, help: %s, labels: [{key: status, value: "{{status}}"}], counter: {value: "2"}}]}
  container: {image: alpine, command: ["true"]}`
	e.WaitPhase(e.Submit(fmt.Sprintf(spec, "Steps")), v1alpha1.WorkflowSucceeded)
	metricsShow(t, e, `argo_workflows_steps{status="Succeeded"} 2`, "sluice_config_generation 1", "sluice_config_valid 1")
	e.WaitPhase(e.Submit(fmt.Sprintf(spec, "Other")), v1alpha1.WorkflowSucceeded)
	e.WaitEvent(e.Namespace, "MetricsError", "help text")

	e.SetConfig("paralelism: 1")
	metricsShow(t, e, "sluice_config_rejected_total 1", "sluice_config_generation 1", "sluice_config_valid 0")
	e.SetConfig("metricsConfig: {modifiers: {steps: {disabledAttributes: [status]}}}")
	metricsShow(t, e, "argo_workflows_steps 2", "sluice_config_generation 2", "sluice_config_valid 1")
}
