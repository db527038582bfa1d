package lastgood

import (
	"context"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

// longest has as long a name as Kubernetes allows.
var longest = informers.Key{Namespace: "team", Name: strings.Repeat("a.", 126) + "a"}

func newCopies(t *testing.T) *Copies {
	logger, _ := logtest.NewNullLogger()
	c := New(Options{
		Client: clustertest.Shared(t).Kube.CoreV1().ConfigMaps(clustertest.Namespace(t)), Kind: informers.KindConfig, Log: logrus.NewEntry(logger),
	})
	t.Cleanup(c.queue.ShutDown)
	return c
}

func version(resourceVersion string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: longest.Namespace, Name: longest.Name, ResourceVersion: resourceVersion},
		Data:       map[string]string{"at": resourceVersion},
	}
}

func TestLaggingReplicaDoesNotReplaceANewerCopy(t *testing.T) {
	c := newCopies(t)
	for _, step := range []struct{ saved, want string }{{"9", "9"}, {"10", "10"}, {"9", "10"}} {
		require.NoError(t, c.write(t.Context(), longest, version(step.saved)))
		assert.Equal(t, version(step.want), c.Load(t.Context(), longest))
	}
}

func TestCopyFromAnotherClusterIsUsedAndReplaced(t *testing.T) {
	c := newCopies(t)
	require.NoError(t, c.write(t.Context(), longest, version("999999999999")))
	assert.Equal(t, "999999999999", c.Load(t.Context(), longest).Data["at"])
	require.NoError(t, c.write(t.Context(), longest, version("9")))
	assert.Equal(t, version("9"), c.Load(t.Context(), longest))
}

func TestConfigMapThatIsNoCopyIsLeftAlone(t *testing.T) {
	c := newCopies(t)
	other, err := c.options.Client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: c.name(longest)}}, metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Nil(t, c.Load(t.Context(), longest))
	require.ErrorIs(t, c.write(t.Context(), longest, version("9")), errNotACopy)
	require.NoError(t, c.write(t.Context(), longest, nil))
	after, err := c.options.Client.Get(t.Context(), other.Name, metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, other.ResourceVersion, after.ResourceVersion)
}

// failsOnce fails its first read.
type failsOnce struct {
	corev1client.ConfigMapInterface
	failed bool
}

func (f *failsOnce) Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.ConfigMap, error) {
	if !f.failed {
		f.failed = true
		return nil, apierrors.NewServiceUnavailable("starting")
	}
	return f.ConfigMapInterface.Get(ctx, name, options)
}

func TestOutageIsNotTakenForAMissingCopy(t *testing.T) {
	c := newCopies(t)
	require.NoError(t, c.write(t.Context(), longest, version("9")))
	c.options.Client = &failsOnce{ConfigMapInterface: c.options.Client}
	assert.Equal(t, version("9"), c.Load(t.Context(), longest))
}
