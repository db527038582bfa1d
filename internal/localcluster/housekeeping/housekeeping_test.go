package housekeeping_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/housekeeping"
)

const workflow = `{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: owner}, spec: {}}`

const owned = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: claim
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: owner, uid: %s, blockOwnerDeletion: true}]
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
`

const user = `
apiVersion: v1
kind: Pod
metadata: {name: user}
spec:
  nodeName: somewhere
  containers: [{name: main, image: none}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: claim}}]
`

func none[T any](objects []T) bool { return len(objects) == 0 }

func TestHousekeeping(t *testing.T) {
	cluster, ctx, all := clustertest.Shared(t), t.Context(), metav1.ListOptions{}
	stop, err := housekeeping.Start(ctx, cluster.Config())
	require.NoError(t, err)
	t.Cleanup(stop)
	core := cluster.Kube.CoreV1()

	deleteOwner := func(t *testing.T, policy metav1.DeletionPropagation, more string) (namespace string) {
		namespace = clustertest.Namespace(t)
		owner, err := cluster.Apply(ctx, namespace, []byte("---\n"+workflow))
		require.NoError(t, err)
		_, err = cluster.Apply(ctx, namespace, fmt.Appendf(nil, owned+"---\n%s", owner[0].GetUID(), more))
		require.NoError(t, err)
		require.NoError(t, cluster.Argo.Workflows(namespace).Delete(ctx, "owner", metav1.DeleteOptions{PropagationPolicy: &policy}))
		return namespace
	}

	t.Run("what a deleted workflow owned goes", func(t *testing.T) {
		namespace := deleteOwner(t, metav1.DeletePropagationBackground, "")
		clustertest.Wait(t, "no claim", core.PersistentVolumeClaims(namespace), all, none[*corev1.PersistentVolumeClaim])
	})
	t.Run("an orphan stays", func(t *testing.T) {
		namespace := deleteOwner(t, metav1.DeletePropagationOrphan, "")
		clustertest.Wait(t, "no workflow", cluster.Argo.Workflows(namespace), all, none[*v1alpha1.Workflow])
		claim, err := core.PersistentVolumeClaims(namespace).Get(ctx, "claim", metav1.GetOptions{})
		require.NoError(t, err)
		assert.Empty(t, claim.OwnerReferences)
		assert.Nil(t, claim.DeletionTimestamp)
	})
	t.Run("a claim in use holds up a foreground deletion", func(t *testing.T) {
		namespace := deleteOwner(t, metav1.DeletePropagationForeground, user)
		clustertest.WaitFor(t, "its deletion to begin", core.PersistentVolumeClaims(namespace), "claim",
			func(claim *corev1.PersistentVolumeClaim) bool { return claim.DeletionTimestamp != nil })
		_, err := cluster.Argo.Workflows(namespace).Get(ctx, "owner", metav1.GetOptions{})
		require.NoError(t, err)
		require.NoError(t, core.Pods(namespace).Delete(ctx, "user", *metav1.NewDeleteOptions(0)))
		clustertest.Wait(t, "no workflow", cluster.Argo.Workflows(namespace), all, none[*v1alpha1.Workflow])
	})
	t.Run("a namespace gets an account and can be deleted", func(t *testing.T) {
		name := clustertest.Name(t)
		_, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		require.NoError(t, err)
		clustertest.WaitFor(t, "the account", core.ServiceAccounts(name), "default", func(*corev1.ServiceAccount) bool { return true })
		require.NoError(t, core.Namespaces().Delete(ctx, name, metav1.DeleteOptions{}))
		clustertest.Wait(t, "no namespace", core.Namespaces(), clustertest.Named(name), none[*corev1.Namespace])
		clustertest.Wait(t, "no account", core.ServiceAccounts(name), all, none[*corev1.ServiceAccount])
	})
}
