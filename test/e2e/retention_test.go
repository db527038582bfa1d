package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/e2e/harness"
)

func retentionSpec(exitCode int, ttl string) string {
	return fmt.Sprintf(`
entrypoint: main
ttlStrategy: {%s}
templates:
- name: main
  metadata: {annotations: {sim.sluice.dev/exit-code: "%d"}}
  container: {image: alpine, command: ["true"]}
`, ttl, exitCode)
}

func retentionLeaves(e *harness.Env, names ...string) {
	e.WaitWorkflows(fmt.Sprint("only ", names), func(all []*v1alpha1.Workflow) bool {
		return slices.EqualFunc(all, names, func(w *v1alpha1.Workflow, name string) bool { return w.Name == name })
	})
}

func TestTTLDeletesByOutcome(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	const ttl = "secondsAfterSuccess: 2, secondsAfterCompletion: 0, secondsAfterFailure: 3600"
	e.WaitPhase(e.SubmitAs("failed", retentionSpec(1, ttl)), v1alpha1.WorkflowFailed)
	submitted := time.Now()
	e.SubmitAs("succeeded", retentionSpec(0, ttl))
	retentionLeaves(e, "failed")
	assert.Greater(t, time.Since(submitted), time.Second, "finishedAt is cut to whole seconds, which gives up less than one")

	e.PatchWorkflow("failed", "spec: {ttlStrategy: {secondsAfterFailure: 0}}")
	retentionLeaves(e)
}

func TestRetentionFollowsTheConfigAndSparesWhatAwaitsAnArchive(t *testing.T) {
	t.Parallel()
	const keepOne = "retentionPolicy: {completed: 1, failed: 1}\n"
	e := harness.New(t, harness.Options{Mode: harness.Managed, Config: keepOne + "persistence: {archive: true}"})
	e.WaitPhase(e.SubmitAs("a", retentionSpec(0, "secondsAfterCompletion: 0")), v1alpha1.WorkflowSucceeded)
	e.WaitPhase(e.SubmitAs("b", retentionSpec(1, "")), v1alpha1.WorkflowFailed)
	e.WaitPhase(e.SubmitAs("c", retentionSpec(0, "")), v1alpha1.WorkflowSucceeded)
	e.WaitPhase(e.SubmitAs("d", retentionSpec(0, "")), v1alpha1.WorkflowSucceeded)
	retentionLeaves(e, "a", "b", "c", "d")

	e.SetConfig(keepOne)
	retentionLeaves(e, "b", "d")

	e.Controller.Stop()
	e.SetConfig("retentionPolicy: {completed: 1}")
	e.Controller.Start()
	e.WaitEvent(e.ControllerNamespace, "ConfigWarning", "retentionPolicy.failed")
	retentionLeaves(e, "d")
}
