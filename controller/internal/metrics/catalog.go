package metrics

import "strings"

// Names that Argo has keep its prefix, its labels and its lack of suffixes. The others follow Prometheus's rules.
const (
	argoPrefix   = "argo_workflows_"
	sluicePrefix = "sluice_"
)

// The most series that one metric may have. Locks get fewer, since their names are often computed.
const (
	maxSeries     = 5000
	maxLockSeries = 500
)

var (
	quickBuckets = []float64{.001, .005, .01, .025, .05, .1, .2, .5, 1, 2, 5, 10, 20, 60, 180}
	slowBuckets  = []float64{.01, .1, 1, 5, 15, 60, 300, 900, 3600, 14400, 86400}
)

type catalog struct {
	all []*family

	workflows, pods, conditions, workflowPhases, podPhases, podRestarts, podsMissing *family
	templateTriggered, templateRuntime, cronTriggered, cronPolicy, cronMissed        *family
	lockLimit, lockUsed, locksHeld, locksPending, locksTaken, lockWait               *family
	lockRate, lockRateWindow, lockRateUsed                                           *family
	queueDepth, queueAdds, queueLatency, queueDuration, queueRetries                 *family
	queueLongest, queueUnfinished, workersBusy, passDuration                         *family
	requests, requestDuration, clientThrottle, podThrottle                           *family
	configGeneration, configValid, configRejected, defaultsRefused, lockUnreadable   *family
	watches, watchesConnected, watchesBroken, watchErrors, databaseUp                *family
	version, leader, errors, logs, eventsDropped, collected, memoSaves, memoEvicted  *family
}

func (c *catalog) define(k kind, name, labels, help string, buckets ...float64) *family {
	f := &family{
		name: name, help: help, kind: k, labels: strings.Fields(labels), buckets: buckets,
		maxSeries: maxSeries, series: map[string]*series{},
	}
	if strings.Contains(labels, "lock_name") {
		f.maxSeries = maxLockSeries
	}
	c.all = append(c.all, f)
	return f
}

func newCatalog() *catalog {
	c := &catalog{}
	c.defineWork()
	c.defineLocks()
	c.defineQueues()
	c.defineHealth()
	return c
}

func (c *catalog) defineWork() {
	const a, s = argoPrefix, sluicePrefix
	c.workflows = c.define(gauge, a+"gauge", "phase", "Workflows in each phase.")
	c.pods = c.define(gauge, a+"pods_gauge", "phase", "Pods of workflows that are pending or running.")
	c.conditions = c.define(gauge, a+"workflow_condition", "type status", "Running workflows with and without a running pod.")
	c.workflowPhases = c.define(counter, a+"total_count", "phase namespace", "Workflows that entered each phase.")
	c.podPhases = c.define(counter, a+"pods_total_count", "phase namespace", "Pods that entered each phase.")
	c.podRestarts = c.define(counter, a+"pod_restarts_total", "reason condition namespace",
		"Pods made again because they failed before they ran.")
	c.podsMissing = c.define(counter, a+"pod_missing", "node_phase recently_started", "Pods that vanished before they ended.")
	c.templateTriggered = c.define(counter, a+"workflowtemplate_triggered_total", "name namespace cluster_scope phase",
		"Workflows of a workflowTemplateRef that entered each phase.")
	c.templateRuntime = c.define(histogram, a+"workflowtemplate_runtime", "name namespace cluster_scope",
		"Seconds that workflows of a workflowTemplateRef ran.", slowBuckets...)
	c.cronTriggered = c.define(counter, a+"cronworkflows_triggered_total", "name namespace", "Workflows started by a CronWorkflow.")
	c.cronPolicy = c.define(counter, a+"cronworkflows_concurrencypolicy_triggered", "name namespace concurrency_policy",
		"Ticks that met an active run under Forbid or Replace.")
	c.cronMissed = c.define(counter, s+"cronworkflows_missed_total", "name namespace",
		"Times that a CronWorkflow's latest tick was found too late to run.")
	c.collected = c.define(counter, s+"workflows_collected_total", "reason", "Finished workflows deleted, by reason: ttl, retention or history.")
	c.memoSaves = c.define(counter, s+"memoization_saves_total", "result", "Results given to a memoization cache, saved or dropped.")
	c.memoEvicted = c.define(counter, s+"memoization_evictions_total", "", "Entries removed from a full memoization cache.")
}

func (c *catalog) defineLocks() {
	const a, s, lock = argoPrefix, sluicePrefix, "type storage lock_name namespace"
	c.locksHeld = c.define(gauge, a+"locks_held", lock, "Holders of a lock.")
	c.locksPending = c.define(gauge, a+"locks_pending", lock, "Waiters for a lock.")
	c.locksTaken = c.define(counter, a+"locks_taken_total", lock, "Grants of a lock.")
	c.lockLimit = c.define(gauge, s+"lock_limit", lock, "Slots of a lock. It is left out while unlimited or unreadable.")
	c.lockUnreadable = c.define(gauge, s+"lock_limit_unreadable", lock, "1 while the limit of a lock in use cannot be read.")
	c.lockUsed = c.define(gauge, s+"lock_slots_used", lock, "Slots of a lock in use, with weights counted.")
	c.lockRate = c.define(gauge, s+"lock_rate_limit", lock, "Slots that a lock's rate grants in one window.")
	c.lockRateWindow = c.define(gauge, s+"lock_rate_window_seconds", lock, "Length of the window of a lock's rate.")
	c.lockRateUsed = c.define(gauge, s+"lock_rate_used", lock, "Slots granted within the window of a lock's rate.")
	c.lockWait = c.define(histogram, s+"lock_wait_seconds", lock, "Time from asking for a lock to its grant.", slowBuckets...)
}

func (c *catalog) defineQueues() {
	const a, queue = argoPrefix, "queue_name"
	c.queueDepth = c.define(gauge, a+"queue_depth_gauge", queue, "Keys waiting in a work queue.")
	c.queueAdds = c.define(counter, a+"queue_adds_count", queue, "Keys added to a work queue.")
	c.queueLatency = c.define(histogram, a+"queue_latency", queue, "Seconds that a key waited for a worker.", quickBuckets...)
	c.queueDuration = c.define(histogram, a+"queue_duration", queue, "Seconds that a worker spent on a key.", quickBuckets...)
	c.queueRetries = c.define(counter, a+"queue_retries", queue, "Keys put back into a work queue for later.")
	c.queueLongest = c.define(gauge, a+"queue_longest_running", queue, "Seconds that the slowest worker has spent on its key.")
	c.queueUnfinished = c.define(gauge, a+"queue_unfinished_work", queue, "Seconds that all workers have spent on their keys.")
	c.workersBusy = c.define(gauge, a+"workers_busy_count", "worker_type", "Workers that are at work on a key.")
	c.passDuration = c.define(histogram, a+"operation_duration_seconds", "", "Time of one pass over a workflow.", quickBuckets...)
}

func (c *catalog) defineHealth() {
	const a, s, request = argoPrefix, sluicePrefix, "kind verb status_code"
	c.requests = c.define(counter, a+"k8s_request_total", request, "Requests to the API server.")
	c.requestDuration = c.define(histogram, a+"k8s_request_duration", request,
		"Seconds until the API server began its reply.", quickBuckets...)
	c.clientThrottle = c.define(histogram, a+"client_rate_limiter_latency", "", "Seconds that a request waited for --qps.", quickBuckets...)
	c.podThrottle = c.define(histogram, a+"resource_rate_limiter_latency", "",
		"Seconds that a pod waited for resourceRateLimit.", quickBuckets...)
	c.configGeneration = c.define(gauge, s+"config_generation", "", "Configs applied since the start.")
	c.configValid = c.define(gauge, s+"config_valid", "", "1 while the config in force is what its ConfigMap says.")
	c.configRejected = c.define(counter, s+"config_rejected_total", "", "Edits of the config that were refused.")
	c.defaultsRefused = c.define(gauge, s+"namespace_defaults_refused", "namespace configmap",
		"1 while the latest edit of a namespace's workflow defaults is refused.")
	c.watches = c.define(gauge, s+"watches", "watch", "Watches that should be open.")
	c.watchesConnected = c.define(gauge, s+"watches_connected", "watch", "Watches that are open.")
	c.watchesBroken = c.define(gauge, s+"watches_broken", "watch", "Watches that lack a permission or a CRD.")
	c.watchErrors = c.define(counter, s+"watch_errors_total", "watch", "List and watch requests that failed.")
	c.databaseUp = c.define(gauge, s+"database_up", "section", "1 while the database of a section of the config can be used.")
	c.version = c.define(counter, a+"version", "version go_version platform", "Always 1. The labels describe the build.")
	c.leader = c.define(gauge, a+"is_leader", "", "1 on the controller that holds the lease.")
	c.errors = c.define(counter, a+"error_count", "cause", "Errors of the controller, by cause.")
	c.logs = c.define(counter, a+"log_messages", "level", "Log lines at the levels info, warning and error.")
	c.eventsDropped = c.define(counter, s+"events_dropped_total", "reason", "Events that were not sent.")
}
