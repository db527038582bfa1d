package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
)

func TestAResultIsInTheCacheBeforeTheNextHolderIsWoken(t *testing.T) {
	const spec = `
spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: work, template: work}], [{name: next, template: next}]]}
  - {name: next, container: &container {image: x, command: [x]}}
  - name: work
    synchronization: {mutexes: [{name: m}]}
    memoize: {key: k, cache: {configMap: {name: cache}}}
    container: *container`
	w := newWorld(t, false)
	w.do([]string{"submit", "holder"}, spec)
	w.do([]string{"submit", "waiter"}, spec)

	var cached []bool
	w.onWake = func(key cache.ObjectName) {
		if key.Name == "waiter" {
			cached = append(cached, w.cache["cache/k"].Found)
		}
	}
	w.do([]string{"end", "holder[0].work"}, "")
	assert.Equal(t, []bool{true}, cached)
}

func TestNothingIsSkippedForAHolderThatWasSeenToEnd(t *testing.T) {
	const (
		skip  = `annotations: {sluice.dev/lock-policy: skip}`
		mutex = `synchronization: {mutexes: [{name: m}]}`
		main  = `name: main, container: {image: x, command: [x]}`
	)
	for level, spec := range map[string]string{
		"workflow": `{metadata: {` + skip + `}, spec: {entrypoint: main, ` + mutex + `, templates: [{` + main + `}]}}`,
		"template": `spec: {entrypoint: main, templates: [{` + main + `, ` + skip + `, ` + mutex + `}]}`,
	} {
		t.Run(level, func(t *testing.T) {
			w := newWorld(t, false)
			w.do([]string{"submit", "holder"}, spec)
			w.beforeReply = func() {
				require.Equal(t, v1alpha1.WorkflowSucceeded, w.find("holder").wf.Status.Phase)
				w.submit("next", spec).reconcile()
				w.submit("surplus", spec).reconcile()
			}
			w.do([]string{"end", "holder"}, "")
			w.wait(time.Second)

			assert.Len(t, w.find("next").created, 1)
			assert.Empty(t, w.find("surplus").created)
			assert.Equal(t, v1alpha1.WorkflowSucceeded, w.find("surplus").wf.Status.Phase)
		})
	}
}
