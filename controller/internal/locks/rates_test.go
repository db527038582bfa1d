package locks_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice.dev/sluice/internal/lock"
)

// wokenAfter lets time pass, and returns who was woken meanwhile.
func (c *cluster) wokenAfter(duration time.Duration) (woken []string) {
	c.with(func() { c.woken = nil })
	time.Sleep(duration)
	c.with(func() { woken = c.woken })
	return woken
}

func TestARateOutlastsItsWorkflowsAndARestart(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		start := time.Now()
		c.setLimit("10", lock.AnnotationRate, "db=2/1m")
		assert.Equal(t, []string{"a"}, c.ask("a"))
		time.Sleep(10 * time.Second)
		assert.Equal(t, []string{"b"}, c.ask("b"))
		c.forget("a", "b")
		time.Sleep(10 * time.Second)
		c.restart()

		assert.Empty(t, c.ask("c", "d"))
		assert.Equal(t, start.Add(time.Minute).UTC(), c.keeper.Standings("c").Of("").NotBefore)
		assert.Equal(t, start.Add(70*time.Second).UTC(), c.keeper.Standings("d").Of("").NotBefore)
		assert.Empty(t, c.wokenAfter(40*time.Second-time.Nanosecond))
		assert.Equal(t, []string{"c"}, c.wokenAfter(time.Nanosecond))
		assert.Equal(t, []string{"c"}, c.ask("c", "d"))
	})
}

func TestAGrantIsSavedBeforeItIsAnswered(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.setLimit("10", lock.AnnotationRate, "1/1m")
		c.with(func() { c.storeErr = errors.New("connection refused") })
		assert.True(t, c.propose("a", wantsDB).Undecided)
		c.with(func() { c.storeErr = nil })
		assert.Equal(t, []string{"a"}, c.wokenAfter(time.Second))

		answer := c.propose("a", wantsDB)
		assert.False(t, answer.Undecided)
		assert.Len(t, answer.Held, 1)
		c.restart() // Nobody knows whether the workflow's write landed.
		assert.Empty(t, c.ask("b"))
		assert.Equal(t, []string{"b"}, c.wokenAfter(time.Minute))
	})
}

func TestWithoutAStoreARateWaitsOneWindowAfterAStart(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.with(func() { c.storeErr = errForbidden })
		c.restart()
		c.setLimit("10", lock.AnnotationRate, "1/1m")
		assert.Empty(t, c.ask("a", "b"))
		assert.Equal(t, []string{"a"}, c.wokenAfter(time.Minute))
		assert.Equal(t, []string{"a"}, c.ask("a", "b"))
	})
}

func TestAMistypedRateKeepsItsLastGoodValue(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.setLimit("10", lock.AnnotationRate, "db=2/1m")
		c.ask("a")
		c.setLimit("10", lock.AnnotationRate, "db=2/1 min")
		assert.Equal(t, []string{"b"}, c.ask("b", "c"))
		c.setLimit("10", lock.AnnotationRate, "bd=2/1m")
		c.with(func() {
			assert.Len(t, c.warnings, 2)
			assert.Contains(t, c.warnings[1], `a rate to key "bd"`)
		})
	})
}
