package e2e

import (
	"fmt"
	"testing"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/test/e2e/harness"
)

func TestMistypedNamespaceLimitIsNotLiftedByARestart(t *testing.T) {
	kept := newLockEnv(t, harness.Options{Mode: harness.ClusterWide})
	unknown, fresh := kept.neighbour(), kept.neighbour()
	label := func(e lockEnv, limit string) {
		e.Apply(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s: %q}}}", e.Namespace, v1alpha1.LabelParallelismLimit, limit))
	}
	label(kept, "2")
	label(kept, "1O")
	kept.WaitEvent(kept.Namespace, "LimitUnreadable", "the last good value, 2, stays in force")
	label(fresh, "many")
	fresh.WaitEvent(fresh.Namespace, "LimitUnreadable", "stays under the config's namespaceParallelism")
	kept.waitSaved(fresh.Namespace)

	kept.Controller.Kill()
	label(unknown, "two")
	kept.Controller.Start()
	for _, e := range []lockEnv{kept, unknown, fresh} {
		e.submit(lockJob{}, "a", "b", "c")
	}
	kept.runs("a", "b")
	kept.waits(semaphore.MessagePostponed, "c")
	unknown.runs("a")
	unknown.waits(semaphore.MessagePostponed, "b", "c")
	unknown.WaitEvent(unknown.Namespace, "LimitUnreadable", "one workflow runs at a time")
	fresh.runs("a", "b", "c")

	label(unknown, "3")
	unknown.runs("a", "b", "c")
}
