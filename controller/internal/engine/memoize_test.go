package engine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/tools/cache"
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
