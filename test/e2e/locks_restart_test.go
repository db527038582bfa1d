package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

const lockStateConfigMap = "workflow-controller-configmap-locks"

func TestMistypedLockLimitKeepsItsLastGoodValueAcrossARestart(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced})
	e.SetLimit("limits", "db", 1)
	e.submit(lockJob{own: lockDB}, "a")
	e.SetLimit("limits", "db", 2)
	e.Controller.WaitLog("A limit changed", "/limits")
	e.waitSaved(`"db":"2"`)
	e.SetConfigMap("limits", "Semaphore", map[string]string{"db": "1O"})
	e.Controller.WaitLog("A limit cannot be read", "the last good value, 2, stays in force")

	e.Controller.Kill()
	e.Controller.Start()
	e.submit(lockJob{own: lockDB}, "b", "c")
	e.runs("a", "b")
	e.finish("a")
	e.runs("b", "c")
}

func TestLocksAreServedInTheOrderListed(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced})
	e.SetLimit("limits", "db", 0)
	names := []string{"e", "d", "c", "b", "a"}
	e.submit(lockJob{own: lockDB}, names...)
	// Rewriting the waiters in reverse leaves their resource versions in the wrong order.
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		e.PatchWorkflow(name, `{"metadata": {"labels": {"touched": "yes"}}}`)
	}
	assert.Equal(t, names, lockQueue(readLockReport(t, e.Kubeconfig, e.Namespace, "db").Locks[0]))

	e.Controller.Restart()
	e.SetLimit("limits", "db", 1)
	for _, name := range names {
		e.runs(name)
		e.finish(name)
	}
}

func TestLockRateHoldsAcrossACrashAndFollowsAnEdit(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced})
	e.setAnnotatedLimit("rate", "db=2/1h", `{db: "10"}`)
	e.submit(lockJob{own: lockDB}, "a")
	e.submit(lockJob{step: lockDB}, "b")
	e.runs("a", "b")
	e.finish("a", "b")
	e.DeleteWorkflow("a")
	e.DeleteWorkflow("b")
	e.Controller.Kill()
	e.Controller.Start()

	e.submit(lockJob{own: lockDB}, "c", "d")
	e.submit(lockJob{step: lockDB}, "e")
	e.waits("Its rate allows a start at", "c", "d", "e")
	e.setAnnotatedLimit("rate", "db=3/1h", `{db: "10"}`)
	e.runs("c")
	e.waits("Its rate allows a start at", "d", "e")
	e.setAnnotatedLimit("rate", "db=1/s", `{db: "10"}`)
	e.runs("c", "d", "e")
}

func TestLocksWorkWhenTheirStateMayNotBeSaved(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced, Stopped: true})
	_, err := e.Kube.CoreV1().ConfigMaps(e.ControllerNamespace).Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: lockStateConfigMap}, Immutable: new(true), Data: map[string]string{"state.json": "{ }"},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	e.setAnnotatedLimit("rate", "db=5/1h", `{db: "10", other: "1"}`)
	e.Controller.Start()
	e.Controller.WaitLog("The saved state of locks cannot be used")

	e.submit(lockJob{own: lockDB}, "rated")
	e.submit(lockJob{own: strings.Replace(lockDB, "key: db", "key: other", 1)}, "plain")
	e.waits("Its rate allows a start at", "rated")
	e.runs("plain")
}

// waitSaved waits until what the controller leaves for its successor holds the text.
func (e lockEnv) waitSaved(text string) {
	e.t.Helper()
	clustertest.WaitFor(e.t, "saved "+text, e.Kube.CoreV1().ConfigMaps(e.ControllerNamespace), lockStateConfigMap,
		func(saved *corev1.ConfigMap) bool { return strings.Contains(saved.Data["state.json"], text) })
}
