package config

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Default returns the settings of an empty ConfigMap.
func Default() *Config {
	return &Config{
		FailedPodRestart:         FailedPodRestart{MaxRestarts: 3},
		PodGCDeleteDelayDuration: metav1.Duration{Duration: 5 * time.Second},
		Metrics:                  Metrics{Enabled: true, Path: "/metrics", Port: 9090, Secure: true},
		Sluice: Sluice{
			MetricsScanInterval: metav1.Duration{Duration: 30 * time.Second},
			ResyncPeriod:        metav1.Duration{Duration: 20 * time.Minute},
			OverlapScanInterval: metav1.Duration{Duration: 5 * time.Minute},
			CacheNamespace:      CacheInController,
			EventBudget:         EventBudget{PerSecond: 5, Burst: 100},
		},
	}
}

// HasChanged reports whether any of the top-level keys is among [Config.Changed].
func (c *Config) HasChanged(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(c.Changed, key) })
}

// MaxPodRestarts is how often a pod that failed before it started is made again. Zero is never.
func (c *Config) MaxPodRestarts() int32 {
	if !c.FailedPodRestart.Enabled {
		return 0
	}
	return c.FailedPodRestart.MaxRestarts
}

// CacheNamespace picks the namespace that holds a workflow's memoization caches.
func (c *Config) CacheNamespace(controller, workflow string) string {
	if c.Sluice.CacheNamespace == CacheInWorkflow {
		return workflow
	}
	return controller
}

// KeepsWorkflows reports whether the config promises to archive workflows. None that belongs in the archive may
// then be deleted before it is there.
func (c *Config) KeepsWorkflows() bool { return c.Persistence != nil && c.Persistence.Archive }

// KeepsLogs reports whether the config promises to archive logs, and names no store for them. Sluice must then
// delete no pod that ran, nor the workflow that owns it.
func (c *Config) KeepsLogs() bool { return c.keepsLogs }

// KeepsData reports whether TTLs, retention and cron history limits must leave some finished workflows alone.
func (c *Config) KeepsData() bool { return c.KeepsWorkflows() || c.KeepsLogs() }
