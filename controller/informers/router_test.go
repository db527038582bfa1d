package informers_test

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/controller/informers"
)

func present(name, value string) informers.Event {
	key := informers.Key{Namespace: "team", Name: name}
	return informers.Event{
		Kind: informers.KindParameter, Key: key,
		State: informers.State{Presence: informers.Present, ConfigMap: configMap(key, informers.KindParameter, value)},
	}
}

func TestSlowSubscriberStallsNoOtherAndGetsTheLastState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		router := informers.NewRouter(nil)
		defer router.Close()
		quick, otherKind := subscribe(t, router, informers.KindParameter), subscribe(t, router, informers.KindCache)
		slow, proceed := newJournal[string](), make(chan struct{})
		router.Subscribe("slow", func(event informers.Event) {
			<-proceed
			slow.add(describe(event))
		}, informers.KindParameter)

		for i := range 100 {
			router.Publish(present("a", strconv.Itoa(i)))
			router.Publish(present("b", strconv.Itoa(i)))
			synctest.Wait()
		}
		assert.Len(t, quick.all(), 200)
		assert.Empty(t, otherKind.all())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorContains(t, router.Flush(ctx), "subscriber slow")

		close(proceed)
		require.NoError(t, router.Flush(t.Context()))
		assert.Equal(t, []string{"a=0", "b=99", "a=99"}, slow.all())
	})
}

func TestPanickingSubscriberGetsTheNewestStateAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		monitor, logged := newMonitor()
		router := informers.NewRouter(monitor)
		defer router.Close()
		seen, mended := newJournal[string](), time.Now().Add(time.Minute)
		router.Subscribe("fragile", func(event informers.Event) {
			if event.Key.Name == "a" && time.Now().Before(mended) {
				panic("not yet")
			}
			seen.add(describe(event))
		}, informers.KindParameter)

		router.Publish(present("a", "1"))
		router.Publish(present("b", "1"))
		require.NoError(t, router.Flush(t.Context()))
		assert.Equal(t, []string{"b=1"}, seen.all())
		assert.Contains(t, logged.LastEntry().Message, "not yet")
		router.Publish(present("a", "2"))
		time.Sleep(time.Hour)
		assert.Equal(t, []string{"b=1", "a=2"}, seen.all())
		assert.Less(t, len(logged.AllEntries()), 15, "retries back off")
	})
}

func TestLateSubscriberGetsTheCurrentState(t *testing.T) {
	router := informers.NewRouter(nil)
	router.Publish(present("a", "1"))
	router.Publish(present("a", "2"))
	gone := present("b", "1")
	router.Publish(gone)
	gone.State = informers.State{Presence: informers.Absent}
	router.Publish(gone)

	seen := subscribe(t, router, informers.KindParameter)
	require.NoError(t, router.Flush(t.Context()))
	assert.Equal(t, []string{"a=2"}, seen.all())
}
