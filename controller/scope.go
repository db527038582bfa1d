package controller

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
)

// scope says which objects are this controller's. The watches are built from it, so it is fixed for as long as a lease is held.
type scope struct {
	// namespaces is empty for the whole cluster.
	namespaces []string
	instanceID string
	// clusterWide means that cluster-scoped objects may be read, even if one namespace is managed.
	clusterWide bool
}

func scopeOf(options Options, settings *config.Config) scope {
	s := scope{namespaces: options.ManagedNamespaces, instanceID: settings.InstanceID, clusterWide: len(options.ManagedNamespaces) == 0}
	if s.clusterWide && settings.Namespace != "" {
		s.namespaces = []string{settings.Namespace}
	}
	return s
}

func (s scope) equal(other scope) bool {
	return s.instanceID == other.instanceID && slices.Equal(s.namespaces, other.namespaces)
}

// watched returns the namespace of each watch.
func (s scope) watched() []string {
	if len(s.namespaces) == 0 {
		return []string{metav1.NamespaceAll}
	}
	return s.namespaces
}

// selector picks the objects of this instance.
func (s scope) selector() string {
	if s.instanceID == "" {
		return "!" + v1alpha1.LabelInstanceID
	}
	return v1alpha1.LabelInstanceID + "=" + s.instanceID
}
