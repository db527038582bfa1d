package artifactgc

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
)

func planOf(t *testing.T, text string, edit func(*v1alpha1.Workflow)) (*v1alpha1.Workflow, plan) {
	wf := new(v1alpha1.Workflow)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), wf))
	edit(wf)
	gc, err := settingsOf(wf)
	require.NoError(t, err)
	p, err := planFor(wf, gc)
	require.NoError(t, err)
	return wf, p
}

const twoAccounts = `
metadata: {name: w, finalizers: [other, workflows.argoproj.io/artifact-gc]}
spec:
  artifactGC: {strategy: OnWorkflowCompletion, serviceAccountName: "of-{{workflow.name}}"}
  templates: [{name: own, archiveLocation: {gcs: {bucket: "own-{{workflow.name}}", key: k}}}]
status:
  nodes:
    a: {type: Pod, outputs: {artifacts: [{name: a, gcs: {key: a}}, {name: absent}, {name: b, gcs: {key: b}}, {name: done, gcs: {key: d}, deleted: true}]}}
    b: {type: Pod, templateName: own, templateScope: local/w, outputs: {artifacts: [{name: c, gcs: {key: c}, artifactGC: {serviceAccountName: other}}]}}
    cached: {type: Pod, memoizationStatus: {hit: true}, outputs: {artifacts: [{name: e, gcs: {key: e}}]}}
    retry: {type: Retry, outputs: {artifacts: [{name: a, gcs: {key: a}}]}}`

func TestEachAccountGetsAPodForWhatTheWorkflowsOwnPodsSaved(t *testing.T) {
	_, p := planOf(t, twoAccounts, func(*v1alpha1.Workflow) {})
	got := map[string][]string{}
	for _, b := range p.batches {
		for _, a := range b.Task.Artifacts {
			got[b.GC.ServiceAccountName] = append(got[b.GC.ServiceAccountName], a.Describe())
		}
	}
	assert.Equal(t, map[string][]string{"of-w": {`gcs key "a"`, `gcs key "b"`}, "other": {"gs://own-w/c"}}, got)
	assert.NotEqual(t, p.batches[0].Name, p.batches[1].Name)
}

func TestManyArtifactsAreSplitAmongPods(t *testing.T) {
	_, p := planOf(t, twoAccounts, func(wf *v1alpha1.Workflow) {
		for i := range batchSize / 2 {
			wf.Status.Nodes[fmt.Sprint("a", i)] = wf.Status.Nodes["a"]
		}
	})
	require.Len(t, p.batches, 3)
	assert.Equal(t, []int{batchSize, 2, 1}, []int{len(p.batches[0].places), len(p.batches[1].places), len(p.batches[2].places)})
}

func TestOnlyWhatFailedIsLeftForAnotherPod(t *testing.T) {
	wf, p := planOf(t, twoAccounts, func(*v1alpha1.Workflow) {})
	pod := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{ExitCode: 64, Message: `{"failed":[1],"error":"denied"}`},
	}}}}}
	outcomes := []outcome{*outcomeOf(p.batches[0], pod), {deleted: p.batches[1].places}}

	next, failure := record(wf, outcomes, false, false)
	assert.Contains(t, failure, "could not delete 1 of 2: denied")
	assert.Contains(t, next.Finalizers, artifact.GCFinalizer)
	_, left := planOf(t, "{}", func(empty *v1alpha1.Workflow) { *empty = *next })
	require.Len(t, left.batches, 1)
	assert.Equal(t, []place{{"a", 2}}, left.batches[0].places)

	forced, _ := record(wf, outcomes, false, true)
	assert.Equal(t, []string{"other"}, forced.Finalizers)
	pod.DeletionTimestamp = new(metav1.Now())
	assert.Nil(t, outcomeOf(p.batches[0], pod), "a pod that is drained has not failed")
}
