package manifests_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const helmVersion = "4.2.0"

// findHelm returns the command that runs Helm: from PATH, from conda-forge, or else built by Go.
func findHelm(t *testing.T) []string {
	if path, err := exec.LookPath("helm"); err == nil {
		return []string{path}
	}
	prefix := filepath.Join(t.TempDir(), "helm")
	for _, tool := range []string{"micromamba", "mamba", "conda"} {
		err := exec.CommandContext(t.Context(), tool, "create", "--yes", "--quiet", "--no-deps", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", "kubernetes-helm="+helmVersion).Run()
		if err == nil {
			return []string{filepath.Join(prefix, "bin", "helm")}
		}
		t.Logf("no Helm from %s: %v", tool, err)
	}
	return []string{"go", "run", "helm.sh/helm/v4/cmd/helm@v" + helmVersion}
}

func TestChart(t *testing.T) {
	helm := findHelm(t)
	render := func(values string) ([]byte, error) {
		words := slices.Concat(helm, []string{"template", "sluice", "../charts/sluice", "--namespace", "argo", "--include-crds", "--values", "-"})
		command, problems := exec.CommandContext(t.Context(), words[0], words[1:]...), new(bytes.Buffer)
		command.Stdin, command.Stderr = strings.NewReader(values), problems
		manifest, err := command.Output()
		if err != nil {
			return nil, fmt.Errorf("%w: %s", err, problems)
		}
		return manifest, nil
	}
	chart := func(t *testing.T, values string) objects {
		manifest, err := render(values)
		require.NoError(t, err)
		return index(t, manifest)
	}

	for base, values := range map[string]string{
		"cluster": "{}", "namespaced": "namespaced: true", "managed-namespace": "managedNamespaces: [workflows]",
	} {
		t.Run("agrees with "+base, func(t *testing.T) {
			want, got := index(t, kustomize(t, base)), chart(t, values)
			// Helm makes the release's namespace itself, and would delete any that a chart made.
			maps.DeleteFunc(want, func(_ string, o *unstructured.Unstructured) bool { return o.GetKind() == "Namespace" })
			require.ElementsMatch(t, slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got)))
			for key := range want {
				assert.Equal(t, want[key], got[key], key)
			}
		})
	}

	t.Run("honours every value", func(t *testing.T) {
		all := chart(t, `
image: {repository: r/c, tag: "1"}
executorImage: {repository: r/e, tag: "2"}
imagePullSecrets: [{name: pull}]
managedNamespaces: [a, "123"]
config: {parallelism: 1000000, workflowDefaults: {spec: {podMetadata: {labels: {by: "{{workflow.name}}"}}}}}
rbac: {executorAccounts: [x, z], namespaceCaches: true}
serviceAccount: {annotations: {role: v}}
replicas: 3
resources: {limits: {memory: 1Gi}}
extraArgs: [--qps=5]
extraEnv: [{name: A, value: b}]
podLabels: {l: v}
podAnnotations: {a: v}
nodeSelector: {pool: v}
tolerations: [{key: v}]
affinity: {nodeAffinity: {}}
priorityClassName: v`)
		deployment := typed[appsv1.Deployment](t, all, "Deployment argo/workflow-controller").Spec
		pod, container := deployment.Template, deployment.Template.Spec.Containers[0]
		assert.Equal(t, []string{"--executor-image=r/e:2", "--namespaced", "--managed-namespace=a,123", "--qps=5"}, container.Args)
		assert.Equal(t, "3 r/c:1 pull 1Gi b v v v v v", fmt.Sprintf("%d %s %s %s %s %s %s %s %s %s",
			*deployment.Replicas, container.Image, pod.Spec.ImagePullSecrets[0].Name, container.Resources.Limits.Memory(), container.Env[1].Value,
			pod.Labels["l"], pod.Annotations["a"], pod.Spec.NodeSelector["pool"], pod.Spec.Tolerations[0].Key, pod.Spec.PriorityClassName))
		assert.Equal(t, "v", all["ServiceAccount argo/argo"].GetAnnotations()["role"])
		assert.NotNil(t, pod.Spec.Affinity.NodeAffinity)
		config := typed[corev1.ConfigMap](t, all, "ConfigMap argo/workflow-controller-configmap").Data["config"]
		assert.Contains(t, config, "parallelism: 1000000\n")
		assert.Contains(t, config, "{{workflow.name}}")
		for _, namespace := range []string{"a", "123"} {
			assert.Contains(t, granted(t, all, "Role "+namespace+"/sluice-workflows", "update"), "configmaps")
			assert.Len(t, all["RoleBinding "+namespace+"/sluice-executor"].Object["subjects"], 2)
		}
		assert.Contains(t, granted(t, chart(t, "rbac: {clusterWideSecrets: true}"), "ClusterRole /sluice-workflows", "get"), "secrets")
	})

	t.Run("monitors", func(t *testing.T) {
		const key = "PodMonitor argo/workflow-controller"
		shipped, err := os.ReadFile("monitoring/podmonitor.yaml")
		require.NoError(t, err)
		require.Contains(t, index(t, shipped), key)
		assert.Equal(t, index(t, shipped)[key], chart(t, "metrics: {podMonitor: {enabled: true}}")[key])

		all := chart(t, `
flowSchema: {enabled: false}
metrics: {service: {enabled: false}, podMonitor: {enabled: true, labels: {release: p}}}
config: {metricsConfig: {secure: false, path: /m, port: 8080}}`)
		assert.NotContains(t, all, "FlowSchema /sluice-leader-election-argo")
		assert.NotContains(t, all, "Service argo/workflow-controller-metrics")
		assert.Equal(t, "p", all[key].GetLabels()["release"])
		endpoints, _, _ := unstructured.NestedSlice(all[key].Object, "spec", "podMetricsEndpoints")
		assert.Equal(t, []any{map[string]any{"port": "metrics", "path": "/m", "honorLabels": true}}, endpoints)
		pod := typed[appsv1.Deployment](t, all, "Deployment argo/workflow-controller").Spec.Template.Spec
		assert.EqualValues(t, 8080, pod.Containers[0].Ports[0].ContainerPort)
	})

	t.Run("refuses an unknown value", func(t *testing.T) {
		_, err := render("managedNamespace: a")
		assert.ErrorContains(t, err, "managedNamespace")
	})
}
