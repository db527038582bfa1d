package validate

import (
	"encoding/json"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
)

const (
	useVolumes    = "pass files through a volume, such as one from volumeClaimTemplates"
	useContainer  = "do the same from a container or script template"
	useLogging    = "collect logs with the cluster's own logging"
	lacksArtifact = "artifacts are not supported"
)

func (c *checker) refuse(set bool, owner *path, field, cause, suggestion string) {
	if set && !c.tolerateUnsupported && !c.full() {
		problem := owner.below(field).problem(cause, suggestion)
		problem.Unsupported = true
		c.problems = append(c.problems, problem)
	}
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func (c *checker) refuseInSpec(at *path, spec *v1alpha1.WorkflowSpec) {
	c.refuse(isTrue(spec.ArchiveLogs), at, "archiveLogs", "archiving logs is not supported", useLogging)
	c.refuse(spec.ArtifactRepositoryRef != nil, at, "artifactRepositoryRef", lacksArtifact, useVolumes)
	c.refuse(spec.ArtifactGC != nil, at, "artifactGC", lacksArtifact, useVolumes)
	c.refuse(len(spec.ExecutorPlugins) > 0, at, "executorPlugins", "plugins are not supported", useContainer)
	c.refuseInLocks(at, spec.Synchronization)
	c.refuseInArguments(at, &spec.Arguments)
	c.refuseInHooks(at, spec.Hooks)
}

// refuseInTemplate covers the template's steps, tasks and inline templates too.
func (c *checker) refuseInTemplate(at *path, t *v1alpha1.Template) {
	c.refuse(t.ContainerSet != nil, at, "containerSet", "containerSet templates are not supported", "use a dag of container templates")
	c.refuse(t.Resource != nil, at, "resource", "resource templates are not supported", "run kubectl from a script template")
	c.refuse(t.Data != nil, at, "data", "data templates are not supported", useContainer)
	c.refuse(t.HTTP != nil, at, "http", "http templates are not supported", "run curl from a container template")
	c.refuse(t.Plugin != nil, at, "plugin", "plugins are not supported", useContainer)
	c.refuse(isTrue(t.Daemon), at, "daemon", "daemons are not supported", "run the service outside the workflow")
	c.refuse(len(t.Sidecars) > 0, at, "sidecars", "sidecars are not supported", "start the helper from the main container")
	c.refuse(asksForArchive(t.ArchiveLocation), at, "archiveLocation", "archiving logs and artifacts is not supported", useLogging)
	c.refuseInLocks(at, t.Synchronization)
	c.refuseInData(at.field("inputs"), t.Inputs.Parameters, t.Inputs.Artifacts)
	c.refuseInData(at.field("outputs"), t.Outputs.Parameters, t.Outputs.Artifacts)
	for i, group := range t.Steps {
		for j := range group {
			c.refuseInStep(at.item("steps", i).at(j), &group[j])
		}
	}
	if t.DAG != nil {
		for i := range t.DAG.Tasks {
			c.refuseInStep(at.field("dag").item("tasks", i), &t.DAG.Tasks[i].WorkflowStep)
		}
	}
}

// asksForArchive is false for a location that only turns the log archive off.
func asksForArchive(location v1alpha1.Opaque) bool {
	if location == nil {
		return false
	}
	var fields map[string]any
	if json.Unmarshal(location, &fields) != nil {
		return true
	}
	return len(fields) > 1 || len(fields) == 1 && fields["archiveLogs"] != false
}

func (c *checker) refuseInStep(at *path, step *v1alpha1.WorkflowStep) {
	c.refuseInArguments(at, &step.Arguments)
	c.refuseInHooks(at, step.Hooks)
	if step.Inline != nil && c.inlineDepth < limits.Depth { // Deeper nesting is refused for itself.
		c.inlineDepth++
		c.refuseInTemplate(at.field("inline"), step.Inline)
		c.inlineDepth--
	}
}

func (c *checker) refuseInHooks(owner *path, hooks v1alpha1.LifecycleHooks) {
	for _, name := range sortedKeys(hooks) {
		arguments := hooks[name].Arguments
		c.refuseInArguments(owner.field("hooks").field(name), &arguments)
	}
}

func (c *checker) refuseInArguments(owner *path, arguments *v1alpha1.Arguments) {
	c.refuseInData(owner.field("arguments"), arguments.Parameters, arguments.Artifacts)
}

func (c *checker) refuseInData(at *path, parameters []v1alpha1.Parameter, artifacts []v1alpha1.Opaque) {
	c.refuse(len(artifacts) > 0, at, "artifacts", lacksArtifact, useVolumes)
	for i, p := range parameters {
		if p.ValueFrom == nil {
			continue
		}
		const forResources = "is for resource templates, which are not supported"
		from := at.item("parameters", i).field("valueFrom")
		c.refuse(p.ValueFrom.JSONPath != "", from, "jsonPath", forResources, "")
		c.refuse(p.ValueFrom.JQFilter != "", from, "jqFilter", forResources, "")
		c.refuse(p.ValueFrom.Event != "" && p.Value == nil, from, "event", "is not supported outside a WorkflowEventBinding", "")
	}
}

func (c *checker) refuseInLocks(owner *path, sync *v1alpha1.Synchronization) {
	if sync == nil {
		return
	}
	const cause, suggestion = "database locks are not supported", "use a mutex without database, or a semaphore with configMapKeyRef"
	at := owner.field("synchronization")
	for i, semaphore := range sync.Semaphores {
		c.refuse(semaphore.Database != nil, at.item("semaphores", i), "database", cause, suggestion)
	}
	for i, mutex := range sync.Mutexes {
		c.refuse(mutex.Database, at.item("mutexes", i), "database", cause, suggestion)
	}
	c.refuse(sync.Semaphore != nil && sync.Semaphore.Database != nil, at.field("semaphore"), "database", cause, suggestion)
	c.refuse(sync.Mutex != nil && sync.Mutex.Database, at.field("mutex"), "database", cause, suggestion)
}
