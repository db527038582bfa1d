package informers_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

var startupKinds = map[string]informers.Kind{
	"config": "", "plain": "",
	"limit": informers.KindSemaphore, "parameter": informers.KindParameter, "defaults": informers.KindWorkflowDefaults,
}

// startUp starts every ConfigMap watch at once, with subscribers and followers racing them. The moment that
// WaitSettled returns, each labelled ConfigMap must have been delivered.
func startUp(t *testing.T, client corev1client.ConfigMapsGetter, namespace string) {
	key := func(name string) informers.Key { return informers.Key{Namespace: namespace, Name: name} }
	router := informers.NewRouter(nil)
	configMaps := informers.NewConfigMaps(informers.ConfigMapOptions{Client: client, Router: router, Namespaces: []string{namespace}})
	background(t, configMaps.Run)
	background(t, func(ctx context.Context) { informers.WatchConfig(ctx, client, router, key("config")) })
	labelled := subscribe(t, router, informers.KindSemaphore, informers.KindParameter, informers.KindWorkflowDefaults)
	defer configMaps.Follow(key("limit"))()
	defer configMaps.Follow(key("plain"))()
	named := subscribe(t, router, informers.KindConfig, informers.KindFollowed)

	require.NoError(t, configMaps.WaitSettled(within(t)))
	assert.ElementsMatch(t, []string{"limit=1", "parameter=1", "defaults=1"}, labelled.all())
	assert.Equal(t, informers.Present, configMaps.Followed(key("limit")).Presence)
	awaitAll(t, named, "config=1", "limit=1", "plain=1")
	assert.Len(t, named.all(), 3)
}

// TestStartUp is cheap enough to repeat 100,000 times. The bubble fails it if a goroutine is left behind.
func TestStartUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { startUp(t, streamedConfigMaps{}, "team") })
}

func TestStartUpOnAnAPIServer(t *testing.T) {
	t.Parallel()
	c, namespace := clustertest.Shared(t), clustertest.Namespace(t)
	for name, kind := range startupKinds {
		create(t, c, informers.Key{Namespace: namespace, Name: name}, kind, "1")
	}
	startUp(t, c.Kube.CoreV1(), namespace)
}

// streamedConfigMaps answers each watch with the first state that an API server would stream.
type streamedConfigMaps struct {
	corev1client.ConfigMapInterface
	namespace string
}

func (streamedConfigMaps) ConfigMaps(namespace string) corev1client.ConfigMapInterface {
	return streamedConfigMaps{namespace: namespace}
}

func (s streamedConfigMaps) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	byLabel, err := labels.Parse(options.LabelSelector)
	if err != nil {
		return nil, err
	}
	byName := fields.ParseSelectorOrDie(options.FieldSelector)
	events := make(chan watch.Event, 2)
	for name, kind := range startupKinds {
		object := configMap(informers.Key{Namespace: s.namespace, Name: name}, kind, "1")
		object.ResourceVersion = "1"
		if byLabel.Matches(labels.Set(object.Labels)) && byName.Matches(fields.Set{metav1.ObjectNameField: name}) {
			events <- watch.Event{Type: watch.Added, Object: object}
		}
	}
	events <- watch.Event{Type: watch.Bookmark, Object: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		ResourceVersion: "2", Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
	}}}
	return watch.NewProxyWatcher(events), nil
}
