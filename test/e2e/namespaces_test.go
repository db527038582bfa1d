package e2e

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

// withhold takes a resource out of one of the controller's roles, and returns a function that puts it back.
func withhold(t *testing.T, e *harness.Env, namespace, roleName, group, resource string) (restore func()) {
	t.Helper()
	roles := e.Kube.RbacV1().Roles(namespace)
	whole, err := roles.Get(e.Context(), roleName, metav1.GetOptions{})
	require.NoError(t, err)
	whole.ResourceVersion = ""
	reduced := whole.DeepCopy()
	for i, rule := range reduced.Rules {
		if slices.Contains(rule.Resources, resource) {
			reduced.Rules[i].Resources = []string{"withheld"}
		}
	}
	_, err = roles.Update(e.Context(), reduced, metav1.UpdateOptions{})
	require.NoError(t, err)

	// The authorizer's cache cannot be watched.
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + e.ControllerNamespace + ":argo",
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "get", Group: group, Resource: resource},
	}}
	require.NoError(t, wait.PollUntilContextTimeout(e.Context(), 10*time.Millisecond, clustertest.Deadline, true, func(ctx context.Context) (bool, error) {
		answer, err := authorizationclient.NewForConfigOrDie(e.Config()).SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return err == nil && !answer.Status.Allowed, err
	}))
	return func() {
		_, err := roles.Update(e.Context(), whole, metav1.UpdateOptions{})
		require.NoError(t, err)
	}
}

func TestOneBrokenNamespaceStopsNoOther(t *testing.T) {
	t.Parallel()
	a := harness.New(t, harness.Options{Mode: harness.Managed, Stopped: true, Script: harness.Hold})
	b, broken, unmanaged := a.NewNamespace(), a.NewNamespace(), a.NewNamespace()
	restore := withhold(t, a, broken.Namespace, "sluice-workflows", "", "pods")
	a.Controller.Args = append(a.Controller.Args, "--managed-namespace="+a.Namespace+","+broken.Namespace+",no-such-namespace,"+b.Namespace)
	stranded, foreign := broken.Submit(probeSpec), unmanaged.Submit(probeSpec)
	b.SetConfigMap("defaults", v1alpha1.ConfigMapTypeWorkflowDefaults, map[string]string{"workflowDefaults": revisionDefaults("b")})
	a.Controller.Start()

	assert.NotContains(t, probePod(a).Labels, "rev", "one team's defaults are not another's")
	assert.Equal(t, "b", probePod(b).Labels["rev"])
	cause := "missing permission to list pods in namespace " + broken.Namespace
	a.Controller.WaitLog(`"level":"error"`, cause)
	assert.Contains(t, a.Controller.Metrics(), `sluice_watches_broken{watch="pods"} 2`+"\n")
	assert.Empty(t, podsOfWorkflow(t, broken, stranded))

	restore()
	broken.WaitPodOf(stranded)
	assert.Empty(t, podsOfWorkflow(t, unmanaged, foreign))
}

func TestUnreadableConfigIsNotAbsent(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{
		Mode: harness.Managed, Config: "workflowDefaults: " + revisionDefaults("one"), Stopped: true, Script: harness.Hold,
	})
	restore := withhold(t, e, e.ControllerNamespace, "sluice-controller", "", "configmaps")
	name := e.Submit(probeSpec)
	e.Controller.Launch()
	e.Controller.WaitLog("missing permission to list configmaps in namespace " + e.ControllerNamespace)
	status, _ := e.Controller.Probe("/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, status)

	restore()
	assert.Equal(t, "one", e.WaitPodOf(name).Labels["rev"])
}

func TestUnreadableConfigMapsAreNotAbsent(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Managed, Stopped: true, Script: harness.Hold})
	restore := withhold(t, e, e.Namespace, "sluice-workflows", "", "configmaps")
	setParameter(e, "red")
	e.SetConfigMap("defaults", v1alpha1.ConfigMapTypeWorkflowDefaults, map[string]string{"workflowDefaults": revisionDefaults("team")})
	e.Controller.Launch()
	name := e.Submit(parameterSpec(asArgument, "default: grey"))
	assert.Equal(t, name, e.WaitEvent(e.Namespace, "WorkflowHeldUp", "configmaps").InvolvedObject.Name)
	assert.Empty(t, podsOfWorkflow(t, e, name))

	restore()
	pod := e.WaitPodOf(name)
	assert.Equal(t, []string{"red"}, mainArgs(pod))
	assert.Equal(t, "team", pod.Labels["rev"])
}

func TestNamespaceDefaultsSurviveBadEditsAndKeepRestrictions(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Managed, Stopped: true, Script: harness.Hold})
	set := func(data map[string]string) { e.SetConfigMap("defaults", v1alpha1.ConfigMapTypeWorkflowDefaults, data) }
	set(map[string]string{"workflowDefaults": "spec: {"})
	e.Controller.Start()
	name := e.Submit(probeSpec)
	e.Controller.WaitLog("ConfigRefused", "new workflows wait")
	assert.Equal(t, name, e.WaitEvent(e.Namespace, "WorkflowHeldUp", "defaults is invalid").InvolvedObject.Name)
	set(map[string]string{"workflowDefaults": revisionDefaults("team")})
	assert.Equal(t, "team", e.WaitPodOf(name).Labels["rev"])

	set(map[string]string{"workflowDefaults": revisionDefaults("loose"), "workflowRestrictions": "{}"})
	e.WaitEvent(e.Namespace, "ConfigRefused", "data.workflowRestrictions")
	assert.Equal(t, "team", probePod(e).Labels["rev"])

	e.SetConfig("workflowRestrictions: {templateReferencing: Strict}")
	awaitGeneration(e, 2)
	e.WaitMessage(e.Submit(probeSpec), "workflowTemplateRef is required")
	e.Apply(`
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: approved}
spec: {entrypoint: main, templates: [{name: main, container: {image: busybox, command: ["true"]}}]}
`)
	assert.NotContains(t, e.WaitPodOf(e.Submit("workflowTemplateRef: {name: approved}")).Labels, "rev")
	e.WaitEvent(e.Namespace, "ConfigWarning", "spec.podMetadata")
}
