package gc

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

func finished(name string, phase v1alpha1.WorkflowPhase, at int64, ttl *v1alpha1.TTLStrategy) *store.Record {
	return &store.Record{ObjectMeta: metav1.ObjectMeta{Name: name}, Completed: true, Phase: phase, FinishedAt: time.Unix(at, 0), TTL: ttl}
}

func settings(t *testing.T, text string) *config.Config {
	t.Helper()
	parsed, err := config.Parse(map[string]string{"config": text})
	require.NoError(t, err)
	return parsed
}

func doomedAt(p *policy, at int64) []string {
	keys, _ := p.advance(time.Unix(at, 0))
	var names []string
	for _, key := range keys {
		names = append(names, key.Name)
	}
	return names
}

func TestEachPhaseHasItsTTL(t *testing.T) {
	ttl := &v1alpha1.TTLStrategy{SecondsAfterSuccess: new(int32(0)), SecondsAfterFailure: new(int32(30)), SecondsAfterCompletion: new(int32(20))}
	p := newPolicy(config.Default(), nil)
	for _, phase := range []v1alpha1.WorkflowPhase{"Succeeded", "Failed", "Error"} {
		p.add(finished(string(phase), phase, 100, ttl))
	}
	p.add(finished("no-ttl", "Succeeded", 100, nil))
	p.add(finished("other-phase", "Error", 100, &v1alpha1.TTLStrategy{SecondsAfterFailure: new(int32(1))}))
	p.add(finished("retried", "Failed", 100, ttl))
	p.remove(cache.ObjectName{Name: "retried"})

	assert.Equal(t, []string{"Succeeded"}, doomedAt(p, 119))
	assert.Equal(t, []string{"Error"}, doomedAt(p, 120))
	_, next := p.advance(time.Unix(120, 0))
	assert.Equal(t, time.Unix(130, 0), next)
	assert.Equal(t, []string{"Failed"}, doomedAt(p, 9999))
}

func TestRetentionKeepsTheNewestOfEachPhase(t *testing.T) {
	p := newPolicy(settings(t, "retentionPolicy: {completed: 2, failed: 1}"), nil)
	for name, at := range map[string]int64{"s1": 1, "s2": 2, "s3": 3, "s4": 4} {
		p.add(finished(name, "Succeeded", at, nil))
	}
	p.add(finished("s4", "Succeeded", 4, nil)) // A later version takes no second place.
	p.add(finished("f", "Failed", 1, nil))
	p.add(finished("e", "Error", 9, nil))
	assert.ElementsMatch(t, []string{"s1", "s2", "e"}, doomedAt(p, 10))

	p = newPolicy(settings(t, "retentionPolicy: {completed: 3, failed: 1, errored: 1}"), p.finished)
	assert.Equal(t, []string{"s1"}, doomedAt(p, 10), "a raised count spares what is not yet deleted")
}

func TestNothingGoesWhileAnArchiveIsPromised(t *testing.T) {
	p := newPolicy(settings(t, "retentionPolicy: {completed: 0}\npersistence: {archive: true}"), nil)
	p.add(finished("a", "Succeeded", 1, &v1alpha1.TTLStrategy{SecondsAfterCompletion: new(int32(1))}))
	assert.Empty(t, doomedAt(p, 100))
	assert.Equal(t, []string{"a"}, doomedAt(newPolicy(config.Default(), p.finished), 100))
}

func TestDeleteSparesAWorkflowThatWasRetried(t *testing.T) {
	cluster := clustertest.Shared(t)
	workflows, client := cluster.Argo.Workflows(clustertest.Namespace(t)), cluster.Argo.RESTClient()
	failed, err := workflows.Create(t.Context(), &v1alpha1.Workflow{
		ObjectMeta: metav1.ObjectMeta{Name: "a"}, Status: v1alpha1.WorkflowStatus{Phase: v1alpha1.WorkflowFailed},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	retried := failed.DeepCopy()
	retried.Status.Phase = v1alpha1.WorkflowRunning
	retried, err = workflows.Update(t.Context(), retried, metav1.UpdateOptions{})
	require.NoError(t, err)

	for i, attempt := range []struct {
		version *v1alpha1.Workflow
		deletes bool
	}{{failed, false}, {retried, true}, {retried, false}} {
		deleted, err := Delete(t.Context(), client, &store.Record{ObjectMeta: attempt.version.ObjectMeta})
		require.NoError(t, err)
		assert.Equal(t, attempt.deletes, deleted, i)
	}
}
