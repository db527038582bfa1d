package queue

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/tools/cache"
)

func TestHeavyWorkflowsTakeTurnsAndAnEndingOneDoesNotWait(t *testing.T) {
	started := ""
	heavy := NewHeavy(1, func(key cache.ObjectName) { started += key.Name })
	key := func(name string) cache.ObjectName { return cache.NewObjectName("team", name) }
	for _, name := range []string{"a", "b", "c", "d", "b"} {
		heavy.Done(key(name), false, true)
	}
	assert.Equal(t, "a", started)
	assert.False(t, heavy.HasTurn(key("b")))

	heavy.Rush(key("d"))
	heavy.Rush(key("c"))
	assert.Equal(t, "ad", started, "there is one more turn, and no third")

	heavy.Done(key("a"), true, true)
	heavy.Done(key("d"), true, false)
	assert.Equal(t, "adc", started)
	for _, name := range []string{"c", "b", "a"} {
		assert.True(t, heavy.HasTurn(key(name)))
		heavy.Done(key(name), true, false)
	}
	assert.Equal(t, "adcba", started)
}

func TestAFreeTurnIsTakenAtOnceAndAnyOtherIsWaitedFor(t *testing.T) {
	var started []cache.ObjectName
	heavy := NewHeavy(1, func(key cache.ObjectName) { started = append(started, key) })
	a, b := cache.NewObjectName("team", "a"), cache.NewObjectName("team", "b")
	assert.True(t, heavy.Take(a))
	assert.False(t, heavy.Take(b))
	assert.False(t, heavy.Take(b))
	heavy.Done(a, true, false)
	assert.False(t, heavy.Take(a), "it has had its turn")
	assert.True(t, heavy.Take(b))
	heavy.Done(b, true, false)
	assert.Equal(t, []cache.ObjectName{b, a}, started)
}
