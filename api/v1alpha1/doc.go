// Package v1alpha1 holds the argoproj.io/v1alpha1 objects and a typed client for them.
//
// The JSON form is Argo Workflows' own. Fields of features that Sluice refuses are [Opaque]:
// they survive a round trip, and validation can name them.
//
// +kubebuilder:object:generate=true
// +groupName=argoproj.io
package v1alpha1
