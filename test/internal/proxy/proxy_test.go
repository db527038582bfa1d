package proxy

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"sluice.dev/sluice/internal/localcluster/clustertest"
)

func TestClassify(t *testing.T) {
	for request, want := range map[string]Kind{
		"GET /api/v1/namespaces/a/pods":                             {"list", "pods"},
		"GET /api/v1/pods?watch=true":                               {"watch", "pods"},
		"GET /api/v1/namespaces/a":                                  {"get", "namespaces"},
		"PUT /api/v1/namespaces/a/pods/b/status":                    {"update", "pods"},
		"POST /apis/events.k8s.io/v1/namespaces/a/events":           {"create", "events"},
		"PATCH /apis/argoproj.io/v1alpha1/namespaces/a/workflows/b": {"patch", "workflows"},
		"GET /apis/argoproj.io/v1alpha1":                            {"get", "other"},
		"GET /":                                                     {"get", "other"},
	} {
		method, target, _ := strings.Cut(request, " ")
		require.Equal(t, want, classify(httptest.NewRequest(method, target, nil)), request)
	}
}

func TestTotalsLeaveLeasesOutAndEventsApart(t *testing.T) {
	one := Count{Requests: 1, Sent: 10, Received: 100}
	counts := Counts{{"update", "leases"}: one, {"create", "events"}: one, {"list", "pods"}: one, {"watch", "pods"}: one, {"delete", "pods"}: one}
	require.Equal(t, Totals{Reads: 1, Writes: 1, Events: 1, Watches: 1, Bytes: 440}, counts.Totals())
}

// fixture reaches one namespace's ConfigMaps both through a proxy and directly.
type fixture struct {
	*Proxy
	through, direct coreclient.ConfigMapInterface
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	cluster, namespace := clustertest.Shared(t), clustertest.Namespace(t)
	p, err := Start(cluster.Config())
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return fixture{p, coreclient.NewForConfigOrDie(p.Config()).ConfigMaps(namespace), cluster.Kube.CoreV1().ConfigMaps(namespace)}
}

func create(t *testing.T, client coreclient.ConfigMapInterface) (*corev1.ConfigMap, error) {
	return client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Data: map[string]string{"limit": "3"}}, metav1.CreateOptions{})
}

func (f fixture) stored(t *testing.T) int {
	list, err := f.direct.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	return len(list.Items)
}

func (f fixture) watch(t *testing.T) <-chan watch.Event {
	w, err := f.through.Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(t, err)
	t.Cleanup(w.Stop)
	return w.ResultChan()
}

func TestCounts(t *testing.T) {
	f := newFixture(t)
	_, err := create(t, f.through)
	require.NoError(t, err)
	before := f.Counts()
	require.Positive(t, before[Kind{"create", "configmaps"}].Sent)
	_, err = f.through.Get(t.Context(), "a", metav1.GetOptions{})
	require.NoError(t, err)
	added := f.Counts().Since(before)
	require.Len(t, added, 1)
	require.EqualValues(t, 1, added.Totals().Reads)
	require.Positive(t, added.Totals().Bytes)
}

func TestAStrangerIsNotForwarded(t *testing.T) {
	config := newFixture(t).Config()
	config.BearerToken = "another"
	_, err := coreclient.NewForConfigOrDie(config).Namespaces().List(t.Context(), metav1.ListOptions{})
	require.True(t, apierrors.IsUnauthorized(err), err)
}

func TestARefusedWriteDoesNotLand(t *testing.T) {
	f := newFixture(t)
	f.Refuse(http.StatusServiceUnavailable, 1, time.Hour)
	_, err := create(t, f.through)
	require.True(t, apierrors.IsServiceUnavailable(err), err)
	require.Zero(t, f.stored(t))
}

func TestAWriteWhoseReplyIsLostLands(t *testing.T) {
	for name, code := range map[string]int{"reset": 0, "timeout": http.StatusGatewayTimeout} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.LoseReplies(code, 1, time.Hour)
			_, err := create(t, f.through)
			require.Error(t, err)
			require.Equal(t, 1, f.stored(t))
		})
	}
}

func TestALaggingWatchIsLateButWhole(t *testing.T) {
	const lag = 300 * time.Millisecond
	f := newFixture(t)
	events, began := f.watch(t), time.Now()
	f.LagWatches("configmaps", lag)
	_, err := create(t, f.direct)
	require.NoError(t, err)
	require.Equal(t, watch.Added, (<-events).Type)
	require.GreaterOrEqual(t, time.Since(began), lag)
}

func TestAnExpiredWatchEndsAndCannotResume(t *testing.T) {
	f := newFixture(t)
	_, err := create(t, f.direct)
	require.NoError(t, err)
	events := f.watch(t)
	<-events
	f.ExpireWatches("configmaps")
	_, open := <-events
	require.False(t, open)
	require.True(t, apierrors.IsResourceExpired(apierrors.FromObject((<-f.watch(t)).Object)))
	require.Equal(t, watch.Added, (<-f.watch(t)).Type)
}

func TestFalsify(t *testing.T) {
	f := newFixture(t)
	f.Falsify("configmaps", `"limit":"`, `"limit":"9`)
	created, err := create(t, f.through)
	require.NoError(t, err)
	require.Equal(t, "93", created.Data["limit"])
	require.Equal(t, "93", (<-f.watch(t)).Object.(*corev1.ConfigMap).Data["limit"])
}
