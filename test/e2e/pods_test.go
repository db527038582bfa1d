package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/e2e/harness"
)

const podsOneStep = `
entrypoint: main
templates: [{name: main, container: {image: tool, command: [work]}}]
`

func podsEnv(t *testing.T) *harness.Env {
	t.Parallel()
	return harness.New(t, harness.Options{Script: harness.Hold})
}

func TestPodFieldsReachThePodAndParametersStayText(t *testing.T) {
	e := podsEnv(t)
	const hostile = "x\"}]}], \"hostPID\": true, \"x\": [{\"y\": [{\"z\": \"\nhostPID: true"
	name := e.Submit(`
entrypoint: main
arguments: {parameters: [{name: pool, value: gpu}, {name: memory, value: 64Mi}, {name: text, value: ` + outputsQuoted(t, hostile) + `}]}
podMetadata: {labels: {pool: "{{workflow.parameters.pool}}"}}
nodeSelector: {pool: general}
tolerations: [{key: spot, operator: Exists}]
securityContext: {runAsUser: 1000}
activeDeadlineSeconds: 5000
volumes: [{name: unused, emptyDir: {}}, {name: scratch, emptyDir: {}}]
podSpecPatch: '{"containers": [{"name": "main", "env": [{"name": "TEXT", "value": "{{workflow.parameters.text}}"}]}]}'
templates:
  - name: main
    nodeSelector: {pool: "{{workflow.parameters.pool}}"}
    steps: [[{name: step, template: step}]]
  - name: step
    activeDeadlineSeconds: 600
    metadata: {annotations: {pod: "{{pod.name}}"}}
    podSpecPatch: |
      containers:
        - name: main
          resources: {limits: {memory: "{{workflow.parameters.memory}}"}}
        - name: wait
          resources: {limits: {memory: 32Mi}}
    container: {image: tool, args: ["{{workflow.parameters.text}}"], volumeMounts: [{name: scratch, mountPath: /scratch}]}`)
	pod := e.WaitPodOf(name)
	require.Len(t, pod.Spec.Containers, 1)
	main := pod.Spec.Containers[0]
	assert.Empty(t, pod.Spec.InitContainers)
	assert.Equal(t, []string{"gpu", "gpu", "spot", pod.Name, "64Mi"},
		[]string{pod.Labels["pool"], pod.Spec.NodeSelector["pool"], pod.Spec.Tolerations[0].Key, pod.Annotations["pod"], main.Resources.Limits.Memory().String()})
	assert.Equal(t, []int64{1000, 600}, []int64{*pod.Spec.SecurityContext.RunAsUser, *pod.Spec.ActiveDeadlineSeconds})
	assert.False(t, slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == "unused" }))
	assert.Equal(t, []string{hostile}, main.Args)
	assert.Contains(t, main.Env, corev1.EnvVar{Name: "TEXT", Value: hostile})
	assert.False(t, pod.Spec.HostPID)
}

func TestPodsThatEndBadlyGetATrueMessage(t *testing.T) {
	e := podsEnv(t)
	end := func(outcome simnode.Outcome) func(string) { return func(pod string) { e.EndPodWith(pod, outcome) } }
	remove := func(options metav1.DeleteOptions) func(string) {
		return func(pod string) { require.NoError(t, e.Pods().Delete(t.Context(), pod, options)) }
	}
	for _, c := range []struct {
		name    string
		strike  func(pod string)
		phase   v1alpha1.WorkflowPhase
		message string
	}{
		{"oom", end(simnode.Outcome{ExitCode: 137, Reason: "OOMKilled"}), v1alpha1.WorkflowFailed, "main: OOMKilled (exit code 137)"},
		{"evicted", end(simnode.Outcome{ExitCode: 137, PodReason: "Evicted", PodMessage: "The node was low on memory."}), v1alpha1.WorkflowFailed, "low on memory"},
		{"deleted", remove(metav1.DeleteOptions{}), v1alpha1.WorkflowError, "pod deleted"},
		{"forced", remove(*metav1.NewDeleteOptions(0)), v1alpha1.WorkflowError, "pod deleted"},
		{"drained", func(pod string) {
			require.NoError(t, e.Pods().EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod}}))
		}, v1alpha1.WorkflowError, "Eviction API"},
	} {
		e.SubmitAs(c.name, podsOneStep)
		c.strike(e.WaitPodOf(c.name).Name)
		assert.Contains(t, e.WaitPhase(c.name, c.phase).Status.Message, c.message)
	}
	e.WaitPods("the deleted pods to go", func(pods []*corev1.Pod) bool { return len(pods) == 2 })
}

func TestAQuotaRefusalWaits(t *testing.T) {
	e := podsEnv(t)
	quotas, none := e.Kube.CoreV1().ResourceQuotas(e.Namespace), corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	quota, err := quotas.Create(t.Context(), &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "closed"}, Spec: corev1.ResourceQuotaSpec{Hard: none},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	// The local cluster has no quota controller. Where there is one, it may have written this already.
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	if _, err := quotas.UpdateStatus(t.Context(), quota, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
		require.NoError(t, err)
	}
	// Admission reads quotas from a cache, which cannot be watched.
	probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "tool"}}}}
	require.Eventually(t, func() bool {
		_, err := e.Pods().Create(t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return apierrors.IsForbidden(err)
	}, clustertest.Deadline, 10*time.Millisecond)

	name := e.Submit(podsOneStep)
	assert.Equal(t, v1alpha1.NodePending, e.WaitMessage(name, "exceeded quota").Status.Nodes[name].Phase)
	require.NoError(t, quotas.Delete(t.Context(), "closed", metav1.DeleteOptions{}))
	e.EndPod(e.WaitPodOf(name).Name, 0)
	assert.Empty(t, e.WaitPhase(name, v1alpha1.WorkflowSucceeded).Status.Nodes[name].Message)
}

func TestAPodThatTheAPIServerRejectsFailsItsStep(t *testing.T) {
	e := podsEnv(t)
	name := e.Submit(podsOneStep + `tolerations: [{key: gpu, operator: Sometimes}]`)
	assert.Contains(t, e.WaitPhase(name, v1alpha1.WorkflowError).Status.Message, "spec.tolerations[0].operator")
}

func TestClaimsAndTheBudgetLastAsLongAsTheyShould(t *testing.T) {
	for _, c := range []struct {
		strategy string
		exitCode int32
		kept     int
	}{{"OnWorkflowSuccess", 0, 0}, {"OnWorkflowSuccess", 1, 1}, {"OnWorkflowCompletion", 1, 0}} {
		t.Run(fmt.Sprint(c.strategy, c.exitCode), func(t *testing.T) {
			e := podsEnv(t)
			claims, budgets := e.Kube.CoreV1().PersistentVolumeClaims(e.Namespace), e.Kube.PolicyV1().PodDisruptionBudgets(e.Namespace)
			e.SubmitAs("job", `
entrypoint: main
podDisruptionBudget: {minAvailable: 9999}
volumeClaimGC: {strategy: `+c.strategy+`}
volumeClaimTemplates:
  - metadata: {name: work, labels: {of: "{{workflow.name}}"}}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
templates: [{name: main, container: {image: tool, volumeMounts: [{name: work, mountPath: /work}]}}]`)
			pod := e.WaitPodOf("job")
			claim, err := claims.Get(t.Context(), pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
			require.NoError(t, err)
			assert.Equal(t, []string{"job-work", "job"}, []string{claim.Name, claim.Labels["of"]})
			budget, err := budgets.Get(t.Context(), "job", metav1.GetOptions{})
			require.NoError(t, err)
			assert.Subset(t, pod.Labels, budget.Spec.Selector.MatchLabels)

			e.EndPod(pod.Name, c.exitCode)
			clustertest.Wait(t, "the budget to go", budgets, metav1.ListOptions{}, func(all []*policyv1.PodDisruptionBudget) bool { return len(all) == 0 })
			podsWaitSettled(e, "job")
			clustertest.Wait(t, "the claims", claims, metav1.ListOptions{}, func(all []*corev1.PersistentVolumeClaim) bool {
				return len(all) == c.kept && (c.kept == 0 || all[0].DeletionTimestamp == nil)
			})
		})
	}
}

func TestAnotherOwnersClaimIsNotUsed(t *testing.T) {
	e := podsEnv(t)
	const spec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}"
	e.Apply("apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: job-work}\n" + spec)
	e.SubmitAs("job", podsOneStep+"volumeClaimGC: {strategy: OnWorkflowCompletion}\nvolumeClaimTemplates: [{metadata: {name: work}, "+spec+"}]")
	assert.Contains(t, e.WaitPhase("job", v1alpha1.WorkflowError).Status.Message, "job-work")
	// A workflow that comes later shows that the clean-up has had its turn.
	e.SubmitAs("later", podsOneStep)
	e.EndPod(e.WaitPodOf("later").Name, 0)
	podsWaitSettled(e, "later")
	claim, err := e.Kube.CoreV1().PersistentVolumeClaims(e.Namespace).Get(t.Context(), "job-work", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Nil(t, claim.DeletionTimestamp)
}

// podsWaitSettled waits until a workflow has ended and the controller has let go of every pod.
func podsWaitSettled(e *harness.Env, name string) {
	e.WaitWorkflow(name, "its end", func(w *v1alpha1.Workflow) bool { return w.Status.Phase.Completed() })
	e.WaitPods("every pod to be let go", allLetGo)
}

func allLetGo(pods []*corev1.Pod) bool {
	return !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return len(pod.Finalizers) > 0 || pod.Labels[v1alpha1.LabelCompleted] != "true"
	})
}

func TestPodGCStrategies(t *testing.T) {
	for name, c := range map[string]struct {
		podGC        string
		lastExitCode int32
		during, left []string
	}{
		"none":                {podGC: "", during: []string{"bad", "good"}, left: []string{"bad", "good", "last"}},
		"pod completion":      {podGC: "strategy: OnPodCompletion"},
		"pod success":         {podGC: "strategy: OnPodSuccess", during: []string{"bad"}, left: []string{"bad"}},
		"workflow completion": {podGC: "strategy: OnWorkflowCompletion", lastExitCode: 1, during: []string{"bad", "good"}},
		"workflow success":    {podGC: "strategy: OnWorkflowSuccess", during: []string{"bad", "good"}},
		"workflow failure":    {podGC: "strategy: OnWorkflowSuccess", lastExitCode: 1, during: []string{"bad", "good"}, left: []string{"bad", "good", "last"}},
		"selector":            {podGC: "strategy: OnPodCompletion, labelSelector: {matchLabels: {step: bad}}", during: []string{"good"}, left: []string{"good", "last"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.Shared(t)
			e.SubmitAs("job", `
entrypoint: main
podGC: {deleteDelayDuration: 0s, `+c.podGC+`}
templates:
  - name: main
    steps: [[{name: bad, template: bad, continueOn: {failed: true}}, {name: good, template: good}], [{name: last, template: last}]]
  - {name: bad, container: {image: tool}, metadata: {labels: {step: bad}, annotations: {sim.sluice.dev/exit-code: "1"}}}
  - {name: good, container: {image: tool}, metadata: {labels: {step: good}}}
  - {name: last, container: {image: tool}, metadata: {labels: {step: last}, annotations: {sim.sluice.dev/hold: "true"}}}`)
			waitFor := func(want []string) {
				e.WaitPods(fmt.Sprint("the pods ", want), func(pods []*corev1.Pod) bool {
					var steps []string
					for _, pod := range pods {
						steps = append(steps, pod.Labels["step"])
					}
					return slices.Equal(want, steps)
				})
			}
			last := e.WaitPodOf("job")
			waitFor(append(c.during, "last"))
			e.EndPod(last.Name, c.lastExitCode)
			podsWaitSettled(e, "job")
			waitFor(c.left)
		})
	}
}
