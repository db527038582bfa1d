package engine

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

// finalReport returns the last word of a stopped pod's executor, which may be nil, and whether that is known yet.
func (p *pass) finalReport(node *v1alpha1.NodeStatus, pod Pod) (*v1alpha1.WorkflowTaskResult, bool) {
	report := p.Results[node.ID]
	if report != nil && report.Labels[v1alpha1.LabelReportOutputsCompleted] != "false" {
		return report, true
	}
	neverSeen := pod.Name == ""
	if !neverSeen && !pod.Reports() {
		return nil, true
	}
	// The report was written before the pod ended, but its watch may lag behind the pod's.
	report, err := p.Sources.Result(node.ID)
	return report, err == nil
}

// addLateReport completes a node that Argo finished before it had read the outputs.
func (p *pass) addLateReport(id string) {
	report, known := p.finalReport(p.node(id), Pod{Pod: &corev1.Pod{}, Gone: true})
	if !known {
		p.outputsPending = true
		return
	}
	node := p.update(id, func(n *v1alpha1.NodeStatus) {
		n.TaskResultSynced = nil
		if report != nil && report.Outputs != nil {
			outputs := *report.Outputs
			if n.Outputs != nil {
				outputs.ExitCode = n.Outputs.ExitCode
			}
			n.Outputs = &outputs
		}
	})
	p.exportOutputs(node.Outputs)
}

func podOutputs(pod Pod, report *v1alpha1.WorkflowTaskResult) *v1alpha1.Outputs {
	var outputs v1alpha1.Outputs
	if report != nil && report.Outputs != nil {
		outputs = *report.Outputs
	}
	if end := pod.Termination(v1alpha1.MainContainerName); end != nil {
		code := strconv.Itoa(int(end.ExitCode))
		outputs.ExitCode = &code
	}
	if outputs.ExitCode == nil && outputs.Result == nil && len(outputs.Parameters) == 0 {
		return nil
	}
	return &outputs
}

// reportedProgress prefers what the executor reported to what the pod's annotation says.
func reportedProgress(node *v1alpha1.NodeStatus, pod Pod, report *v1alpha1.WorkflowTaskResult) v1alpha1.Progress {
	if report != nil {
		if value, valid := parseProgress(report.Progress); valid {
			return value.text()
		}
	}
	if value, valid := parseProgress(v1alpha1.Progress(pod.Annotations[v1alpha1.AnnotationProgress])); valid {
		return value.text()
	}
	return node.Progress
}

// addWrittenOutputs gives a pod's node the outputs whose value stands in the template, which need no executor.
func (p *pass) addWrittenOutputs(c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	for _, declared := range c.def.Outputs.Parameters {
		var outputs v1alpha1.Outputs
		if node.Outputs != nil {
			outputs = *node.Outputs
		}
		if declared.Value == nil || findParameter(outputs.Parameters, declared.Name) != nil {
			continue
		}
		output, err := template.Apply(declared, p.scopeIn(c))
		if err != nil {
			continue // The pod's request has failed for the same reason.
		}
		outputs.Parameters = withParameter(outputs.Parameters, output)
		node = p.update(c.id, func(n *v1alpha1.NodeStatus) { n.Outputs = &outputs })
		p.exportOutputs(&v1alpha1.Outputs{Parameters: []v1alpha1.Parameter{output}})
	}
	return node
}

// exportOutputs publishes the outputs that have a globalName.
func (p *pass) exportOutputs(outputs *v1alpha1.Outputs) {
	if outputs == nil {
		return
	}
	for _, output := range outputs.Parameters {
		if output.GlobalName == "" || output.Value == nil {
			continue
		}
		var global v1alpha1.Outputs
		if p.wf.Status.Outputs != nil {
			global = *p.wf.Status.Outputs
		}
		global.Parameters = withParameter(global.Parameters, v1alpha1.Parameter{Name: output.GlobalName, Value: output.Value})
		p.wf.Status.Outputs = &global
	}
}
