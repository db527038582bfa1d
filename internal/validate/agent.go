package validate

import (
	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/step"
)

func (c leafChecker) http(t *callee) {
	var request step.HTTP
	if decodeBody(c.findings, t.at, "http", c.withDefaults(t).HTTP, &request) {
		c.addFieldError(t.at.field("http"), request.Check())
		c.expression(t.at.below("http.successCondition"), request.SuccessCondition)
		if request.Body != "" && request.BodyFrom != nil {
			c.warn(t.at.below("http.body"), "is not sent, since bodyFrom is set", "")
		}
	}
	for i, output := range t.Outputs.Parameters {
		if output.ValueFrom != nil {
			c.warn(t.at.field("outputs").item("parameters", i).field("valueFrom"), "is not read in an http template", "the reply's body is outputs.result")
		}
	}
	// A plugin is given its whole template, and may read these.
	for _, field := range []struct {
		name string
		set  bool
	}{
		{"activeDeadlineSeconds", t.ActiveDeadlineSeconds != nil}, {"affinity", t.Affinity != nil}, {"hostAliases", t.HostAliases != nil},
		{"initContainers", t.InitContainers != nil}, {"inputs.artifacts", t.Inputs.Artifacts != nil}, {"nodeSelector", t.NodeSelector != nil},
		{"outputs.artifacts", t.Outputs.Artifacts != nil}, {"podSpecPatch", t.PodSpecPatch != ""}, {"priorityClassName", t.PriorityClassName != ""},
		{"schedulerName", t.SchedulerName != ""}, {"securityContext", t.SecurityContext != nil}, {"serviceAccountName", t.ServiceAccountName != ""},
		{"tolerations", t.Tolerations != nil}, {"volumes", t.Volumes != nil},
	} {
		if field.set {
			c.warn(t.at.below(field.name), "has no effect in an http template, which has no pod of its own", "the agent's pod takes the workflow's fields")
		}
	}
}

func (f *findings) executorPlugins(at *path, spec *v1alpha1.WorkflowSpec) {
	_, err := step.PluginsOf(spec)
	f.addFieldError(at, err)
}

func (c leafChecker) data(t *callee) {
	var data step.Data
	if !decodeBody(c.findings, t.at, "data", c.withDefaults(t).Data, &data) {
		return
	}
	at := t.at.field("data")
	if c.addFieldError(at, data.Check()); data.Source.ArtifactPaths != nil {
		c.faults(at.below("source.artifactPaths"), data.Source.ArtifactPaths.Validate())
	}
	for i, transformation := range data.Transformation {
		c.expression(at.item("transformation", i).field("expression"), transformation.Expression)
	}
}
