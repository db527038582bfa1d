package controller

import (
	"k8s.io/client-go/dynamic"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/events"
	"sluice.dev/sluice/controller/internal/metrics"
)

// environment is what a leader is given. It is fixed for as long as the lease is held.
type environment struct {
	options Options
	scope   scope
	lease   Lease

	configs *config.Store
	events  *events.Recorder
	metrics *metrics.Metrics
	monitor *informers.Monitor

	// The clients refuse to write once the lease is stale.
	kube    *kubeClient
	argo    *v1alpha1.Client
	untyped dynamic.Interface
}
