package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/sirupsen/logrus"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/cmd/workflow-controller/internal/election"
	"sluice.dev/sluice/cmd/workflow-controller/internal/serve"
	"sluice.dev/sluice/controller"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/internal/cloudlogin"
	"sluice.dev/sluice/internal/version"
)

// configTimeout is how long the metrics endpoint waits for its settings before it opens with the default ones.
const configTimeout = 5 * time.Second

// run serves the controller and its endpoints until ctx ends or the lease is lost.
func run(ctx context.Context, s *settings, restConfig *rest.Config, log *logrus.Entry) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	log.WithFields(logrus.Fields{
		"version": version.String(), "namespace": s.controller.Namespace, "managed": strings.Join(s.controller.ManagedNamespaces, ","),
	}).Info("Starting Sluice")
	for _, warning := range s.warnings {
		log.Warn(warning)
	}

	metrics, err := serve.NewMetrics(s.metricsAddress, s.minTLS, registry, log)
	if err != nil {
		return err
	}
	defer metrics.Close()
	defer time.AfterFunc(configTimeout, metrics.ApplyDefaults).Stop()

	options := s.controller
	options.REST, options.Log, options.Metrics = restConfig, log, registry
	options.RegistryKeychain = cloudlogin.Keychain{}
	options.OnConfig = func(c *config.Config) { metrics.Apply(c.Metrics) }
	var probes probes
	if options.Lead, err = leadFunc(s, restConfig, probes.noteAttempt, log); err != nil {
		return err
	}
	if probes.Controller, err = controller.New(options); err != nil {
		return err
	}
	health, err := serve.Health(s.healthAddress, &probes, s.profiling, log)
	if err != nil {
		return err
	}
	defer health.Close()
	return probes.Run(ctx)
}

// probes adds the election to the controller's own probes: a replica that could not take the lease is no standby.
type probes struct {
	*controller.Controller
	leaseFailure atomic.Pointer[error]
}

func (p *probes) noteAttempt(failure error) { p.leaseFailure.Store(&failure) }

func (p *probes) Ready() error {
	if failure := p.leaseFailure.Load(); failure != nil && *failure != nil {
		return *failure
	}
	return p.Controller.Ready()
}

func leadFunc(s *settings, restConfig *rest.Config, onAttempt func(error), log *logrus.Entry) (controller.LeadFunc, error) {
	if s.noElection {
		log.Info("Leader election is off; no other controller may run for this instance ID")
		return nil, nil
	}
	// A renewal must not queue behind the controller's work.
	restConfig = rest.CopyConfig(restConfig)
	restConfig.QPS = -1
	client, err := coordinationclient.NewForConfig(restConfig)
	if err != nil {
		return nil, fmt.Errorf("building the lease client: %w", err)
	}
	candidate := election.Candidate{
		Timing: s.timing, Client: client, Namespace: s.controller.Namespace, Identity: s.identity, OnAttempt: onAttempt, Log: log,
	}
	return func(ctx context.Context, instanceID string) (controller.Lease, error) {
		lease, err := candidate.Campaign(ctx, election.LeaseName(instanceID))
		if err != nil {
			return nil, err
		}
		return lease, nil
	}, nil
}
