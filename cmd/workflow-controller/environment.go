package main

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/cmd/workflow-controller/internal/election"
)

// idleVariables are read by Argo's controller and mean nothing here. They must not stop a takeover.
var idleVariables = []struct {
	why   string
	names []string
}{
	{"every event is acted on at once", []string{
		"DEFAULT_REQUEUE_TIME", "SEMAPHORE_NOTIFY_DELAY", "CRON_SYNC_PERIOD", "WORKFLOW_GC_PERIOD",
		"ALL_POD_CHANGES_SIGNIFICANT", "INDEX_WORKFLOW_SEMAPHORE_KEYS",
	}},
	{"the config and the limits are always watched", []string{"WATCH_CONTROLLER_SEMAPHORE_CONFIGMAPS"}},
	{"a pass is bounded by its work, and retries are not tunable", []string{
		"MAX_OPERATION_TIME", "RETRY_BACKOFF_DURATION", "RETRY_BACKOFF_FACTOR", "RETRY_BACKOFF_STEPS",
	}},
	{"a missing pod or result is confirmed by a read, not by waiting", []string{
		"RECENTLY_STARTED_POD_DURATION", "RECENTLY_DELETED_POD_DURATION", "TASK_RESULT_TIMEOUT_DURATION",
	}},
	{"a pass never reads a version older than the last write", []string{"INFORMER_WRITE_BACK"}},
	{"a cache evicts entries when it is full", []string{"CACHE_GC_PERIOD", "CACHE_GC_AFTER_NOT_HIT_DURATION"}},
	{"nodes are always written with gzip", []string{"WORKFLOW_COMPRESSION_LEVEL", "GZIP_IMPLEMENTATION"}},
	{"the archive is swept each hour, or each archiveTTL if that is shorter", []string{"ARCHIVED_WORKFLOW_GC_PERIOD"}},
	{"estimates come from the workflows in the cluster", []string{"WORKFLOW_ESTIMATION_DB_QUERY_TIMEOUT_SECONDS"}},
	{"an agent stores each reply at once", []string{"ARGO_AGENT_PATCH_RATE"}},
	{"there is no OpenTelemetry export", []string{
		"ARGO_TRACE", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
		"OTEL_EXPORTER_OTLP_PROTOCOL", "OTEL_EXPORTER_OTLP_METRICS_PROTOCOL",
	}},
	{"this is not configurable", []string{
		"ARGO_PROGRESS_PATCH_TICK_DURATION", "ARGO_PROGRESS_FILE_TICK_DURATION", "ARGO_REMOVE_PVC_PROTECTION_FINALIZER",
		"BUBBLE_ENTRY_TEMPLATE_ERR", "EXPRESSION_TEMPLATES", "EVENT_AGGREGATION_WITH_ANNOTATIONS",
		"OPERATION_DURATION_METRIC_BUCKET_COUNT", "PROMETHEUS_LEGACY_NAME_VALIDATION_SCHEME", "RETRY_HOST_NAME_LABEL_KEY",
		"WF_DEL_PROPAGATION_POLICY", "WORKFLOW_USER_OVERRIDE_ALLOWLIST",
	}},
}

// readEnvironment reads the variables that have no flag.
func (s *settings) readEnvironment() {
	c := &s.controller
	c.PodNames = cmp.Or(getenv("POD_NAMES"), v1alpha1.PodNamesV2)
	s.oneOf("POD_NAMES", c.PodNames, v1alpha1.PodNamesV1, v1alpha1.PodNamesV2)
	c.NoPodFinalizer = !s.boolean("ARGO_POD_STATUS_CAPTURE_FINALIZER", true)
	c.NoArtifactGC = !s.boolean("ARGO_ARTIFACT_GC_ENABLED", true)
	c.UnlimitedDepth = s.boolean("DISABLE_MAX_RECURSION", false)
	c.NoEstimates = s.boolean("SKIP_WORKFLOW_DURATION_ESTIMATION", false)
	c.AlwaysOffload = getenv("ALWAYS_OFFLOAD_NODE_STATUS") == "true" // As in Argo, no other spelling counts.
	c.OffloadTTL = s.duration("OFFLOAD_NODE_STATUS_TTL", 5*time.Minute)
	c.StallAge = s.duration("HEALTHZ_AGE", 5*time.Minute)
	c.MaxWorkflowBytes = variable(s, "MAX_WORKFLOW_SIZE", 0, "a number of bytes above 0", func(text string) (int, bool) {
		size, err := strconv.Atoi(text)
		return size, err == nil && size > 0
	})
	c.TransientErrors = variable(s, "TRANSIENT_ERROR_PATTERN", nil, "a regular expression", func(text string) (*regexp.Regexp, bool) {
		pattern, err := regexp.Compile(text)
		return pattern, err == nil
	})
	s.profiling = s.boolean("ARGO_PPROF", false)
	s.minTLS = variable(s, "TLS_MIN_VERSION", tls.VersionTLS12, "771 (TLS 1.2) or 772 (TLS 1.3)", func(text string) (uint16, bool) {
		version, err := strconv.ParseUint(text, 10, 16)
		return uint16(version), err == nil && (version == tls.VersionTLS12 || version == tls.VersionTLS13)
	})
	s.readElection()
	s.readAgent()

	if algorithm := getenv("WORKFLOW_COMPRESSION_ALGORITHM"); algorithm != "" && algorithm != "gzip" {
		s.warn("WORKFLOW_COMPRESSION_ALGORITHM has no effect: nodes are read in any of Argo's formats, and written with gzip")
	}
	for _, group := range idleVariables {
		for _, name := range group.names {
			if getenv(name) != "" {
				s.warn("%s has no effect: %s", name, group.why)
			}
		}
	}
}

func (s *settings) readAgent() {
	c := &s.controller
	c.AgentWorkers = variable(s, "ARGO_AGENT_TASK_WORKERS", 0, "a number above 0", func(text string) (int, bool) {
		count, err := strconv.Atoi(text)
		return count, err == nil && count > 0
	})
	c.AgentLimits = corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		limit := variable(s, "ARGO_AGENT_"+strings.ToUpper(string(name))+"_LIMIT", nil, "a quantity above 0", func(text string) (*resource.Quantity, bool) {
			limit, err := resource.ParseQuantity(text)
			return &limit, err == nil && limit.Sign() > 0
		})
		if limit != nil {
			c.AgentLimits[name] = *limit
		}
	}
}

func (s *settings) readElection() {
	// As in Argo, no other spelling turns the election off.
	disable := getenv("LEADER_ELECTION_DISABLE")
	s.noElection = disable == "true"
	if !slices.Contains([]string{"", "true", "false"}, disable) {
		s.warn(`LEADER_ELECTION_DISABLE has no effect: it is %q, and only "true" turns the election off`, disable)
	}
	if s.identity = getenv("LEADER_ELECTION_IDENTITY"); s.identity == "" {
		host, _ := os.Hostname() // The random part alone makes it unique.
		s.identity = host + "_" + rand.Text()[:8]
	}
	s.timing = election.Timing{
		LeaseDuration: s.duration("LEADER_ELECTION_LEASE_DURATION", 15*time.Second),
		RenewDeadline: s.duration("LEADER_ELECTION_RENEW_DEADLINE", 10*time.Second),
		RetryPeriod:   s.duration("LEADER_ELECTION_RETRY_PERIOD", 5*time.Second),
	}
	if t := s.timing; !s.noElection && (t.LeaseDuration <= t.RenewDeadline || t.RenewDeadline <= t.RetryPeriod) {
		s.refuse("LEADER_ELECTION_LEASE_DURATION (%v) must be longer than LEADER_ELECTION_RENEW_DEADLINE (%v), and that longer than LEADER_ELECTION_RETRY_PERIOD (%v)",
			t.LeaseDuration, t.RenewDeadline, t.RetryPeriod)
	}
}

func (s *settings) boolean(name string, unset bool) bool {
	return variable(s, name, unset, "true or false", func(text string) (bool, bool) {
		value, err := strconv.ParseBool(text)
		return value, err == nil
	})
}

func (s *settings) duration(name string, unset time.Duration) time.Duration {
	return variable(s, name, unset, `a duration above 0, such as "15s"`, func(text string) (time.Duration, bool) {
		value, err := time.ParseDuration(text)
		return value, err == nil && value > 0
	})
}

func variable[T any](s *settings, name string, unset T, expected string, parse func(string) (T, bool)) T {
	text := getenv(name)
	if text == "" {
		return unset
	}
	value, ok := parse(text)
	if !ok {
		s.refuse("%s: %q is not %s", name, text, expected)
		return unset
	}
	return value
}

func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }
