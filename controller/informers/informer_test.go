package informers_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

type configMapOptions = informers.Options[*corev1.ConfigMap]

// recorded returns options whose changes are written down as "+name=v", "~name=v" and "-name=v".
func recorded(kube corev1client.CoreV1Interface, namespaces ...string) (configMapOptions, *journal[string]) {
	changes := newJournal[string]()
	monitor, _ := newMonitor()
	return configMapOptions{
		Resource:   "configmaps",
		API:        informers.Typed[*corev1.ConfigMapList](kube.ConfigMaps),
		Namespaces: namespaces,
		Monitor:    monitor,
		OnChange: func(change informers.Change[*corev1.ConfigMap]) {
			mark := "+"
			if change.Deleted {
				mark = "-"
			} else if change.Old != nil {
				mark = "~"
			}
			changes.add(mark + change.Object.Name + "=" + change.Object.Data["v"])
		},
	}, changes
}

func TestInformerCachesTransformsAndIndexes(t *testing.T) {
	t.Parallel()
	for _, plain := range []bool{false, true} {
		t.Run(fmt.Sprint("plain=", plain), func(t *testing.T) {
			t.Parallel()
			c, first, second := clustertest.Shared(t), clustertest.Namespace(t), clustertest.Namespace(t)
			a, b := informers.Key{Namespace: first, Name: "a"}, informers.Key{Namespace: second, Name: "b"}
			create(t, c, a, "", "one")
			options, changes := recorded(c.Kube.CoreV1(), first, second, first)
			options.PlainList = plain
			options.Transform = func(object *corev1.ConfigMap) *corev1.ConfigMap {
				object.Data["v"] = strings.ToUpper(object.Data["v"])
				return object
			}
			options.Indexes = map[string]func(*corev1.ConfigMap) []string{
				"v": func(object *corev1.ConfigMap) []string { return []string{object.Data["v"]} },
			}
			informer := informers.New(options)
			require.ErrorIs(t, informer.Readable(first), informers.ErrNotSynced)
			background(t, informer.Run)
			require.NoError(t, informer.WaitSettled(within(t)))
			assert.Equal(t, []string{"+a=ONE"}, changes.all())
			require.NoError(t, informer.Readable(second))
			require.ErrorIs(t, informer.Readable("default"), informers.ErrNotWatched)

			create(t, c, b, "", "one")
			awaitLast(t, changes, "+b=ONE")
			assert.Len(t, informer.ByIndex("v", "ONE"), 2)
			update(t, c, a, "", "two")
			awaitLast(t, changes, "~a=TWO")
			remove(t, c, b)
			awaitLast(t, changes, "-b=ONE")
			assert.Empty(t, informer.ByIndex("v", "ONE"))
			cached, _ := informer.Get(first, "a")
			assert.Equal(t, []*corev1.ConfigMap{cached}, informer.ByIndex("v", "TWO"))
			assert.Equal(t, []*corev1.ConfigMap{cached}, slices.Collect(informer.All()))
		})
	}
}

func TestInformerOfUnstructuredObjects(t *testing.T) {
	t.Parallel()
	c, namespace := clustertest.Shared(t), clustertest.Namespace(t)
	create(t, c, informers.Key{Namespace: namespace, Name: "a"}, "", "1")
	informer := informers.New(informers.Options[*unstructured.Unstructured]{
		Resource:   "configmaps",
		API:        informers.Typed[*unstructured.UnstructuredList](c.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace),
		Namespaces: []string{namespace},
	})
	background(t, informer.Run)
	require.NoError(t, informer.WaitSettled(within(t)))
	_, found := informer.Get(namespace, "a")
	assert.True(t, found)
}

func TestBrokenNamespaceHoldsUpNoOtherAndRecovers(t *testing.T) {
	t.Parallel()
	c, good, bad := clustertest.Shared(t), clustertest.Namespace(t), clustertest.Namespace(t)
	kube, grant := stranger(t, c, good)
	grant(good, "list", "watch")
	create(t, c, informers.Key{Namespace: bad, Name: "hidden"}, "", "1")
	options, changes := recorded(kube, good, bad)
	monitor, logged := newMonitor()
	synced, failures := newJournal[string](), newJournal[string]()
	options.Monitor, options.OnSynced = monitor, synced.add
	options.OnError = func(err *informers.WatchError) {
		if err.Namespace == bad {
			failures.add(err.Error())
		}
	}
	informer := informers.New(options)
	background(t, informer.Run)

	require.NoError(t, informer.WaitSettled(within(t)))
	noList := "missing permission to list configmaps in namespace " + bad
	require.EqualError(t, informer.Readable(bad), noList)
	create(t, c, informers.Key{Namespace: good, Name: "seen"}, "", "1")
	awaitLast(t, changes, "+seen=1")

	grant(bad, "list")
	awaitLast(t, failures, "missing permission to watch configmaps in namespace "+bad)
	require.Error(t, informer.Readable(bad), "a list without a watch goes stale")
	assert.Equal(t, []string{good}, synced.all())
	assert.Equal(t, 1, monitor.Summaries()["configmaps"].Broken)

	grant(bad, "watch")
	awaitLast(t, synced, bad)
	require.NoError(t, informer.Readable(bad))
	assert.Contains(t, changes.all(), "+hidden=1")
	var errorLines []string
	for _, entry := range logged.AllEntries() {
		if entry.Level == logrus.ErrorLevel && entry.Data["namespace"] == bad {
			errorLines = append(errorLines, entry.Message)
		}
	}
	require.Len(t, errorLines, 1)
	assert.Contains(t, errorLines[0], noList)
}

func TestNoEditIsLostToAnExpiredWatch(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	require.NoError(t, c.CreateNamespace(t.Context(), "team"))
	key := func(name string) informers.Key { return informers.Key{Namespace: "team", Name: name} }
	for _, name := range []string{"kept", "edited", "deleted", "reborn"} {
		create(t, c, key(name), "", "1")
	}
	kube, wire := connect(c)
	options, changes := recorded(kube, "team")
	informer := informers.New(options)
	background(t, informer.Run)
	require.NoError(t, informer.WaitSettled(within(t)))
	create(t, c, key("last"), "", "1")
	before := len(awaitLast(t, changes, "+last=1"))

	wire.pull()
	update(t, c, key("edited"), "", "2")
	remove(t, c, key("deleted"))
	remove(t, c, key("reborn"))
	create(t, c, key("reborn"), "", "2")
	create(t, c, key("new"), "", "1")
	update(t, c, key("new"), "", "2")
	require.NoError(t, c.Compact(t.Context()))
	require.NoError(t, c.RestartAPIServer(t.Context()))
	require.NoError(t, informer.Readable("team"), "an outage keeps the cache")
	wire.plug()

	// A replay of the old watch would have shown "+new=1".
	missed := []string{"~edited=2", "-deleted=1", "-reborn=1", "+reborn=2", "+new=2"}
	awaitAll(t, changes, missed...)
	assert.ElementsMatch(t, missed, changes.all()[before:])
	update(t, c, key("kept"), "", "2")
	awaitLast(t, changes, "~kept=2")
	health := informer.Health()[0]
	assert.True(t, health.Connected)
	assert.Positive(t, health.Errors)
	assert.Nil(t, health.LastError)
}

func TestPanickingHandlerDoesNotStopTheWatch(t *testing.T) {
	t.Parallel()
	c, namespace := clustertest.Shared(t), clustertest.Namespace(t)
	create(t, c, informers.Key{Namespace: namespace, Name: "poison"}, "", "1")
	options, changes := recorded(c.Kube.CoreV1(), namespace)
	record := options.OnChange
	options.OnChange = func(change informers.Change[*corev1.ConfigMap]) {
		if change.Initial {
			panic("poison")
		}
		record(change)
	}
	informer := informers.New(options)
	background(t, informer.Run)
	require.NoError(t, informer.WaitSettled(within(t)))
	create(t, c, informers.Key{Namespace: namespace, Name: "fine"}, "", "1")
	assert.Equal(t, []string{"+fine=1"}, awaitLast(t, changes, "+fine=1"))
}

func TestRetriesArePacedAndLoggedOnce(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		err         error
		least, most int64
	}{
		"unavailable": {apierrors.NewServiceUnavailable("starting"), 100, 106},
		"throttled":   {apierrors.NewTooManyRequests("busy", 0), 100, 106},
		"expired":     {apierrors.NewResourceExpired("too old"), 100, 106},
		"forbidden":   {apierrors.NewForbidden(schema.GroupResource{}, "", assert.AnError), 33, 39},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var requests atomic.Int64
				monitor, logged := newMonitor()
				informer := informers.New(configMapOptions{Resource: "configmaps", Monitor: monitor, API: informers.API{
					List: func(context.Context, string, metav1.ListOptions) (runtime.Object, error) {
						requests.Add(1)
						return nil, test.err
					},
					Watch: func(context.Context, string, metav1.ListOptions) (watch.Interface, error) {
						requests.Add(1)
						return nil, test.err
					},
				}})
				stop := background(t, informer.Run)
				time.Sleep(50 * time.Second)
				stop()
				assert.GreaterOrEqual(t, requests.Load(), test.least)
				assert.LessOrEqual(t, requests.Load(), test.most)
				assert.Len(t, logged.AllEntries(), 1)
			})
		})
	}
}
