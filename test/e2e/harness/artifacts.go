package harness

import (
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/localstore"
)

// UseStore makes the local node's embedded store the namespace's default repository, under the key "default".
// It needs RealPods, and skips the test where there is no local node or no bubblewrap.
func (e *Env) UseStore() *localstore.Server {
	e.t.Helper()
	if e.NeedMounts(); e.artifacts == nil {
		e.t.Skip("this test needs the local node's artifact store")
	}
	_, err := e.Kube.CoreV1().ConfigMaps(e.Namespace).Create(e.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: artifact.RepositoriesConfigMap, Annotations: map[string]string{artifact.DefaultRepositoryAnnotation: "default"}},
		Data:       map[string]string{"default": string(artifact.Encode(e.artifacts.Repository()))},
	}, metav1.CreateOptions{})
	require.NoError(e.t, err)
	return e.artifacts
}
