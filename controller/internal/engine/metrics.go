package engine

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

func (p *pass) emitRunningMetrics(c *call, node *v1alpha1.NodeStatus) {
	if c.def.Metrics != nil && c.attempt == 0 {
		p.emitMetrics(c.def.Metrics, p.scopeIn(c), node)
	}
}

// emitMetrics samples all the metrics of an owner that has just finished, or the real-time ones of one that runs.
// The latter are listed on every pass, so that a new leader learns of them.
func (p *pass) emitMetrics(metrics *v1alpha1.Metrics, s scope, owner *v1alpha1.NodeStatus) {
	if metrics == nil {
		return
	}
	for _, metric := range metrics.Prometheus {
		realtime := metric.Gauge != nil && isSet(metric.Gauge.Realtime)
		if !realtime && !owner.Phase.Finished() {
			continue
		}
		if s.extra == nil {
			s.extra = p.metricVariables(owner)
		}
		if err := p.sample(metric, s, owner); err != nil {
			p.setCondition(v1alpha1.ConditionMetricsError, true, fmt.Sprintf("metric %q: %v", metric.Name, err))
		}
	}
}

func (p *pass) sample(metric v1alpha1.Prometheus, s scope, owner *v1alpha1.NodeStatus) error {
	if due, _, err := evalWhen(metric.When, s); err != nil || !due {
		return err
	}
	resolved, err := template.Apply(metric, s)
	if err != nil {
		return err
	}
	sample := MetricSample{Metric: resolved}
	if !owner.Phase.Finished() {
		sample.RunningSince, err = p.clockOf(metric.Gauge.Value, owner)
	} else if sample.Value, err = strconv.ParseFloat(strings.TrimSpace(metricValue(resolved)), 64); err != nil {
		err = errors.New("its value is not a number")
	}
	if err == nil {
		p.plan.Metrics = append(p.plan.Metrics, sample)
	}
	return err
}

// clockOf returns when the duration began that a real-time gauge follows.
func (p *pass) clockOf(value string, owner *v1alpha1.NodeStatus) (time.Time, error) {
	switch name, _ := wholeTag(value); name {
	case "duration":
		return owner.StartedAt.Time, nil
	case "workflow.duration":
		return p.wf.Status.StartedAt.Time, nil
	}
	return time.Time{}, errors.New("a real-time gauge's value must be {{duration}} or {{workflow.duration}}")
}

func metricValue(metric v1alpha1.Prometheus) string {
	switch {
	case metric.Gauge != nil:
		return metric.Gauge.Value
	case metric.Counter != nil:
		return metric.Counter.Value
	case metric.Histogram != nil:
		return metric.Histogram.Value
	}
	return ""
}

func (p *pass) metricVariables(owner *v1alpha1.NodeStatus) template.Map {
	variables := template.Map{
		"status":   string(owner.Phase),
		"duration": formatSeconds(p.durationOf(owner.StartedAt, owner.FinishedAt)),
		"retries":  strconv.Itoa(max(len(p.attemptsOf(owner))-1, 0)),
	}
	for name, seconds := range addUsage(v1alpha1.ResourcesDuration{corev1.ResourceCPU: 0, corev1.ResourceMemory: 0}, owner.ResourcesDuration) {
		variables["resourcesDuration."+string(name)] = strconv.FormatInt(seconds, 10)
	}
	if outputs := owner.Outputs; outputs != nil {
		if outputs.Result != nil {
			variables["outputs.result"] = *outputs.Result
		}
		if outputs.ExitCode != nil {
			variables["exitCode"] = *outputs.ExitCode
		}
		for _, output := range outputs.Parameters {
			variables["outputs.parameters."+output.Name] = output.Value.String()
		}
	}
	return variables
}

// emitWorkflowMetrics treats the workflow as a node with the entrypoint's outputs.
func (p *pass) emitWorkflowMetrics() {
	if p.spec.Metrics == nil {
		return
	}
	status := &p.wf.Status
	owner := &v1alpha1.NodeStatus{
		Phase: v1alpha1.NodePhase(status.Phase), StartedAt: status.StartedAt, FinishedAt: status.FinishedAt,
		ResourcesDuration: status.ResourcesDuration,
	}
	s := scope{p: p}
	if root := p.node(p.wf.Name); root != nil {
		owner.Outputs = root.Outputs
		if c := p.Memory.root; c != nil && c.def != nil {
			s.call = c
		}
	}
	p.emitMetrics(p.spec.Metrics, s, owner)
}
