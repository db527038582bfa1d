package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/internal/suggest"
)

// shortestPeriod keeps a slip such as "30ms" from turning a periodic scan into a busy loop.
const shortestPeriod = 100 * time.Millisecond

// normalize gives their defaults to the settings for which Argo reads zero as unset.
func (c *Config) normalize() {
	defaults := Default()
	c.Metrics.Path = cmp.Or(c.Metrics.Path, defaults.Metrics.Path)
	c.Metrics.Port = cmp.Or(c.Metrics.Port, defaults.Metrics.Port)
}

// check refuses values that have the right type but would do harm.
func (c *Config) check(r *findings) {
	if c.Namespace != "" {
		r.valid("namespace", validation.IsDNS1123Label(c.Namespace))
	}
	r.valid("instanceID", validation.IsValidLabelValue(c.InstanceID))
	atLeast(r, "parallelism", c.Parallelism, 0)
	atLeast(r, "namespaceParallelism", c.NamespaceParallelism, 0)
	if limit := c.ResourceRateLimit; limit != nil {
		if limit.Limit <= 0 {
			r.refuse("resourceRateLimit.limit", "must be above 0", "leave resourceRateLimit out for no limit")
		}
		atLeast(r, "resourceRateLimit.burst", limit.Burst, 1)
	}
	r.oneOf("workflowRestrictions.templateReferencing", c.WorkflowRestrictions.TemplateReferencing, "", "Strict", "Secure")
	atLeast(r, "initialDelay", c.InitialDelay.Duration, 0)
	atLeast(r, "failedPodRestart.maxRestarts", c.FailedPodRestart.MaxRestarts, 0)
	r.container("mainContainer", c.MainContainer)
	r.container("executor", c.Executor)
	if c.PodGCGracePeriodSeconds != nil {
		atLeast(r, "podGCGracePeriodSeconds", *c.PodGCGracePeriodSeconds, 0)
	}
	atLeast(r, "podGCDeleteDelayDuration", c.PodGCDeleteDelayDuration.Duration, 0)
	if policy := c.RetentionPolicy; policy != nil {
		atLeast(r, "retentionPolicy.completed", policy.Completed, 0)
		atLeast(r, "retentionPolicy.failed", policy.Failed, 0)
		atLeast(r, "retentionPolicy.errored", policy.Errored, 0)
	}
	c.Metrics.check(r)
	c.Sluice.check(r)
}

// warnOfRetention names the counts that were left out, since they keep nothing. A 0 that is written is meant.
func (c *Config) warnOfRetention(r *findings, data map[string]string) {
	var written struct {
		RetentionPolicy struct{ Completed, Failed, Errored json.RawMessage }
	}
	if c.RetentionPolicy == nil || json.Unmarshal(r.document(data), &written) != nil {
		return
	}
	warn := func(count json.RawMessage, key, phase string) {
		if count == nil || string(count) == "null" {
			r.warn("retentionPolicy."+key, "is left out, which counts as 0: every workflow in the phase "+phase+
				" is deleted at once; give the number to keep, or 0 if that is meant")
		}
	}
	warn(written.RetentionPolicy.Completed, "completed", "Succeeded")
	warn(written.RetentionPolicy.Failed, "failed", "Failed")
	warn(written.RetentionPolicy.Errored, "errored", "Error")
}

func (m *Metrics) check(r *findings) {
	r.valid("metricsConfig.port", validation.IsValidPortNum(m.Port))
	if !strings.HasPrefix(m.Path, "/") {
		r.refuse("metricsConfig.path", `must start with "/"`, "")
	}
	r.oneOf("metricsConfig.temporality", m.Temporality, "", "Cumulative", "Delta")
	for _, name := range slices.Sorted(maps.Keys(m.Modifiers)) {
		buckets := m.Modifiers[name].HistogramBuckets
		if !slices.IsSorted(buckets) || len(slices.Compact(slices.Clone(buckets))) < len(buckets) {
			r.refuse("metricsConfig.modifiers."+name+".histogramBuckets", "must be in rising order", "")
		}
	}
}

func (s *Sluice) check(r *findings) {
	atLeast(r, "sluice.metricsScanInterval", s.MetricsScanInterval.Duration, shortestPeriod)
	atLeast(r, "sluice.resyncPeriod", s.ResyncPeriod.Duration, shortestPeriod)
	if s.OverlapScanInterval.Duration != 0 {
		atLeast(r, "sluice.overlapScanInterval", s.OverlapScanInterval.Duration, shortestPeriod)
	}
	r.oneOf("sluice.cacheNamespace", s.CacheNamespace, CacheInController, CacheInWorkflow)
	atLeast(r, "sluice.eventBudget.perSecond", s.EventBudget.PerSecond, 0)
	atLeast(r, "sluice.eventBudget.burst", s.EventBudget.Burst, 0)
}

// container catches the common slips for which the API server would refuse every pod.
func (r *findings) container(field string, container *corev1.Container) {
	if container == nil {
		return
	}
	r.oneOf(field+".imagePullPolicy", string(container.ImagePullPolicy), "", "Always", "IfNotPresent", "Never")
	for i, variable := range container.Env {
		at := fmt.Sprintf("%s.env[%d]", field, i)
		r.valid(at+".name", validation.IsRelaxedEnvVarName(variable.Name))
		if variable.Value != "" && variable.ValueFrom != nil {
			r.refuse(at, "has both value and valueFrom", "")
		}
	}
	requests, limits := container.Resources.Requests, container.Resources.Limits
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		request, at := requests[name], field+".resources.requests."+string(name)
		if limit, limited := limits[name]; request.Sign() < 0 {
			r.refuse(at, "must be at least 0", "")
		} else if limited && request.Cmp(limit) > 0 {
			r.refuse(at, "is above its limit", "")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		if limit := limits[name]; limit.Sign() < 0 {
			r.refuse(field+".resources.limits."+string(name), "must be at least 0", "")
		}
	}
}

func atLeast[T cmp.Ordered](r *findings, field string, value, least T) {
	if value < least {
		r.refuse(field, fmt.Sprintf("must be at least %v, not %v", least, value), "")
	}
}

func (r *findings) oneOf(field, value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		names := slices.DeleteFunc(allowed, func(name string) bool { return name == "" })
		r.refuse(field, "must be one of "+strings.Join(names, ", "), suggest.DidYouMean(value, names))
	}
}

func (r *findings) valid(field string, causes []string) {
	if len(causes) > 0 {
		r.refuse(field, causes[0], "")
	}
}
