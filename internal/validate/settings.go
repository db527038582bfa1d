package validate

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lockspec"
)

// settings checks the parts of a spec that hold whichever templates it has.
func (c *checker) settings(at *path, spec *v1alpha1.WorkflowSpec) {
	c.refuseInSpec(at, spec)
	atLeast(c, at.field("parallelism"), spec.Parallelism, 1)
	oneOf(c, at.field("shutdown"), spec.Shutdown, v1alpha1.ShutdownStop, v1alpha1.ShutdownTerminate)
	c.locks(at, spec.Synchronization)
	c.retry(at.field("retryStrategy"), spec.RetryStrategy)
	c.podResources(at.field("podResources"), spec.PodResources)
	c.podMetadata(at.field("podMetadata"), spec.PodMetadata)
	c.podGC(at.field("podGC"), spec.PodGC)
	if gc := spec.VolumeClaimGC; gc != nil {
		oneOf(c, at.field("volumeClaimGC").field("strategy"), gc.Strategy, v1alpha1.VolumeClaimGCOnCompletion, v1alpha1.VolumeClaimGCOnSuccess)
	}
	for i := range spec.VolumeClaimTemplates {
		c.required(at.item("volumeClaimTemplates", i).field("metadata").field("name"), spec.VolumeClaimTemplates[i].Name)
	}
	if meta := spec.WorkflowMetadata; meta != nil {
		c.workflowMetadata(at.field("workflowMetadata"), meta)
	}
	if spec.TemplateDefaults != nil {
		c.templateSettings(at.field("templateDefaults"), spec.TemplateDefaults)
	}
}

// templateSettings checks what holds for a partial template too.
func (c *checker) templateSettings(at *path, t *v1alpha1.Template) {
	c.refuseInTemplate(at, t)
	c.sharedSettings(at, t)
}

func (c *checker) sharedSettings(at *path, t *v1alpha1.Template) {
	atLeast(c, at.field("parallelism"), t.Parallelism, 1)
	c.count(at.field("activeDeadlineSeconds"), t.ActiveDeadlineSeconds)
	c.durationWithUnit(at.field("timeout"), t.Timeout)
	c.duration(at.field("pendingTimeout"), t.PendingTimeout)
	c.locks(at, t.Synchronization)
	c.annotations(at.field("annotations"), t.Annotations, lockspec.OnTemplate)
	c.labels(at.field("metadata").field("labels"), t.Metadata.Labels)
	c.annotations(at.field("metadata").field("annotations"), t.Metadata.Annotations, lockspec.OnTemplate)
	c.retry(at.field("retryStrategy"), t.RetryStrategy)
	c.podResources(at.field("podResources"), t.PodResources)
	c.metrics(at.field("metrics"), t.Metrics)
	for i := range t.InitContainers {
		c.required(at.item("initContainers", i).field("name"), t.InitContainers[i].Name)
	}
}

func (c *checker) locks(owner *path, sync *v1alpha1.Synchronization) {
	if sync == nil {
		return
	}
	for _, problem := range lockspec.Check(c.namespace, sync) {
		if !strings.HasSuffix(problem.Field, ".database") { // refuseInLocks reports those.
			c.add(owner.field("synchronization").below(problem.Field), problem.Message, "")
		}
	}
}

func (c *checker) retry(at *path, retry *v1alpha1.RetryStrategy) {
	if retry == nil {
		return
	}
	c.count(at.field("limit"), retry.Limit)
	oneOf(c, at.field("retryPolicy"), retry.RetryPolicy,
		v1alpha1.RetryAlways, v1alpha1.RetryOnFailure, v1alpha1.RetryOnError, v1alpha1.RetryOnTransientError)
	c.expression(at.field("expression"), retry.Expression)
	if backoff := retry.Backoff; backoff != nil {
		at = at.field("backoff")
		c.duration(at.field("duration"), backoff.Duration)
		c.duration(at.field("maxDuration"), backoff.MaxDuration)
		c.duration(at.field("cap"), backoff.Cap)
		c.count(at.field("factor"), backoff.Factor)
	}
}

func (c *checker) podResources(at *path, resources *corev1.ResourceRequirements) {
	if resources == nil {
		return
	}
	if len(resources.Claims) > 0 {
		c.add(at.field("claims"), "may not be set for a whole pod", "set it on the container")
	}
	check := func(at *path, list corev1.ResourceList) {
		for _, name := range sortedKeys(list) {
			if name != corev1.ResourceCPU && name != corev1.ResourceMemory && !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
				c.add(at.field(string(name)), "only cpu, memory and hugepages-* may be set for a whole pod", "set it on the container")
			}
		}
	}
	check(at.field("limits"), resources.Limits)
	check(at.field("requests"), resources.Requests)
}

func (c *checker) podMetadata(at *path, meta *v1alpha1.Metadata) {
	if meta == nil {
		return
	}
	c.labels(at.field("labels"), meta.Labels)
	for _, key := range sortedKeys(meta.Annotations) {
		c.metadataKey(at.field("annotations").field(key), strings.ToLower(key))
		if strings.HasPrefix(key, lockspec.Prefix) {
			c.add(at.field("annotations").field(key), "has no effect on pods", "put it on the workflow or on a template")
		}
	}
}

func (c *checker) workflowMetadata(at *path, meta *v1alpha1.WorkflowMetadata) {
	c.labels(at.field("labels"), meta.Labels)
	c.annotations(at.field("annotations"), meta.Annotations, lockspec.OnWorkflow)
	for _, key := range sortedKeys(meta.LabelsFrom) {
		label := at.field("labelsFrom").field(key)
		c.metadataKey(label, key)
		c.required(label.field("expression"), meta.LabelsFrom[key].Expression)
		c.expression(label.field("expression"), meta.LabelsFrom[key].Expression)
	}
}

func (c *checker) podGC(at *path, gc *v1alpha1.PodGC) {
	if gc == nil {
		return
	}
	oneOf(c, at.field("strategy"), gc.Strategy, v1alpha1.PodGCOnPodCompletion, v1alpha1.PodGCOnPodSuccess,
		v1alpha1.PodGCOnWorkflowCompletion, v1alpha1.PodGCOnWorkflowSuccess)
	c.duration(at.field("deleteDelayDuration"), gc.DeleteDelayDuration)
	if _, err := metav1.LabelSelectorAsSelector(gc.LabelSelector); err != nil {
		c.add(at.field("labelSelector"), clip(err.Error()), "")
	}
}

func (c *checker) metrics(owner *path, metrics *v1alpha1.Metrics) {
	if metrics == nil {
		return
	}
	for i := range metrics.Prometheus {
		metric, at := &metrics.Prometheus[i], owner.item("prometheus", i)
		c.metricName(at.field("name"), metric.Name)
		for j, label := range metric.Labels {
			c.metricName(at.item("labels", j).field("key"), label.Key)
		}
		c.required(at.field("help"), metric.Help)
		c.when(at.field("when"), metric.When)
		c.metricValue(at, metric)
	}
}

func (c *checker) metricName(at *path, name string) {
	c.required(at, name)
	if literal(name) && (!consistsOf(name, "_") || isDigit(name[0])) {
		c.add(at, fmt.Sprintf("%q must consist of letters, digits and '_', and not start with a digit", clip(name)), "")
	}
}

func (c *checker) metricValue(at *path, metric *v1alpha1.Prometheus) {
	if countSet(metric.Gauge != nil, metric.Counter != nil, metric.Histogram != nil) != 1 {
		c.add(at, "must have exactly one of gauge, counter and histogram", "")
	}
	if gauge := metric.Gauge; gauge != nil {
		c.required(at.field("gauge").field("value"), gauge.Value)
		oneOf(c, at.field("gauge").field("operation"), gauge.Operation, v1alpha1.GaugeSet, v1alpha1.GaugeAdd, v1alpha1.GaugeSub)
		if isTrue(gauge.Realtime) && strings.Contains(gauge.Value, "resourcesDuration.") {
			c.add(at.field("gauge").field("value"), "resourcesDuration is not known in real time", "")
		}
	}
	if metric.Counter != nil {
		c.required(at.field("counter").field("value"), metric.Counter.Value)
	}
	if metric.Histogram != nil {
		c.required(at.field("histogram").field("value"), metric.Histogram.Value)
	}
}
