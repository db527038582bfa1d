package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

// cronManifest takes further fields of the spec and of the workflow's spec, each ending in a comma.
func cronManifest(name, spec, workflowSpec string) string {
	return fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: %s}
spec: {%s workflowSpec: {%s entrypoint: main, templates: [{name: main, container: {image: alpine, command: ["true"]}}]}}
`, name, spec, workflowSpec)
}

// cronThatMissedNewYear has one tick to make up, and no other until the year ends.
func cronThatMissedNewYear(name, spec, status string) (manifest, child string) {
	newYear := time.Date(time.Now().UTC().Year(), 1, 1, 0, 0, 0, 0, time.UTC)
	manifest = cronManifest(name, `schedules: ["@yearly"], timezone: UTC, startingDeadlineSeconds: 40000000, `+spec, "")
	manifest = strings.Replace(manifest, "{name: "+name+"}",
		fmt.Sprintf(`{name: %s, annotations: {%s: "CRON_TZ=UTC @yearly"}}`, name, v1alpha1.AnnotationLastUsedSchedule), 1)
	if status == "" {
		status = `lastScheduledTime: "2020-01-01T00:00:00Z"`
	}
	return manifest + "status: {" + status + "}", fmt.Sprintf("%s-%d", name, newYear.Unix())
}

func cronWait(t *testing.T, e *harness.Env, name, what string, done func(v1alpha1.CronWorkflowStatus) bool) *v1alpha1.CronWorkflow {
	t.Helper()
	return clustertest.WaitFor(t, what, e.Argo.CronWorkflows(e.Namespace), name, func(c *v1alpha1.CronWorkflow) bool { return done(c.Status) })
}

func cronHasCondition(text string) func(v1alpha1.CronWorkflowStatus) bool {
	return func(s v1alpha1.CronWorkflowStatus) bool {
		return slices.ContainsFunc(s.Conditions, func(c v1alpha1.Condition) bool { return strings.Contains(string(c.Type)+": "+c.Message, text) })
	}
}

func cronStopped(s v1alpha1.CronWorkflowStatus) bool { return s.Phase == v1alpha1.CronStopped }

func TestCronRunsUntilItsStopStrategyAndTrimsItsHistory(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	e.Apply(cronManifest("c", `schedules: ["@every 1s"], concurrencyPolicy: Forbid, successfulJobsHistoryLimit: 1,
  stopStrategy: {expression: "cronworkflow.succeeded >= 2"}, workflowMetadata: {labels: {team: data}},`, ""))
	stopped := cronWait(t, e, "c", "the stop", cronStopped)
	assert.EqualValues(t, 2, stopped.Status.Succeeded)
	assert.Empty(t, stopped.Status.Active)
	assert.Equal(t, "true", stopped.Labels["cronworkflows.argoproj.io/completed"])

	kept := e.WaitWorkflows("one run in the history", func(all []*v1alpha1.Workflow) bool { return len(all) == 1 })[0]
	tick := stopped.Status.LastScheduledTime
	assert.Equal(t, fmt.Sprint("c-", tick.Unix()), kept.Name)
	assert.Equal(t, tick.UTC().Format(time.RFC3339), kept.Annotations[v1alpha1.AnnotationScheduledTime])
	assert.Subset(t, kept.Labels, map[string]string{"team": "data", v1alpha1.LabelCronWorkflow: "c"})
	assert.True(t, metav1.IsControlledBy(kept, stopped))
}

func TestCronCountsRunsThatTheirTTLDeletesAtOnce(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	manifest, _ := cronThatMissedNewYear("c", "", "")
	e.Apply(strings.Replace(manifest, "workflowSpec: {", "workflowSpec: {ttlStrategy: {secondsAfterCompletion: 0},", 1))
	cronWait(t, e, "c", "the count", func(s v1alpha1.CronWorkflowStatus) bool { return s.Succeeded == 1 && len(s.Active) == 0 })
	e.WaitWorkflows("the deletion", func(all []*v1alpha1.Workflow) bool { return len(all) == 0 })
}

func TestCronReplacesTheActiveRun(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Script: harness.Hold})
	e.Apply(cronManifest("c", `schedules: ["@every 1s"], concurrencyPolicy: Replace, failedJobsHistoryLimit: 99,
  stopStrategy: {expression: "cronworkflow.failed >= 1"},`, ""))
	cronWait(t, e, "c", "the stop", cronStopped)
	runs := e.WaitWorkflows("two runs", func(all []*v1alpha1.Workflow) bool { return len(all) >= 2 })
	assert.Contains(t, e.WaitPhase(runs[0].Name, v1alpha1.WorkflowFailed).Status.Message, "Terminate")
	assert.Empty(t, runs[len(runs)-1].Spec.Shutdown)
}

func TestCronNeverFiresATickTwice(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Managed, Script: harness.Hold})
	manifest, child := cronThatMissedNewYear("c", "", "")
	e.Apply(manifest)
	cronWait(t, e, "c", "the run", func(s v1alpha1.CronWorkflowStatus) bool { return len(s.Active) == 1 && s.Active[0].UID != "" })
	e.Controller.Stop()
	e.DeleteWorkflow(child)
	// This one is as a crash leaves it, between the claim of a tick and the note of its workflow.
	_, claimed := cronThatMissedNewYear("crashed", "", "")
	manifest, _ = cronThatMissedNewYear("crashed", "", fmt.Sprintf(`lastScheduledTime: "%d-01-01T00:00:00Z", active: [{name: %s}]`,
		time.Now().UTC().Year(), claimed))
	e.Apply(manifest)
	e.Controller.Start()

	// The write that takes a run off the list is also the one that would claim the tick again.
	cronWait(t, e, "c", "no active run", func(s v1alpha1.CronWorkflowStatus) bool { return len(s.Active) == 0 })
	assert.Empty(t, cronWait(t, e, "crashed", "the report", cronHasCondition("it is not started again")).Status.Active)
	runs, err := e.Workflows().List(e.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Empty(t, runs.Items)
}

func TestCronReportsARefusedRun(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	manifest, _ := cronThatMissedNewYear("c", `workflowMetadata: {finalizers: ["not a name"]},`, "")
	e.Apply(manifest)
	status := cronWait(t, e, "c", "the report", cronHasCondition("SubmissionError: cannot submit")).Status
	assert.EqualValues(t, 1, status.Failed)
	assert.Empty(t, status.Active)
}

func TestCronWithWrongTypesFailsAloneUntilMended(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	manifest, child := cronThatMissedNewYear("bad", "suspend: [1],", `lastScheduledTime: "2020-01-01T00:00:00Z", failed: many`)
	e.Apply(manifest)
	manifest, other := cronThatMissedNewYear("good", "", "")
	e.Apply(manifest)
	e.WaitPhase(other, v1alpha1.WorkflowSucceeded)
	e.WaitEvent(e.Namespace, "Malformed", "spec.suspend")

	untyped := e.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.ResourceCronWorkflows)).Namespace(e.Namespace)
	clustertest.WaitFor(t, "the condition", untyped, "bad", func(c *unstructured.Unstructured) bool {
		return strings.Contains(fmt.Sprint(c.Object["status"]), "SpecError")
	})
	_, err := untyped.Patch(e.Context(), "bad", types.MergePatchType, []byte(`{"spec": {"suspend": false}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	e.WaitPhase(child, v1alpha1.WorkflowSucceeded)
	cronWait(t, e, "bad", "no condition", func(s v1alpha1.CronWorkflowStatus) bool { return len(s.Conditions) == 0 })
}

func TestBrokenCronLooksBrokenInKubectlGet(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	e.Apply(cronManifest("broken", `schedules: ["@every -5s"],`, ""))
	e.Apply(cronManifest("fine", `schedule: "@yearly",`, ""))
	cronWait(t, e, "broken", "the refusal", cronHasCondition("SpecError"))

	body, err := e.Argo.RESTClient().Get().Namespace(e.Namespace).Resource(v1alpha1.ResourceCronWorkflows).
		SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1").DoRaw(e.Context())
	require.NoError(t, err)
	var table metav1.Table
	require.NoError(t, json.Unmarshal(body, &table))
	columns := map[string][]any{}
	for _, row := range table.Rows {
		for i, column := range table.ColumnDefinitions {
			columns[column.Name] = append(columns[column.Name], row.Cells[i])
		}
	}
	assert.Equal(t, []any{`["@every -5s"]`, "@yearly"}, columns["Schedule"])
	assert.Equal(t, []any{"SpecError", nil}, columns["Error"])
	assert.Contains(t, columns["Message"][0], "spec.schedules[0]")
	assert.Empty(t, e.WaitWorkflows("the runs", func([]*v1alpha1.Workflow) bool { return true }))
}
