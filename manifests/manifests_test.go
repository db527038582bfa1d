package manifests_test

import (
	"context"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	flowcontrolclient "k8s.io/client-go/kubernetes/typed/flowcontrol/v1"
	"k8s.io/client-go/rest"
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
	require.NoError(t, files.WriteFile("/overlay/kustomization.yaml", []byte("{namespace: moved, resources: [../cluster]}")))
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

func TestServiceReachesTheMetricsPort(t *testing.T) {
	all := index(t, kustomize(t, "cluster"))
	service := typed[corev1.Service](t, all, "Service argo/workflow-controller-metrics").Spec
	pod := typed[appsv1.Deployment](t, all, "Deployment argo/workflow-controller").Spec.Template
	assert.True(t, labels.SelectorFromSet(service.Selector).Matches(labels.Set(pod.Labels)))
	assert.Contains(t, pod.Spec.Containers[0].Ports, corev1.ContainerPort{Name: service.Ports[0].TargetPort.StrVal, ContainerPort: 9090})
}

func TestLeaseRequestsHaveAPriorityLevelOfTheirOwn(t *testing.T) {
	cluster := clustertest.Shared(t)
	all := index(t, kustomize(t, "cluster"))
	for _, key := range []string{"Namespace /argo", "ServiceAccount argo/argo", "FlowSchema /sluice-leader-election-argo"} {
		_, err := cluster.ApplyObject(t.Context(), "", all[key])
		require.NoError(t, err)
	}
	config, err := cluster.ServiceAccountConfig(t.Context(), "argo", "argo")
	require.NoError(t, err)
	client, err := rest.HTTPClientFor(config)
	require.NoError(t, err)
	levelOf := func(path string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, config.Host+path, nil)
		require.NoError(t, err)
		response, err := client.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID)
	}
	levels := flowcontrolclient.NewForConfigOrDie(cluster.Config()).PriorityLevelConfigurations()
	level := clustertest.WaitFor(t, "the priority level", levels, "leader-election",
		func(*flowcontrolv1.PriorityLevelConfiguration) bool { return true })

	// The API server's own cache of FlowSchemas cannot be watched.
	require.NoError(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, clustertest.Deadline, true, func(context.Context) (bool, error) {
		return levelOf("/apis/coordination.k8s.io/v1/namespaces/argo/leases/workflow-controller") == string(level.UID), nil
	}))
	assert.NotEqual(t, string(level.UID), levelOf("/apis/argoproj.io/v1alpha1/namespaces/argo/workflows/a"))
}

func TestOverlaysNamespaceReachesTheFlowSchema(t *testing.T) {
	var subjects []string
	all := index(t, kustomize(t, "overlay"))
	for key, object := range all {
		if object.GetKind() == "FlowSchema" {
			subjects = append(subjects, typed[flowcontrolv1.FlowSchema](t, all, key).Spec.Rules[0].Subjects[0].ServiceAccount.Namespace)
		}
	}
	assert.Equal(t, []string{"moved"}, subjects)
}
