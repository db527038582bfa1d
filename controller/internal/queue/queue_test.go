package queue

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/tools/cache"
)

func key(name string) cache.ObjectName { return cache.ObjectName{Name: name} }

func drain(q *Queue) []string {
	var names []string
	for q.Len() > 0 {
		next, _ := q.Get()
		names = append(names, next.Name)
		q.Done(next)
	}
	return names
}

func TestUrgentKeysGoFirstAndAddsMerge(t *testing.T) {
	q := New("", nil)
	defer q.ShutDown()
	q.Add(key("a"))
	q.Add(key("b"))
	q.AddUrgent(key("c"))
	q.AddUrgent(key("b"))
	q.Add(key("c"))
	assert.Equal(t, []string{"c", "b", "a"}, drain(q))
}

func TestKeyPromotedWhileInWorkStaysUrgent(t *testing.T) {
	q := New("", nil)
	defer q.ShutDown()
	q.Add(key("a"))
	working, _ := q.Get()
	q.Add(key("b"))
	q.AddUrgent(working)
	q.Done(working)
	assert.Equal(t, []string{"a", "b"}, drain(q))
}

func TestUrgentKeysCannotShutOthersOut(t *testing.T) {
	q := New("", nil)
	defer q.ShutDown()
	q.Add(key("new"))
	for i := range 2 * urgentRun {
		q.AddUrgent(key(strconv.Itoa(i)))
	}
	assert.Equal(t, "new", drain(q)[urgentRun])
}

func TestAShortGapBetweenPassesIsNoLull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New("", nil)
		defer q.ShutDown()
		pass := func() { q.Add(key("a")); drain(q) }
		start := time.Now()
		pass()
		time.AfterFunc(lull/2, pass)
		q.AwaitLull(t.Context(), start.Add(time.Minute))
		assert.Equal(t, lull/2+lull, time.Since(start))

		start = time.Now()
		pass()
		q.AwaitLull(t.Context(), start.Add(lull/4))
		assert.Equal(t, lull/4, time.Since(start))
	})
}

func TestYieldEndsWhenIdleOrAtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New("", nil)
		defer q.ShutDown()
		waited := func() time.Duration {
			start := time.Now()
			q.Yield(t.Context(), start.Add(time.Minute))
			return time.Since(start)
		}
		assert.Zero(t, waited())

		q.Add(key("a"))
		working, _ := q.Get()
		assert.Equal(t, time.Minute, waited())
		assert.Equal(t, time.Minute, q.StalledFor())

		time.AfterFunc(time.Second, func() { q.Done(working) })
		assert.Equal(t, time.Second, waited())
		assert.Zero(t, q.StalledFor())
	})
}
