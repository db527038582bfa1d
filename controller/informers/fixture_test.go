package informers_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/internal/localcluster"
)

const deadline = time.Minute

// journal records what callbacks saw.
type journal[T any] struct {
	mu      sync.Mutex
	entries []T
	grown   chan struct{}
}

func newJournal[T any]() *journal[T] { return &journal[T]{grown: make(chan struct{}, 1)} }

func (j *journal[T]) add(entry T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
	select {
	case j.grown <- struct{}{}:
	default:
	}
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.entries)
}

func (j *journal[T]) until(t *testing.T, what string, done func([]T) bool) []T {
	t.Helper()
	timeout := time.After(deadline)
	for {
		entries := j.all()
		if len(entries) > 0 && done(entries) {
			return entries
		}
		select {
		case <-j.grown:
		case <-timeout:
			t.Fatalf("waiting for %s; saw %v", what, entries)
		}
	}
}

func awaitLast[T comparable](t *testing.T, j *journal[T], want T) []T {
	t.Helper()
	return j.until(t, "the last entry", func(entries []T) bool { return entries[len(entries)-1] == want })
}

func awaitAll(t *testing.T, j *journal[string], want ...string) {
	t.Helper()
	j.until(t, "all entries", func(entries []string) bool {
		return !slices.ContainsFunc(want, func(entry string) bool { return !slices.Contains(entries, entry) })
	})
}

// describe gives "name=value" for a ConfigMap that is present, and "name Absent" and so on otherwise.
func describe(event informers.Event) string {
	if event.Presence == informers.Present {
		return event.Key.Name + "=" + event.ConfigMap.Data["v"]
	}
	return event.Key.Name + " " + event.Presence.String()
}

func subscribe(t *testing.T, router *informers.Router, kinds ...informers.Kind) *journal[string] {
	seen := newJournal[string]()
	t.Cleanup(router.Subscribe(t.Name(), func(event informers.Event) { seen.add(describe(event)) }, kinds...).Close)
	return seen
}

func background(t *testing.T, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func within(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), deadline)
	t.Cleanup(cancel)
	return ctx
}

func newMonitor() (*informers.Monitor, *logtest.Hook) {
	logger, logged := logtest.NewNullLogger()
	return informers.NewMonitor(logrus.NewEntry(logger)), logged
}

func startConfigMaps(t *testing.T, kube corev1client.CoreV1Interface, namespaces ...string) (*informers.ConfigMaps, *informers.Router) {
	t.Helper()
	monitor, _ := newMonitor()
	router := informers.NewRouter(monitor)
	configMaps := informers.NewConfigMaps(informers.ConfigMapOptions{Client: kube, Router: router, Namespaces: namespaces})
	background(t, configMaps.Run)
	require.NoError(t, configMaps.WaitSettled(within(t)))
	return configMaps, router
}

func configMap(key informers.Key, kind informers.Kind, value string) *corev1.ConfigMap {
	object := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
		Data:       map[string]string{"v": value},
	}
	if kind != "" {
		object.Labels = map[string]string{v1alpha1.LabelConfigMapType: string(kind)}
	}
	return object
}

func create(t *testing.T, c *localcluster.Cluster, key informers.Key, kind informers.Kind, value string) {
	t.Helper()
	_, err := c.Kube.CoreV1().ConfigMaps(key.Namespace).Create(t.Context(), configMap(key, kind, value), metav1.CreateOptions{})
	require.NoError(t, err)
}

func update(t *testing.T, c *localcluster.Cluster, key informers.Key, kind informers.Kind, value string) {
	t.Helper()
	_, err := c.Kube.CoreV1().ConfigMaps(key.Namespace).Update(t.Context(), configMap(key, kind, value), metav1.UpdateOptions{})
	require.NoError(t, err)
}

func remove(t *testing.T, c *localcluster.Cluster, key informers.Key) {
	t.Helper()
	require.NoError(t, c.Kube.CoreV1().ConfigMaps(key.Namespace).Delete(t.Context(), key.Name, metav1.DeleteOptions{}))
}

// stranger returns a client without any permission, and a function that grants it verbs on ConfigMaps.
func stranger(t *testing.T, c *localcluster.Cluster, home string) (corev1client.CoreV1Interface, func(namespace string, verbs ...string)) {
	t.Helper()
	config, err := c.ServiceAccountConfig(t.Context(), home, "default")
	require.NoError(t, err)
	config.QPS = -1
	return corev1client.NewForConfigOrDie(config), func(namespace string, verbs ...string) {
		t.Helper()
		rbac := c.Kube.RbacV1()
		role, err := rbac.Roles(namespace).Create(t.Context(), &rbacv1.Role{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "reader-"},
			Rules:      []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: verbs}},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		_, err = rbac.RoleBindings(namespace).Create(t.Context(), &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: role.Name},
			RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: role.Name},
			Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: home, Name: "default"}},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
}

// cable is a connection to the API server that a test can pull and plug in again.
type cable struct {
	next http.RoundTripper
	// requests has the query of each request, with "refused " before it while the cable is out.
	requests *journal[string]
	// open has the number of responses being read, after each change.
	open *journal[int]

	mu     sync.Mutex
	out    bool
	bodies map[*cableBody]struct{}
}

func connect(c *localcluster.Cluster) (corev1client.CoreV1Interface, *cable) {
	wire := &cable{requests: newJournal[string](), open: newJournal[int](), bodies: map[*cableBody]struct{}{}}
	config := rest.CopyConfig(c.Config())
	config.QPS = -1
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		wire.next = next
		return wire
	})
	return corev1client.NewForConfigOrDie(config), wire
}

func (c *cable) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	body := &cableBody{cable: c, cancel: cancel}
	c.mu.Lock()
	if c.out {
		c.mu.Unlock()
		cancel()
		c.requests.add("refused " + request.URL.RawQuery)
		return nil, errors.New("the cable is out")
	}
	c.bodies[body] = struct{}{}
	c.open.add(len(c.bodies))
	c.mu.Unlock()
	c.requests.add(request.URL.RawQuery)

	response, err := c.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		body.forget()
		return nil, err
	}
	body.ReadCloser, response.Body = response.Body, body
	return response, nil
}

func (c *cable) pull() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out = true
	for body := range c.bodies {
		body.cancel()
	}
}

func (c *cable) plug() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out = false
}

type cableBody struct {
	io.ReadCloser
	cable  *cable
	cancel context.CancelFunc
}

func (b *cableBody) Close() error {
	b.forget()
	return b.ReadCloser.Close()
}

func (b *cableBody) forget() {
	b.cancel()
	b.cable.mu.Lock()
	defer b.cable.mu.Unlock()
	delete(b.cable.bodies, b)
	b.cable.open.add(len(b.cable.bodies))
}
