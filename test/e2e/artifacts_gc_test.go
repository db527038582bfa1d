package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/test/e2e/harness"
)

func collected(workflow *v1alpha1.Workflow) bool {
	return workflow.Status.Phase.Completed() && len(workflow.Finalizers) == 0
}

func collectionError(workflow *v1alpha1.Workflow) string {
	for _, condition := range workflow.Status.Conditions {
		if condition.Type == v1alpha1.ConditionArtifactGCError {
			return condition.Message
		}
	}
	return ""
}

func (e artifactsEnv) deleteAndWait(name string) {
	e.t.Helper()
	e.DeleteWorkflow(name)
	e.WaitWorkflows(name+" to go", func(all []*v1alpha1.Workflow) bool {
		return !slices.ContainsFunc(all, func(w *v1alpha1.Workflow) bool { return w.Name == name })
	})
}

func TestArtifactGCFollowsEachStrategyAndSparesWhatOthersWrote(t *testing.T) {
	e := newArtifactsEnv(t, harness.Options{})
	e.put("input", "theirs")
	e.put("folder/theirs", "theirs")
	e.SubmitAs("gc", `
entrypoint: main
artifactGC: {strategy: OnWorkflowDeletion}
templates:
  - name: main
    inputs: {artifacts: [{name: in, path: /tmp/in, s3: {key: input}}]}
    container: {image: busybox, command: [sh, -c, "mkdir /tmp/out && cp /tmp/in /tmp/out/ours"]}
    archiveLocation: {archiveLogs: true}
    outputs:
      artifacts:
        - {name: early, path: /tmp/out, s3: {key: early}, artifactGC: {strategy: OnWorkflowCompletion}}
        - {name: folder, path: /tmp/out, s3: {key: folder}, archive: {none: {}}}
        - {name: kept, path: /tmp/out, s3: {key: kept}, artifactGC: {strategy: Never}}`)
	workflow := e.WaitWorkflow("gc", "the first collection", func(w *v1alpha1.Workflow) bool { return w.Status.ArtifactGCStatus != nil })
	assert.Equal(t, []string{"folder/ours", "folder/theirs", "gc/gc/main.log", "input", "kept"}, e.store.Keys())
	for _, output := range e.outputs(workflow, "gc") {
		assert.Equal(t, output.Name == "early", output.Deleted, output.Name)
	}

	e.deleteAndWait("gc")
	assert.Equal(t, []string{"folder/theirs", "input", "kept"}, e.store.Keys())
}

func TestArtifactGCWaitsForWhatARunningStepSavesAsItsWorkflowIsDeleted(t *testing.T) {
	e := newArtifactsEnv(t, harness.Options{})
	e.SubmitAs("running", `
entrypoint: main
artifactGC: {strategy: OnWorkflowDeletion}
templates:
  - name: main
    container:
      image: busybox
      command: [sh, -c, "touch /tmp/file; exec sleep 600"]
      readinessProbe: {exec: {command: [test, -e, /tmp/file]}, periodSeconds: 1}
    outputs: {artifacts: [{name: gone, path: /tmp/file}, {name: kept, path: /tmp/file, artifactGC: {strategy: Never}}]}`)
	e.WaitPod("running", "ready", func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
	})
	e.deleteAndWait("running")
	assert.Equal(t, []string{"running/running/kept.tgz"}, e.store.Keys())
}

func TestArtifactGCThatFailsKeepsTheWorkflowUnlessForced(t *testing.T) {
	e := newArtifactsEnv(t, harness.Options{})
	setSecret := func(secretKey string) {
		e.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: own}, stringData: {id: %s, key: %s}}`, e.store.Secret()["accessKey"], secretKey))
	}
	setSecret(e.store.Secret()["secretKey"])
	e.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: collector}}`)
	for _, name := range []string{"held", "forced"} {
		e.WaitPhase(e.SubmitAs(name, fmt.Sprintf(`
entrypoint: save
artifactGC:
  strategy: OnWorkflowDeletion
  forceFinalizerRemoval: %t
  serviceAccountName: collector
  podMetadata: {labels: {of: "{{workflow.name}}"}}
  podSpecPatch: "activeDeadlineSeconds: 77"
templateDefaults:
  archiveLocation:
    s3: {endpoint: %q, insecure: true, region: us-east-1, bucket: artifacts, key: "{{workflow.name}}",
      accessKeySecret: {name: own, key: id}, secretKeySecret: {name: own, key: key}}
templates: [%s]`, name == "forced", e.store.Address, savesAFile)), v1alpha1.WorkflowSucceeded)
	}
	setSecret("rotated")
	e.deleteAndWait("forced")
	e.DeleteWorkflow("held")
	held := e.WaitWorkflow("held", "a condition", func(w *v1alpha1.Workflow) bool { return collectionError(w) != "" })
	assert.Regexp(t, `artifact "file": delete s3://artifacts/held/file at .*403`, collectionError(held))
	e.WaitEvent(e.Namespace, "ArtifactGCFailed", "s3://artifacts/held/file")
	pods, err := e.Pods().List(t.Context(), metav1.ListOptions{LabelSelector: "of=held"})
	require.NoError(t, err)
	require.Len(t, pods.Items, 1)
	assert.Equal(t, "collector", pods.Items[0].Spec.ServiceAccountName)
	assert.Equal(t, new(int64(77)), pods.Items[0].Spec.ActiveDeadlineSeconds)

	setSecret(e.store.Secret()["secretKey"])
	require.NoError(t, e.Pods().Delete(t.Context(), pods.Items[0].Name, metav1.DeleteOptions{}))
	e.WaitWorkflows("all to go", func(all []*v1alpha1.Workflow) bool { return len(all) == 0 })
	assert.Equal(t, []string{"forced/file"}, e.store.Keys())
}

// finishedByArgo has begun a collection, whose pod and task it has left behind.
const finishedByArgo = `
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: argo
  labels: {workflows.argoproj.io/phase: Succeeded, workflows.argoproj.io/completed: "true"}
  finalizers: [workflows.argoproj.io/artifact-gc]
spec: {entrypoint: main, artifactGC: {strategy: OnWorkflowDeletion}, templates: [{name: main, container: {image: tool}}]}
status:
  phase: Succeeded
  finishedAt: NOW
  artifactRepositoryRef: {default: true, artifactRepository: REPOSITORY}
  artifactGCStatus: {strategiesProcessed: {OnWorkflowCompletion: true}, podsRecouped: {argo-artgc-wfcomp-1: false}}
  nodes:
    argo:
      {id: argo, name: argo, displayName: argo, type: Pod, phase: Succeeded, templateName: main, templateScope: local/argo, outputs: {artifacts: [
        {name: early, s3: {key: argo/early.tgz}, artifactGC: {strategy: OnWorkflowCompletion}},
        {name: late, s3: {key: argo/late}, archive: {none: {}}}]}}`

func TestArtifactGCFinishesWhatArgoBegan(t *testing.T) {
	e := newArtifactsEnv(t, harness.Options{Mode: harness.Namespaced, Stopped: true})
	for _, key := range []string{"argo/early.tgz", "argo/late/a", "argo/later"} {
		e.put(key, "text")
	}
	now, _ := metav1.Now().MarshalJSON()
	e.Apply(strings.NewReplacer("NOW", string(now), "REPOSITORY", e.repository("")).Replace(finishedByArgo))
	e.Controller.Start()
	e.WaitWorkflow("argo", "the first collection", func(w *v1alpha1.Workflow) bool { return e.outputs(w, "argo")[0].Deleted })
	assert.Equal(t, []string{"argo/late/a", "argo/later"}, e.store.Keys())
	e.deleteAndWait("argo")
	assert.Equal(t, []string{"argo/later"}, e.store.Keys())
}

func TestArtifactGCThatIsTurnedOffExplainsTheFinalizer(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Namespaced, Env: []string{"ARGO_ARTIFACT_GC_ENABLED=false"}})
	for _, name := range []string{"deleted", "kept"} {
		e.Apply(`{apiVersion: argoproj.io/v1alpha1, kind: Workflow,
			metadata: {name: ` + name + `, finalizers: [` + artifact.GCFinalizer + `]}, spec: ` + oneStepSpec + `}`)
		e.WaitPhase(name, v1alpha1.WorkflowSucceeded)
	}
	e.DeleteWorkflow("deleted")
	event := e.WaitEvent(e.Namespace, "ArtifactGCFailed", artifact.GCFinalizer)
	assert.Equal(t, []string{corev1.EventTypeWarning, "deleted"}, []string{event.Type, event.InvolvedObject.Name})

	removeFinalizers(t, e)
	left := e.WaitWorkflows("one to go", func(all []*v1alpha1.Workflow) bool { return len(all) == 1 })
	assert.Equal(t, "kept", left[0].Name)
	assert.NotEmpty(t, left[0].Finalizers)
	e.PatchWorkflow("kept", `{"metadata": {"finalizers": null}}`)
}
