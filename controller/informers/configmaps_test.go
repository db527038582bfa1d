package informers_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

// labelledWatches is how many watches ConfigMaps keeps open in each managed namespace.
const labelledWatches = 3

func TestEachLabelHasItsOwnEvents(t *testing.T) {
	t.Parallel()
	for _, kind := range []informers.Kind{informers.KindSemaphore, informers.KindParameter, informers.KindWorkflowDefaults} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			c, namespace := clustertest.Shared(t), clustertest.Namespace(t)
			key, other := informers.Key{Namespace: namespace, Name: "a"}, informers.Key{Namespace: namespace, Name: "other"}
			create(t, c, key, kind, "1")
			configMaps, router := startConfigMaps(t, c.Kube.CoreV1(), namespace)
			seen := subscribe(t, router, kind)
			awaitLast(t, seen, "a=1")

			create(t, c, other, informers.KindCache, "1")
			update(t, c, key, kind, "2")
			awaitLast(t, seen, "a=2")
			update(t, c, key, "", "3")
			awaitLast(t, seen, "a Absent")
			update(t, c, key, kind, "4")
			awaitLast(t, seen, "a=4")
			assert.Equal(t, "4", configMaps.Get(kind, key).ConfigMap.Data["v"])
			remove(t, c, key)
			assert.Equal(t, []string{"a=1", "a=2", "a Absent", "a=4", "a Absent"}, awaitLast(t, seen, "a Absent"))
			assert.Equal(t, informers.Absent, configMaps.Get(kind, other).Presence)
		})
	}
}

func TestConfigIgnoresItsNamesakeInTheManagedNamespace(t *testing.T) {
	t.Parallel()
	c, own, managed := clustertest.Shared(t), clustertest.Namespace(t), clustertest.Namespace(t)
	key := informers.Key{Namespace: own, Name: "config"}
	_, router := startConfigMaps(t, c.Kube.CoreV1(), managed)
	seen := subscribe(t, router, informers.KindConfig)
	background(t, func(ctx context.Context) { informers.WatchConfig(ctx, c.Kube.CoreV1(), router, key) })
	awaitLast(t, seen, "config Absent")

	create(t, c, informers.Key{Namespace: managed, Name: "config"}, informers.KindParameter, "namesake")
	create(t, c, informers.Key{Namespace: own, Name: "neighbour"}, "", "neighbour")
	create(t, c, key, "", "1")
	assert.Equal(t, []string{"config Absent", "config=1"}, awaitLast(t, seen, "config=1"))
}

func TestCacheWatchOpensOnFirstUse(t *testing.T) {
	t.Parallel()
	c, own, managed := clustertest.Shared(t), clustertest.Namespace(t), clustertest.Namespace(t)
	full, missing := informers.Key{Namespace: own, Name: "full"}, informers.Key{Namespace: own, Name: "missing"}
	create(t, c, full, informers.KindCache, "1")
	kube, wire := connect(c)
	configMaps, router := startConfigMaps(t, kube, managed)
	seen := subscribe(t, router, informers.KindCache)
	assert.NotContains(t, strings.Join(wire.requests.all(), " "), "Cache")

	assert.Equal(t, informers.Unknown, configMaps.Get(informers.KindCache, missing).Presence)
	awaitAll(t, seen, "full=1", "missing Absent")
	assert.Equal(t, informers.Present, configMaps.Get(informers.KindCache, full).Presence)
	awaitLast(t, wire.open, labelledWatches+1)
	configMaps.CloseCaches()
	awaitLast(t, wire.open, labelledWatches)
}

func TestFollowOpensAWatchOnlyWithoutTheLabel(t *testing.T) {
	t.Parallel()
	c, namespace := clustertest.Shared(t), clustertest.Namespace(t)
	key := informers.Key{Namespace: namespace, Name: "limit"}
	create(t, c, key, informers.KindSemaphore, "1")
	kube, wire := connect(c)
	configMaps, router := startConfigMaps(t, kube, namespace)
	seen := subscribe(t, router, informers.KindFollowed)

	first, second := configMaps.Follow(key), configMaps.Follow(key)
	assert.Equal(t, informers.Present, configMaps.Followed(key).Presence, "a labelled limit needs no wait")
	assert.NotContains(t, strings.Join(wire.requests.all(), " "), "fieldSelector")

	update(t, c, key, "", "2")
	awaitLast(t, seen, "limit=2")
	awaitLast(t, wire.open, labelledWatches+1)
	update(t, c, key, informers.KindSemaphore, "3")
	assert.NotContains(t, awaitLast(t, seen, "limit=3"), "limit Absent")
	awaitLast(t, wire.open, labelledWatches)

	remove(t, c, key)
	awaitLast(t, seen, "limit Absent")
	first()
	first()
	create(t, c, key, "", "4")
	awaitLast(t, seen, "limit=4")
	second()
	awaitLast(t, wire.open, labelledWatches)
	assert.Equal(t, informers.Unknown, configMaps.Followed(key).Presence)
}

func TestFollowLingers(t *testing.T) {
	t.Parallel()
	c, namespace := clustertest.Shared(t), clustertest.Namespace(t)
	key := informers.Key{Namespace: namespace, Name: "limit"}
	for _, linger := range []time.Duration{time.Hour, time.Millisecond} {
		kube, wire := connect(c)
		router := informers.NewRouter(nil)
		configMaps := informers.NewConfigMaps(informers.ConfigMapOptions{
			Client: kube, Router: router, Namespaces: []string{namespace}, Linger: linger,
		})
		background(t, configMaps.Run)
		require.NoError(t, configMaps.WaitSettled(within(t)))
		release := configMaps.Follow(key)
		awaitLast(t, subscribe(t, router, informers.KindFollowed), "limit Absent")
		release()
		if linger == time.Hour {
			defer configMaps.Follow(key)()
			assert.Equal(t, informers.Absent, configMaps.Followed(key).Presence)
		} else {
			awaitLast(t, wire.open, labelledWatches)
		}
	}
}

func TestReloadNeverGoesBackWhileLabelsChange(t *testing.T) {
	t.Parallel()
	c, namespace := clustertest.Shared(t), clustertest.Namespace(t)
	key := informers.Key{Namespace: namespace, Name: "limit"}
	create(t, c, key, "", "0")
	configMaps, router := startConfigMaps(t, c.Kube.CoreV1(), namespace)
	seen := subscribe(t, router, informers.KindFollowed)
	defer configMaps.Follow(key)()

	kinds := []informers.Kind{informers.KindSemaphore, "", informers.KindParameter, informers.KindSemaphore, informers.KindSemaphore, "", ""}
	const edits = 100
	for i := 1; i <= edits; i++ {
		update(t, c, key, kinds[i%len(kinds)], strconv.Itoa(i))
		if i%10 == 0 {
			awaitLast(t, seen, "limit="+strconv.Itoa(i))
		}
	}
	var values []int
	for _, entry := range seen.all() {
		value, err := strconv.Atoi(strings.TrimPrefix(entry, "limit="))
		require.NoError(t, err, "it always existed")
		values = append(values, value)
	}
	assert.IsIncreasing(t, values)
}

func TestFollowKeepsItsStateThroughAnOutage(t *testing.T) {
	t.Parallel()
	c, managed, elsewhere := clustertest.Shared(t), clustertest.Namespace(t), clustertest.Namespace(t)
	key, late := informers.Key{Namespace: elsewhere, Name: "limit"}, informers.Key{Namespace: elsewhere, Name: "late"}
	create(t, c, key, informers.KindSemaphore, "1")
	kube, wire := connect(c)
	configMaps, router := startConfigMaps(t, kube, managed)
	seen := subscribe(t, router, informers.KindFollowed)
	defer configMaps.Follow(key)()
	awaitLast(t, seen, "limit=1")

	wire.pull()
	wire.requests.until(t, "a refused retry", func(requests []string) bool {
		return slices.ContainsFunc(requests, func(r string) bool { return strings.HasPrefix(r, "refused") && strings.Contains(r, "limit") })
	})
	defer configMaps.Follow(late)()
	awaitLast(t, seen, "late Unreadable")
	require.ErrorContains(t, configMaps.Followed(late).Cause, "the cable is out")
	update(t, c, key, "", "2")
	wire.plug()

	awaitAll(t, seen, "limit=2", "late Absent")
	assert.NotContains(t, seen.all(), "limit Unreadable")
	assert.NotContains(t, seen.all(), "limit Absent")
}

func TestUnreadableNamesItsCauseUntilMended(t *testing.T) {
	t.Parallel()
	c, namespace := clustertest.Shared(t), clustertest.Namespace(t)
	limit, parameter := informers.Key{Namespace: namespace, Name: "limit"}, informers.Key{Namespace: namespace, Name: "parameter"}
	create(t, c, limit, "", "1")
	kube, grant := stranger(t, c, namespace)
	configMaps, router := startConfigMaps(t, kube, namespace)
	seen := subscribe(t, router, informers.KindFollowed, informers.KindParameter)

	defer configMaps.Follow(limit)()
	awaitLast(t, seen, "limit Unreadable")
	cause := "missing permission to list configmaps in namespace " + namespace
	require.EqualError(t, configMaps.Followed(limit).Cause, cause)
	require.EqualError(t, configMaps.Get(informers.KindParameter, parameter).Cause, cause)
	for _, key := range []informers.Key{{Namespace: namespace, Name: "{{x}}"}, {Name: "everywhere"}} {
		defer configMaps.Follow(key)()
		awaitLast(t, seen, key.Name+" Unreadable")
		require.ErrorContains(t, configMaps.Followed(key).Cause, "is not a valid")
	}

	grant(namespace, "list", "watch")
	awaitAll(t, seen, "limit=1", "parameter Absent")
}

func TestShutdownLeavesNoGoroutine(t *testing.T) {
	c, namespace := clustertest.Shared(t), clustertest.Namespace(t)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	key := informers.Key{Namespace: namespace, Name: "limit"}
	create(t, c, key, "", "1")
	for _, settle := range []bool{false, true} {
		router := informers.NewRouter(nil)
		configMaps := informers.NewConfigMaps(informers.ConfigMapOptions{Client: c.Kube.CoreV1(), Router: router, Namespaces: []string{namespace}})
		seen := subscribe(t, router, informers.KindFollowed)
		stop := background(t, configMaps.Run)
		configMaps.Follow(key)
		configMaps.Get(informers.KindCache, key)
		if settle {
			require.NoError(t, configMaps.WaitSettled(within(t)))
			awaitLast(t, seen, "limit=1")
		}
		stop()
		configMaps.Follow(informers.Key{Namespace: namespace, Name: "too-late"})()
		router.Close()
		assert.Empty(t, router.Monitor().Health())
	}
}
