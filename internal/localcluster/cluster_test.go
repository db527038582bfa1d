package localcluster_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

const objects = `
# Only a comment.
---
apiVersion: v1
kind: Namespace
metadata: {name: team}
---
apiVersion: v1
kind: Pod
metadata: {name: pod}
spec: {containers: [{name: main, image: none}]}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: hello-}
spec: {entrypoint: main}
`

func TestCluster(t *testing.T) {
	cluster, ctx := clustertest.New(t), t.Context()
	applied, err := cluster.Apply(ctx, "team", []byte(objects))
	require.NoError(t, err)
	require.Len(t, applied, 3)

	listPodsAs := func(config *rest.Config) error {
		client, err := localcluster.Connect(config)
		require.NoError(t, err)
		_, err = client.Kube.CoreV1().Pods("team").List(ctx, metav1.ListOptions{})
		return err
	}

	t.Run("the folder is private", func(t *testing.T) {
		info, err := os.Stat(cluster.Dir)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
	})
	t.Run("the kubeconfig is the administrator's", func(t *testing.T) {
		config, err := clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig)
		require.NoError(t, err)
		assert.NoError(t, listPodsAs(config))
	})
	t.Run("a client without a token is refused", func(t *testing.T) {
		assert.True(t, apierrors.IsUnauthorized(listPodsAs(rest.AnonymousClientConfig(cluster.Config()))))
	})
	t.Run("RBAC binds a service account", func(t *testing.T) {
		config, err := cluster.ServiceAccountConfig(ctx, "team", "default")
		require.NoError(t, err)
		assert.True(t, apierrors.IsForbidden(listPodsAs(config)))
	})
	t.Run("a restart keeps the objects and compaction drops their history", func(t *testing.T) {
		require.NoError(t, cluster.Compact(ctx))
		require.NoError(t, cluster.Compact(ctx))
		require.NoError(t, cluster.RestartAPIServer(ctx))
		_, err := cluster.Argo.Workflows("team").Get(ctx, applied[2].GetName(), metav1.GetOptions{})
		require.NoError(t, err)
		_, err = cluster.Kube.CoreV1().Pods(corev1.NamespaceAll).List(ctx, metav1.ListOptions{
			ResourceVersion: applied[0].GetResourceVersion(), ResourceVersionMatch: metav1.ResourceVersionMatchExact,
		})
		assert.True(t, apierrors.IsResourceExpired(err), "got %v", err)
	})
	t.Run("stopping removes the folder", func(t *testing.T) {
		cluster.Stop()
		assert.NoDirExists(t, cluster.Dir)
	})
}
