package harness

import (
	"fmt"
	"maps"
	"strconv"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/gentype"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/simnode"
)

// ConfigMapName is the name of the controller's ConfigMap.
const ConfigMapName = "workflow-controller-configmap"

// Workflows returns the client for the test's namespace.
func (e *Env) Workflows() *gentype.ClientWithList[*v1alpha1.Workflow, *v1alpha1.WorkflowList] {
	return e.Argo.Workflows(e.Namespace)
}

// Pods returns the client for the test's namespace.
func (e *Env) Pods() corev1client.PodInterface { return e.Kube.CoreV1().Pods(e.Namespace) }

// Apply stores each object of a YAML stream in one write, and returns the name of the last.
func (e *Env) Apply(manifest string) (name string) {
	e.t.Helper()
	objects, err := localcluster.Decode([]byte(manifest))
	require.NoError(e.t, err)
	for _, object := range objects {
		name = e.store(e.Namespace, object)
	}
	return name
}

// Submit creates a Workflow from the YAML of its spec, and returns its generated name.
// For one with metadata of its own, use Apply.
func (e *Env) Submit(spec string) string {
	e.t.Helper()
	return e.SubmitAs("", spec)
}

// SubmitAs is Submit with a name.
func (e *Env) SubmitAs(name, spec string) string {
	e.t.Helper()
	var content map[string]any
	require.NoError(e.t, yaml.UnmarshalStrict([]byte(spec), &content))
	workflow := object(v1alpha1.GroupVersion.String(), v1alpha1.KindWorkflow, name)
	if name == "" {
		workflow.SetGenerateName("wf-")
	}
	workflow.Object["spec"] = content
	return e.store(e.Namespace, workflow)
}

// PatchWorkflow applies a merge patch, given as YAML or JSON.
func (e *Env) PatchWorkflow(name, patch string) {
	e.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(e.t, err)
	_, err = e.Workflows().Patch(e.Context(), name, types.MergePatchType, body, metav1.PatchOptions{})
	require.NoError(e.t, err)
}

// DeleteWorkflow deletes a workflow. As on any cluster, what it owns is then collected.
func (e *Env) DeleteWorkflow(name string) {
	e.t.Helper()
	require.NoError(e.t, e.Workflows().Delete(e.Context(), name, metav1.DeleteOptions{}))
}

// SetConfigMap creates or replaces a ConfigMap. An empty configMapType leaves it unlabelled.
func (e *Env) SetConfigMap(name, configMapType string, data map[string]string) {
	e.t.Helper()
	configMap := configMapObject(name, data)
	if configMapType != "" {
		configMap.SetLabels(map[string]string{v1alpha1.LabelConfigMapType: configMapType})
	}
	e.store(e.Namespace, configMap)
}

// SetLimit creates or replaces a labelled ConfigMap that holds one limit.
func (e *Env) SetLimit(name, key string, limit int) {
	e.t.Helper()
	e.SetConfigMap(name, v1alpha1.ConfigMapTypeSemaphore, map[string]string{key: strconv.Itoa(limit)})
}

// DeleteConfigMap deletes a ConfigMap of the test's namespace.
func (e *Env) DeleteConfigMap(name string) {
	e.t.Helper()
	require.NoError(e.t, e.Kube.CoreV1().ConfigMaps(e.Namespace).Delete(e.Context(), name, metav1.DeleteOptions{}))
}

// SetConfig creates or replaces the controller's config as one YAML document, whose keys must not be indented.
// The controller applies it a moment later.
func (e *Env) SetConfig(document string) {
	e.t.Helper()
	if e.InstanceID != "" {
		document = fmt.Sprintf("instanceID: %s\n%s", e.InstanceID, document)
	}
	e.Controller.mustBeOwn()
	e.store(e.ControllerNamespace, configObject(map[string]string{"config": document}))
}

// SetConfigData is SetConfig for the layout with one key for each field.
func (e *Env) SetConfigData(data map[string]string) {
	e.t.Helper()
	all := map[string]string{}
	if e.InstanceID != "" {
		all["instanceID"] = e.InstanceID
	}
	maps.Copy(all, data)
	e.Controller.mustBeOwn()
	e.store(e.ControllerNamespace, configObject(all))
}

// DeleteConfig deletes the controller's ConfigMap.
func (e *Env) DeleteConfig() {
	e.t.Helper()
	e.Controller.mustBeOwn()
	require.NoError(e.t, e.Kube.CoreV1().ConfigMaps(e.ControllerNamespace).Delete(e.Context(), ConfigMapName, metav1.DeleteOptions{}))
}

func (e *Env) store(namespace string, object *unstructured.Unstructured) string {
	e.t.Helper()
	if object.GetAPIVersion() == v1alpha1.GroupVersion.String() {
		e.address(object)
	}
	stored, err := e.ApplyObject(e.Context(), namespace, object)
	require.NoError(e.t, err)
	return stored.GetName()
}

// address directs one of Argo's kinds to the test's controller, and its pods to the test's node.
func (e *Env) address(object *unstructured.Unstructured) {
	if _, chosen := object.GetLabels()[v1alpha1.LabelInstanceID]; !chosen && e.InstanceID != "" {
		labels := map[string]string{v1alpha1.LabelInstanceID: e.InstanceID}
		maps.Copy(labels, object.GetLabels())
		object.SetLabels(labels)
	}
	if e.suite.local != nil || e.options.RealPods {
		return
	}
	// An existing cluster's scheduler must leave simulated pods alone. A malformed spec starts none.
	if _, refers, _ := unstructured.NestedMap(object.Object, "spec", "workflowTemplateRef"); refers {
		return // Its template names the scheduler. Under workflowRestrictions, it may not.
	}
	switch object.GetKind() {
	case v1alpha1.KindWorkflow, v1alpha1.KindWorkflowTemplate, v1alpha1.KindClusterWorkflowTemplate:
		_ = unstructured.SetNestedField(object.Object, simnode.Name, "spec", "schedulerName")
	case v1alpha1.KindCronWorkflow:
		_ = unstructured.SetNestedField(object.Object, simnode.Name, "spec", "workflowSpec", "schedulerName")
	}
}

func configObject(data map[string]string) *unstructured.Unstructured {
	return configMapObject(ConfigMapName, data)
}

func configMapObject(name string, data map[string]string) *unstructured.Unstructured {
	configMap := object("v1", "ConfigMap", name)
	_ = unstructured.SetNestedStringMap(configMap.Object, data, "data") // A new object has nothing in the way.
	return configMap
}
