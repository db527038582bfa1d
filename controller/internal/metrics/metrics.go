// Package metrics holds the controller's Prometheus metrics, and those that workflows define.
// Every metric has a bounded number of series.
//
// Encoding and serving are the Prometheus library's, but the series are not kept in its vectors. A vector fixes its
// labels when it is made, so an edit of metricsConfig.modifiers would reset every count, and it takes any number of
// series: 10,000 computed lock names make 10,000 there and 501 here. TestWhatPrometheusVectorsCannotDo shows both.
package metrics

import (
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/version"
)

// Metrics is a [prometheus.Collector]. All its methods may be called at once, and none blocks.
type Metrics struct {
	*catalog

	monitor     *informers.Monitor
	settings    atomic.Pointer[config.Config]
	defaults    atomic.Pointer[config.NamespaceDefaults]
	reconfigure chan struct{}
	scanning    sync.Mutex
	custom      custom
}

// New returns metrics that are yet to be registered. The monitor tells of the watches' health, and may be nil.
func New(monitor *informers.Monitor) *Metrics {
	m := &Metrics{catalog: newCatalog(), monitor: monitor, reconfigure: make(chan struct{}, 1)}
	m.custom.families, m.custom.running = map[string]*family{}, map[string]map[*series]*family{}
	m.settings.Store(config.Default())
	m.version.set(1, version.String(), runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
	// An alert on a counter's rise needs to have seen its zero.
	for _, f := range []*family{m.leader, m.configGeneration, m.configValid, m.configRejected, m.memoEvicted} {
		f.set(0)
	}
	for _, cause := range []Cause{CausePanic, CauseCronSpec, CauseCronSubmission} {
		m.errors.set(0, string(cause))
	}
	return m
}

// Configure applies a config at once: the scan's interval, metricsTTL and the modifiers.
func (m *Metrics) Configure(settings *config.Config) {
	m.custom.mu.Lock()
	defer m.custom.mu.Unlock()
	m.settings.Store(settings)
	m.configGeneration.set(float64(settings.Generation))
	m.configValid.set(1)
	for _, f := range m.all {
		f.modify(m.modifier(f.name))
	}
	for _, f := range m.custom.families {
		f.modify(m.modifier(f.name))
	}
	select {
	case m.reconfigure <- struct{}{}:
	default:
	}
}

func (m *Metrics) ttl() time.Duration { return time.Duration(m.settings.Load().Metrics.TTL) }

func (m *Metrics) modifier(name string) config.MetricModifier {
	modifiers := m.settings.Load().Metrics.Modifiers
	if modifier, ok := modifiers[name]; ok {
		return modifier
	}
	return modifiers[strings.TrimPrefix(name, argoPrefix)]
}

// Describe implements [prometheus.Collector]. It declares nothing, since names and labels change at run time.
func (m *Metrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements [prometheus.Collector].
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	if m.monitor != nil {
		for name, summary := range m.monitor.Summaries() {
			m.watches.set(float64(summary.Watches), name)
			m.watchesConnected.set(float64(summary.Connected), name)
			m.watchesBroken.set(float64(summary.Broken), name)
			m.watchErrors.set(float64(summary.Errors), name)
		}
	}
	var refused []informers.Key
	if defaults := m.defaults.Load(); defaults != nil {
		refused = defaults.Refused()
	}
	m.defaultsRefused.replace(func(add func(int, ...string)) {
		for _, key := range refused {
			add(1, key.Namespace, key.Name)
		}
	})
	now := time.Now()
	for _, f := range append(m.custom.live(now, m.ttl()), m.all...) {
		f.collect(out, now)
	}
}

// SetNamespaceDefaults names the defaults whose refused edits are reported. Only a leader has any; nil is none.
func (m *Metrics) SetNamespaceDefaults(defaults *config.NamespaceDefaults) {
	m.defaults.Store(defaults)
}

// SetLeader says whether this controller holds the lease.
func (m *Metrics) SetLeader(leading bool) { m.leader.set(number(leading)) }

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// ConfigReported counts an edit of the controller's ConfigMap. It suits [config.Options.OnReport].
func (m *Metrics) ConfigReported(report config.Report) {
	if report.Outcome == config.Refused {
		m.configRejected.add(1)
	}
	m.configValid.set(number(report.Outcome != config.Refused && report.Outcome != config.Deleted))
}

// Cause is a kind of error, by Argo's name for it.
type Cause string

// The causes.
const (
	CausePanic          Cause = "OperationPanic"
	CauseCronSpec       Cause = "CronWorkflowSpecError"
	CauseCronSubmission Cause = "CronWorkflowSubmissionError"
)

// Error counts an error.
func (m *Metrics) Error(cause Cause) { m.errors.add(1, string(cause)) }

// EventDropped counts an Event that was not sent.
func (m *Metrics) EventDropped(reason string) { m.eventsDropped.add(1, reason) }

// PassTook records the time of one pass over a workflow.
func (m *Metrics) PassTook(duration time.Duration) { m.passDuration.observe(duration) }

// RequestThrottled records a wait for the client's rate limit.
func (m *Metrics) RequestThrottled(waited time.Duration) { m.clientThrottle.observe(waited) }

// PodThrottled records a wait for resourceRateLimit.
func (m *Metrics) PodThrottled(waited time.Duration) { m.podThrottle.observe(waited) }

// WorkflowEntered counts a workflow that was just stored in a new phase.
func (m *Metrics) WorkflowEntered(workflow *v1alpha1.Workflow) {
	status := &workflow.Status
	m.workflowPhases.add(1, string(status.Phase), workflow.Namespace)
	ref := workflow.Spec.WorkflowTemplateRef
	if ref == nil {
		return
	}
	clusterScope := strconv.FormatBool(ref.ClusterScope)
	m.templateTriggered.add(1, ref.Name, workflow.Namespace, clusterScope, string(status.Phase))
	if !status.StartedAt.IsZero() && !status.FinishedAt.IsZero() {
		m.templateRuntime.observe(status.FinishedAt.Sub(status.StartedAt.Time), ref.Name, workflow.Namespace, clusterScope)
	}
}

// PodEntered counts a pod that was seen in a new phase.
func (m *Metrics) PodEntered(pod *corev1.Pod) {
	m.podPhases.add(1, string(pod.Status.Phase), pod.Namespace)
}

// PodRestarted counts a pod that is made again because it failed before it ran.
func (m *Metrics) PodRestarted(pod *corev1.Pod) {
	condition := ""
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.DisruptionTarget {
			condition = c.Reason
		}
	}
	m.podRestarts.add(1, pod.Status.Reason, condition, pod.Namespace)
}

// PodMissing counts a node whose pod vanished before it ended.
func (m *Metrics) PodMissing(node *v1alpha1.NodeStatus) {
	const recently = 10 * time.Second
	m.podsMissing.add(1, string(node.Phase), strconv.FormatBool(time.Since(node.StartedAt.Time) <= recently))
}

// LockGranted counts a grant, and how long it was waited for.
func (m *Metrics) LockGranted(lock semaphore.Name, waited time.Duration) {
	labels := lockLabels(lock)
	m.locksTaken.add(1, labels...)
	m.lockWait.observe(max(waited, 0), labels...)
}

func lockLabels(lock semaphore.Name) []string {
	kind, storage := "semaphore", "configmap"
	if lock.IsMutex() {
		kind = "mutex"
	}
	if lock.InDatabase() {
		storage = "database"
	}
	return []string{kind, storage, lock.Short(), lock.Namespace()}
}

// DatabaseUp says whether the database of a section of the config can be used.
func (m *Metrics) DatabaseUp(section string, up bool) { m.databaseUp.set(number(up), section) }

// ForgetDatabase is for a section that is no longer in use.
func (m *Metrics) ForgetDatabase(section string) { m.databaseUp.remove(section) }

// CronTriggered counts a workflow that a CronWorkflow started.
func (m *Metrics) CronTriggered(cron *v1alpha1.CronWorkflow) {
	m.cronTriggered.add(1, cron.Name, cron.Namespace)
}

// CronPolicyApplied counts a tick that met an active run.
func (m *Metrics) CronPolicyApplied(cron *v1alpha1.CronWorkflow) {
	m.cronPolicy.add(1, cron.Name, cron.Namespace, string(cron.Spec.ConcurrencyPolicy))
}

// CronMissed counts a tick that was found too late to run.
func (m *Metrics) CronMissed(cron *v1alpha1.CronWorkflow) {
	m.cronMissed.add(1, cron.Name, cron.Namespace)
}

// WorkflowCollected counts a finished workflow that was deleted.
func (m *Metrics) WorkflowCollected(reason string) { m.collected.add(1, reason) }

// Memoized counts the outcome of one write to a memoization cache.
func (m *Metrics) Memoized(saved, dropped, evicted int) {
	m.memoSaves.add(float64(saved), "saved")
	m.memoSaves.add(float64(dropped), "dropped")
	m.memoEvicted.add(float64(evicted))
}
