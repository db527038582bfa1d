package validate

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lockspec"
)

// settings checks the parts of a spec that hold whichever templates it has.
func (f *findings) settings(at *path, spec *v1alpha1.WorkflowSpec) {
	f.executorPlugins(at, spec)
	f.artifactSettings(at, spec)
	atLeast(f, at.field("parallelism"), spec.Parallelism, 1)
	oneOf(f, at.field("shutdown"), spec.Shutdown, v1alpha1.ShutdownStop, v1alpha1.ShutdownTerminate)
	f.locks(at, spec.Synchronization)
	f.retry(at.field("retryStrategy"), spec.RetryStrategy)
	f.podResources(at.field("podResources"), spec.PodResources)
	f.podMetadata(at.field("podMetadata"), spec.PodMetadata)
	f.podGC(at.field("podGC"), spec.PodGC)
	if gc := spec.VolumeClaimGC; gc != nil {
		oneOf(f, at.field("volumeClaimGC").field("strategy"), gc.Strategy, v1alpha1.VolumeClaimGCOnCompletion, v1alpha1.VolumeClaimGCOnSuccess)
	}
	for i := range spec.VolumeClaimTemplates {
		f.required(at.item("volumeClaimTemplates", i).field("metadata").field("name"), spec.VolumeClaimTemplates[i].Name)
	}
	if meta := spec.WorkflowMetadata; meta != nil {
		f.workflowMetadata(at.field("workflowMetadata"), meta)
	}
	if spec.TemplateDefaults != nil {
		f.templateSettings(at.field("templateDefaults"), spec.TemplateDefaults)
	}
}

// templateSettings checks what holds for a partial template too.
func (f *findings) templateSettings(at *path, t *v1alpha1.Template) {
	f.sidecarFields(at, t)
	f.sharedSettings(at, t)
}

func (f *findings) sharedSettings(at *path, t *v1alpha1.Template) {
	atLeast(f, at.field("parallelism"), t.Parallelism, 1)
	f.count(at.field("activeDeadlineSeconds"), t.ActiveDeadlineSeconds)
	f.durationWithUnit(at.field("timeout"), t.Timeout)
	f.duration(at.field("pendingTimeout"), t.PendingTimeout)
	f.locks(at, t.Synchronization)
	f.lockPolicy(at, t.Synchronization, t.Annotations, t.Metadata.Annotations)
	f.annotations(at.field("annotations"), t.Annotations, lockspec.OnTemplate)
	f.labels(at.field("metadata").field("labels"), t.Metadata.Labels)
	f.annotations(at.field("metadata").field("annotations"), t.Metadata.Annotations, lockspec.OnTemplate)
	f.retry(at.field("retryStrategy"), t.RetryStrategy)
	f.podResources(at.field("podResources"), t.PodResources)
	f.metrics(at.field("metrics"), t.Metrics)
	f.archiveLocation(at.field("archiveLocation"), t.ArchiveLocation)
	for i := range t.InitContainers {
		f.required(at.item("initContainers", i).field("name"), t.InitContainers[i].Name)
	}
}

func (f *findings) locks(owner *path, sync *v1alpha1.Synchronization) {
	if sync == nil {
		return
	}
	for _, problem := range lockspec.Check(f.namespace, sync) {
		f.add(owner.field("synchronization").below(problem.Field), problem.Message, "")
	}
}

func (f *findings) lockPolicy(owner *path, sync *v1alpha1.Synchronization, annotations ...map[string]string) {
	if sync == nil {
		return
	}
	if err := lockspec.CheckPolicy(sync, annotations...); err != nil {
		f.add(owner.field("synchronization"), "annotation "+err.Error(), "")
	}
}

func (f *findings) retry(at *path, retry *v1alpha1.RetryStrategy) {
	if retry == nil {
		return
	}
	f.count(at.field("limit"), retry.Limit)
	oneOf(f, at.field("retryPolicy"), retry.RetryPolicy,
		v1alpha1.RetryAlways, v1alpha1.RetryOnFailure, v1alpha1.RetryOnError, v1alpha1.RetryOnTransientError)
	f.expression(at.field("expression"), retry.Expression)
	if backoff := retry.Backoff; backoff != nil {
		at = at.field("backoff")
		f.duration(at.field("duration"), backoff.Duration)
		f.duration(at.field("maxDuration"), backoff.MaxDuration)
		f.duration(at.field("cap"), backoff.Cap)
		f.count(at.field("factor"), backoff.Factor)
	}
}

func (f *findings) podResources(at *path, resources *corev1.ResourceRequirements) {
	if resources == nil {
		return
	}
	if len(resources.Claims) > 0 {
		f.add(at.field("claims"), "may not be set for a whole pod", "set it on the container")
	}
	check := func(at *path, list corev1.ResourceList) {
		for _, name := range sortedKeys(list) {
			if name != corev1.ResourceCPU && name != corev1.ResourceMemory && !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
				f.add(at.field(string(name)), "only cpu, memory and hugepages-* may be set for a whole pod", "set it on the container")
			}
		}
	}
	check(at.field("limits"), resources.Limits)
	check(at.field("requests"), resources.Requests)
}

func (f *findings) podMetadata(at *path, meta *v1alpha1.Metadata) {
	if meta == nil {
		return
	}
	f.labels(at.field("labels"), meta.Labels)
	for _, key := range sortedKeys(meta.Annotations) {
		f.metadataKey(at.field("annotations").field(key), strings.ToLower(key))
		if strings.HasPrefix(key, lockspec.Prefix) {
			f.add(at.field("annotations").field(key), "has no effect on pods", "put it on the workflow or on a template")
		}
	}
}

func (f *findings) workflowMetadata(at *path, meta *v1alpha1.WorkflowMetadata) {
	f.labels(at.field("labels"), meta.Labels)
	f.annotations(at.field("annotations"), meta.Annotations, lockspec.OnWorkflow)
	for _, key := range sortedKeys(meta.LabelsFrom) {
		label := at.field("labelsFrom").field(key)
		f.metadataKey(label, key)
		f.required(label.field("expression"), meta.LabelsFrom[key].Expression)
		f.expression(label.field("expression"), meta.LabelsFrom[key].Expression)
	}
}

func (f *findings) podGC(at *path, gc *v1alpha1.PodGC) {
	if gc == nil {
		return
	}
	oneOf(f, at.field("strategy"), gc.Strategy, v1alpha1.PodGCOnPodCompletion, v1alpha1.PodGCOnPodSuccess,
		v1alpha1.PodGCOnWorkflowCompletion, v1alpha1.PodGCOnWorkflowSuccess)
	f.duration(at.field("deleteDelayDuration"), gc.DeleteDelayDuration)
	if _, err := metav1.LabelSelectorAsSelector(gc.LabelSelector); err != nil {
		f.add(at.field("labelSelector"), clip(err.Error()), "")
	}
}

func (f *findings) metrics(owner *path, metrics *v1alpha1.Metrics) {
	if metrics == nil {
		return
	}
	for i := range metrics.Prometheus {
		metric, at := &metrics.Prometheus[i], owner.item("prometheus", i)
		f.metricName(at.field("name"), metric.Name)
		for j, label := range metric.Labels {
			f.metricName(at.item("labels", j).field("key"), label.Key)
		}
		f.required(at.field("help"), metric.Help)
		f.when(at.field("when"), metric.When)
		f.metricValue(at, metric)
	}
}

func (f *findings) metricName(at *path, name string) {
	f.required(at, name)
	if literal(name) && (!consistsOf(name, "_") || isDigit(name[0])) {
		f.add(at, fmt.Sprintf("%q must consist of letters, digits and '_', and not start with a digit", clip(name)), "")
	}
}

func (f *findings) metricValue(at *path, metric *v1alpha1.Prometheus) {
	if countSet(metric.Gauge != nil, metric.Counter != nil, metric.Histogram != nil) != 1 {
		f.add(at, "must have exactly one of gauge, counter and histogram", "")
	}
	if gauge := metric.Gauge; gauge != nil {
		f.required(at.field("gauge").field("value"), gauge.Value)
		oneOf(f, at.field("gauge").field("operation"), gauge.Operation, v1alpha1.GaugeSet, v1alpha1.GaugeAdd, v1alpha1.GaugeSub)
		if ptr.Deref(gauge.Realtime, false) && strings.Contains(gauge.Value, "resourcesDuration.") {
			f.add(at.field("gauge").field("value"), "resourcesDuration is not known in real time", "")
		}
	}
	if metric.Counter != nil {
		f.required(at.field("counter").field("value"), metric.Counter.Value)
	}
	if metric.Histogram != nil {
		f.required(at.field("histogram").field("value"), metric.Histogram.Value)
	}
}
