package manifest

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/internal/localcluster/stack"
)

// localize fits the objects to a cluster with one controller, which runs every workflow.
// Each gets a namespace, which the API server drops from a kind that has none.
func (s *Set) localize() error {
	settings, err := s.config()
	if err != nil {
		return err
	}
	seen := map[[3]string]string{}
	for _, o := range s.objects {
		o.forgetOrigin()
		o.SetNamespace(cmp.Or(o.GetNamespace(), settings.Namespace, corev1.NamespaceDefault))
		switch {
		case o.isConfig():
			o.SetNamespace(stack.ControllerNamespace)
		case o.isWorkflow() && settings.Namespace != "" && o.GetNamespace() != settings.Namespace:
			return fmt.Errorf("%s: the Workflow is in namespace %q, and the config's namespace limits the controller to %q",
				o.place, o.GetNamespace(), settings.Namespace)
		case o.isArgos():
			o.setLabel(v1alpha1.LabelInstanceID, settings.InstanceID)
		}
		key := [3]string{o.GetKind(), o.GetNamespace(), o.GetName()}
		if first, repeated := seen[key]; repeated && o.GetName() != "" {
			return fmt.Errorf("%s: %s %s is defined twice, first at %s", o.place, o.GetKind(), o.GetName(), first)
		}
		seen[key] = o.place
	}
	return nil
}

// config returns the controller's config among the objects, or else the default one.
func (s *Set) config() (*config.Config, error) {
	for _, o := range s.objects {
		if o.isConfig() {
			data, _, _ := unstructured.NestedStringMap(o.Object, "data") // The check has refused any other shape.
			return config.Parse(data)
		}
	}
	return config.Default(), nil
}

// forgetOrigin lets what was exported from a cluster be created again, and run from its start.
func (o object) forgetOrigin() {
	for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields", "ownerReferences"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	if o.isArgos() {
		delete(o.Object, "status")
		o.setLabel(v1alpha1.LabelPhase, "")
		o.setLabel(v1alpha1.LabelCompleted, "")
	}
}

// setLabel removes the label if the value is empty.
func (o object) setLabel(key, value string) {
	labels := o.GetLabels()
	if labels == nil {
		labels = map[string]string{}
	}
	if labels[key] = value; value == "" {
		delete(labels, key)
	}
	o.SetLabels(labels)
}
