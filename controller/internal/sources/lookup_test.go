package sources

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

// fixture has caches that never run, so they lag behind everything.
type fixture struct {
	Sources

	namespace string
	woken     []string
}

func newFixture(t *testing.T) *fixture {
	cluster, f := clustertest.Shared(t), &fixture{namespace: clustertest.Namespace(t)}
	namespaces, wake := []string{f.namespace}, func(key cache.ObjectName) { f.woken = append(f.woken, key.Name) }
	configMaps := informers.NewConfigMaps(informers.ConfigMapOptions{Client: cluster.Kube.CoreV1(), Router: informers.NewRouter(nil), Namespaces: namespaces})
	t.Cleanup(func() { configMaps.Run(t.Context()) }) // That has ended by then, so this only closes the watches.
	f.Sources = Sources{
		Templates:  NewTemplates(cluster.Argo.RESTClient(), v1alpha1.KindWorkflowTemplate, v1alpha1.ResourceWorkflowTemplates, namespaces, false, nil, wake),
		Parameters: NewParameters(configMaps, cluster.Kube.CoreV1(), wake),
		Results:    NewResults(cluster.Argo, namespaces, "a", nil, wake),
		Baselines:  NewBaselines(cluster.Argo, true),
	}
	return f
}

func (f *fixture) lookup(ctx context.Context, workflow string) *Lookup {
	return f.For(ctx, store.ParseRecord(fmt.Appendf(nil,
		`{"metadata":{"namespace":%q,"name":%q,"uid":%[2]q},"spec":{"workflowTemplateRef":{"name":"nightly"}}}`, f.namespace, workflow)))
}

func TestAbsenceIsConfirmedAndAnOutageIsNotAbsence(t *testing.T) {
	f := newFixture(t)
	fresh := &v1alpha1.WorkflowTemplate{ObjectMeta: metav1.ObjectMeta{Name: "fresh"}, Spec: v1alpha1.WorkflowSpec{Entrypoint: "main"}}
	_, err := clustertest.Shared(t).Argo.WorkflowTemplates(f.namespace).Create(t.Context(), fresh, metav1.CreateOptions{})
	require.NoError(t, err)

	lookup := f.lookup(t.Context(), "w")
	source, err := lookup.Template("fresh", false)
	require.NoError(t, err)
	assert.Equal(t, "main", source.Spec.Entrypoint)
	for name, want := range map[string]string{"missing": `"missing" not found`, "a/b": "is not a name"} {
		source, err := lookup.Template(name, false)
		require.NoError(t, err)
		assert.Contains(t, source.Problem, want)
	}
	require.NoError(t, lookup.Close())

	cut, cancel := context.WithCancel(t.Context())
	cancel()
	lookup = f.lookup(cut, "w")
	_, err = lookup.Template("missing", false)
	require.ErrorIs(t, err, context.Canceled)
	_, err = lookup.Parameter("missing", "key")
	require.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, lookup.Close(), context.Canceled)
}

func TestAnEditWakesOnlyThoseThatStillLackItsParameter(t *testing.T) {
	f := newFixture(t)
	unlabelled := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "plain"}, Data: map[string]string{"key": "value"}}
	_, err := clustertest.Shared(t).Kube.CoreV1().ConfigMaps(f.namespace).Create(t.Context(), unlabelled, metav1.CreateOptions{})
	require.NoError(t, err)
	ask := func(workflow, configMap string) string {
		lookup := f.lookup(t.Context(), workflow)
		source, err := lookup.Parameter(configMap, "key")
		require.NoError(t, err)
		require.NoError(t, lookup.Close())
		return source.Problem
	}
	assert.Contains(t, ask("stays", "plain"), "lacks the label")
	ask("moves-on", "plain")
	ask("ends", "plain")
	assert.Contains(t, ask("moves-on", "missing"), "does not exist")
	f.Parameters.Forget(cache.NewObjectName(f.namespace, "ends"))

	f.Parameters.Observe(informers.Event{Key: informers.Key{Namespace: f.namespace, Name: "plain"}})
	assert.Equal(t, []string{"stays"}, f.woken)
}

func TestAReportOfAnEarlierNamesakeIsNotUsed(t *testing.T) {
	f := newFixture(t)
	owner := metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindWorkflow, Name: "w", UID: "earlier"}
	report := &v1alpha1.WorkflowTaskResult{ObjectMeta: metav1.ObjectMeta{Name: "node", OwnerReferences: []metav1.OwnerReference{owner}}}
	_, err := clustertest.Shared(t).Argo.WorkflowTaskResults(f.namespace).Create(t.Context(), report, metav1.CreateOptions{})
	require.NoError(t, err)
	for workflow, found := range map[string]bool{"earlier": true, "later": false} {
		result, err := f.lookup(t.Context(), workflow).Result("node")
		require.NoError(t, err)
		assert.Equal(t, found, result != nil, workflow)
	}
}

func TestTheBaselineIsTheNewestSuccessfulRun(t *testing.T) {
	f := newFixture(t)
	at := func(seconds int64) metav1.Time { return metav1.NewTime(time.Unix(1e9+seconds, 0)) }
	remember := func(created, took int64, phase v1alpha1.WorkflowPhase) {
		f.Baselines.Remember(&v1alpha1.Workflow{
			ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "old", CreationTimestamp: at(created)},
			Spec:       v1alpha1.WorkflowSpec{WorkflowTemplateRef: &v1alpha1.WorkflowTemplateRef{Name: "nightly"}},
			Status: v1alpha1.WorkflowStatus{
				Phase: phase, StartedAt: at(0), FinishedAt: at(took),
				Nodes: v1alpha1.Nodes{"a": {Name: "old.a", StartedAt: at(1), FinishedAt: at(took)}},
			},
		})
	}
	remember(2, 20, v1alpha1.WorkflowSucceeded)
	remember(1, 10, v1alpha1.WorkflowSucceeded)
	remember(3, 30, v1alpha1.WorkflowFailed)
	assert.Equal(t, pass.Baseline{Workflow: 20, Nodes: map[string]int{".a": 19}}, f.lookup(t.Context(), "w").Baseline())
}
