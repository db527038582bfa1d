package queue

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestGatheredEventsShareOneTurnAndDelayNoOtherKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New("", nil)
		defer q.ShutDown()
		after := func(pause time.Duration) []string {
			time.Sleep(pause)
			synctest.Wait()
			return drain(q)
		}
		g := NewGatherer(q)
		g.SetDelay(key("wide"), time.Second)
		g.Add(key("wide"), true)
		g.Add(key("started"), false)
		g.Add(key("ended"), true)
		assert.Equal(t, []string{"ended", "started"}, after(600*time.Millisecond))
		g.Add(key("wide"), true)
		assert.Equal(t, []string{"wide"}, after(400*time.Millisecond), "the first event sets the time")
		assert.Empty(t, after(time.Minute))

		g.Add(key("wide"), true)
		g.SetDelay(key("wide"), 0)
		g.SetDelay(key("ended"), 0)
		assert.Equal(t, []string{"wide"}, drain(q))
	})
}
