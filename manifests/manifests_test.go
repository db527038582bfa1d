package manifests_test

import (
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/manifests"
)

var bases = []string{"cluster", "namespaced", "managed-namespace"}

// kustomize builds a base from the embedded files, in the order in which kubectl applies it.
func kustomize(t *testing.T, base string) []byte {
	t.Helper()
	files := filesys.MakeFsInMemory()
	require.NoError(t, fs.WalkDir(manifests.FS, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := manifests.FS.ReadFile(path)
		require.NoError(t, err)
		return files.WriteFile("/"+path, content)
	}))
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	built, err := krusty.MakeKustomizer(options).Run(files, "/"+base)
	require.NoError(t, err)
	text, err := built.AsYaml()
	require.NoError(t, err)
	return text
}

// objects holds a manifest by "Kind namespace/name".
type objects map[string]*unstructured.Unstructured

func index(t *testing.T, manifest []byte) objects {
	t.Helper()
	decoded, err := localcluster.Decode(manifest)
	require.NoError(t, err)
	all := objects{}
	for _, object := range decoded {
		all[object.GetKind()+" "+object.GetNamespace()+"/"+object.GetName()] = object
	}
	require.Len(t, all, len(decoded), "an object is there twice")
	return all
}

func typed[T any](t *testing.T, all objects, key string) *T {
	t.Helper()
	require.Contains(t, slices.Collect(maps.Keys(all)), key)
	value := new(T)
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(all[key].Object, value, true))
	return value
}

// granted lists the resources on which a role allows a verb.
func granted(t *testing.T, all objects, key, verb string) (resources []string) {
	t.Helper()
	for _, rule := range typed[rbacv1.Role](t, all, key).Rules {
		if slices.Contains(rule.Verbs, verb) {
			resources = append(resources, rule.Resources...)
		}
	}
	return resources
}

func TestEachBaseAppliesAndItsPodIsRestricted(t *testing.T) {
	cluster, namespace := clustertest.Shared(t), clustertest.Name(t)
	_, err := cluster.Apply(t.Context(), "", []byte(
		`{apiVersion: v1, kind: Namespace, metadata: {name: `+namespace+`, labels: {pod-security.kubernetes.io/enforce: restricted}}}`))
	require.NoError(t, err)
	require.NoError(t, cluster.CreateServiceAccount(t.Context(), namespace, "argo"))
	admit := func(spec corev1.PodSpec) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "controller-"}, Spec: spec}
		_, err := cluster.Kube.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{})
		return err
	}

	for _, base := range bases {
		t.Run(base, func(t *testing.T) {
			manifest := kustomize(t, base)
			_, err := cluster.Apply(t.Context(), "", manifest)
			require.NoError(t, err)
			// A binding's role cannot change, and the next base binds another.
			require.NoError(t, cluster.Kube.RbacV1().RoleBindings("argo").DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))

			spec := typed[appsv1.Deployment](t, index(t, manifest), "Deployment argo/workflow-controller").Spec.Template.Spec
			assert.NoError(t, admit(spec))
			spec.SecurityContext = nil
			assert.ErrorContains(t, admit(spec), "violates PodSecurity")
		})
	}
}

func TestLeastPrivilege(t *testing.T) {
	managed := index(t, kustomize(t, "managed-namespace"))
	var roles []string
	for key, object := range managed {
		if strings.HasSuffix(object.GetKind(), "Role") {
			roles = append(roles, key)
		}
	}
	assert.ElementsMatch(t, []string{"Role argo/sluice-controller", "Role workflows/sluice-workflows", "Role workflows/sluice-executor"}, roles)
	assert.ElementsMatch(t, []string{"leases", "configmaps", "events"}, granted(t, managed, "Role argo/sluice-controller", "create"))
	assert.NotContains(t, granted(t, managed, "Role workflows/sluice-workflows", "update"), "configmaps")
	assert.NotContains(t, granted(t, index(t, kustomize(t, "cluster")), "ClusterRole /sluice-workflows", "get"), "secrets")
}
