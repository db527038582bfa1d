package artifactgc

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/templates"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/template"
)

// batchSize keeps the list of a pod's failures within its termination message.
const batchSize = 500

// plan is what is left to delete of a workflow's artifacts. The same workflow always gives the same plan.
type plan struct {
	batches []batch
	// later means that some artifacts are to be deleted with the workflow, which is not yet.
	later bool
}

// batch is the work of one pod.
type batch struct {
	podspec.CollectorRequest

	// places says where in the status each of the task's artifacts stands.
	places []place
}

type place struct {
	node  string
	index int
}

// settingsOf returns spec.artifactGC, with the workflow's variables replaced.
func settingsOf(wf *v1alpha1.Workflow) (*artifact.WorkflowGC, error) {
	gc, err := artifact.Decode[artifact.WorkflowGC](wf.ExecSpec().ArtifactGC)
	if err == nil {
		gc, err = template.Apply(cmp.Or(gc, &artifact.WorkflowGC{}), variablesOf(wf))
	}
	if err != nil {
		return cmp.Or(gc, &artifact.WorkflowGC{}), fmt.Errorf("spec.artifactGC: %w", err)
	}
	return gc, nil
}

func variablesOf(wf *v1alpha1.Workflow) template.Map {
	spec := wf.ExecSpec()
	variables := template.Map{
		"workflow.name": wf.Name, "workflow.namespace": wf.Namespace, "workflow.uid": string(wf.UID),
		"workflow.serviceAccountName": spec.ServiceAccountName,
	}
	for _, parameter := range spec.Arguments.Parameters {
		if value := cmp.Or(parameter.Value, parameter.Default); value != nil {
			variables["workflow.parameters."+parameter.Name] = value.String()
		}
	}
	for key, value := range wf.Labels {
		variables["workflow.labels."+key] = value
	}
	for key, value := range wf.Annotations {
		variables["workflow.annotations."+key] = value
	}
	return variables
}

func planFor(wf *v1alpha1.Workflow, gc *artifact.WorkflowGC) (p plan, err error) {
	task := taskOf(wf)
	open := map[string]int{}
	for _, id := range slices.Sorted(maps.Keys(wf.Status.Nodes)) {
		node := wf.Status.Nodes[id]
		// What came from a cache, or from an earlier run by `argo resubmit --memoized`, is another workflow's.
		if node.Type != v1alpha1.NodeTypePod || node.Outputs == nil || node.MemoizationStatus != nil && node.MemoizationStatus.Hit {
			continue
		}
		outputs, err := artifact.DecodeList(node.Outputs.Artifacts)
		if err != nil {
			return p, fmt.Errorf("node %s: outputs.artifacts%w", id, err)
		}
		for i, output := range outputs {
			switch strategy := output.GCStrategy(gc); {
			case output.Deleted || !output.IsSupplied() || strategy != artifact.GCOnWorkflowCompletion && strategy != artifact.GCOnWorkflowDeletion:
				continue
			case strategy == artifact.GCOnWorkflowDeletion && wf.DeletionTimestamp == nil:
				p.later = true
				continue
			}
			pod := podSettings(gc, output.ArtifactGC)
			group := string(artifact.Encode(&pod))
			at, begun := open[group]
			if !begun || len(p.batches[at].places) == batchSize {
				at, open[group] = len(p.batches), len(p.batches)
				p.batches = append(p.batches, batch{CollectorRequest: podspec.CollectorRequest{Workflow: wf, Task: task, GC: pod}})
			}
			b := &p.batches[at]
			b.places = append(b.places, place{id, i})
			b.Task.Artifacts = append(b.Task.Artifacts, artifact.Artifact{Name: output.Name, Location: locate(wf, node, output), Archive: output.Archive})
		}
	}
	for i := range p.batches {
		p.batches[i].Name = p.batches[i].podName()
	}
	return p, nil
}

// taskOf returns the task without its artifacts.
func taskOf(wf *v1alpha1.Workflow) artifact.Task {
	var status artifact.RepositoryStatus
	_ = json.Unmarshal(wf.Status.ArtifactRepositoryRef, &status) // Without one, building the pod says so.
	task := artifact.Task{Workflow: artifact.Owner{UID: string(wf.UID)}, Archive: new(status.ArtifactRepository.Location())}
	if wf.Annotations[artifact.MarkedAnnotation] != "true" {
		task.Workflow.Created, task.Workflow.Finished = wf.CreationTimestamp.UTC(), wf.Status.FinishedAt.UTC()
	}
	return task
}

// podSettings lays an artifact's own settings, which may be nil, over the workflow's.
func podSettings(workflow *artifact.WorkflowGC, own *artifact.GC) artifact.WorkflowGC {
	own = cmp.Or(own, &artifact.GC{})
	metadata := &artifact.PodMetadata{Labels: map[string]string{}, Annotations: map[string]string{}}
	for _, layer := range []*artifact.PodMetadata{workflow.PodMetadata, own.PodMetadata} {
		if layer != nil {
			maps.Copy(metadata.Labels, layer.Labels)
			maps.Copy(metadata.Annotations, layer.Annotations)
		}
	}
	account := cmp.Or(own.ServiceAccountName, workflow.ServiceAccountName)
	return artifact.WorkflowGC{GC: artifact.GC{ServiceAccountName: account, PodMetadata: metadata}, PodSpecPatch: workflow.PodSpecPatch}
}

// locate completes a key that Argo recorded for a template's own archiveLocation.
func locate(wf *v1alpha1.Workflow, node *v1alpha1.NodeStatus, output artifact.Artifact) artifact.Location {
	if output.IsComplete() {
		return output.Location
	}
	home, name := templates.TargetOf(node).Within(node.TemplateScope)
	tmpl, stored := wf.Status.StoredTemplates[home+"/"+name]
	if own := wf.ExecSpec().Templates; !stored && node.TemplateRef == nil {
		if i := slices.IndexFunc(own, func(t v1alpha1.Template) bool { return t.Name == name }); i >= 0 {
			tmpl = own[i]
		}
	}
	archive, _ := artifact.Decode[artifact.Location](tmpl.ArchiveLocation) // Validation has read it.
	if archive == nil || !archive.IsComplete() {
		return output.Location
	}
	location, err := output.Relocated(archive)
	if err != nil {
		return output.Location
	}
	location, _ = template.Apply(location, variablesOf(wf)) // A tag that stays shows in the pod's error.
	return location
}

// podName is in Argo's form. It differs for other work, and for a workflow that has since been retried or deleted.
func (b *batch) podName() string {
	wf, occasion := b.Workflow, "wfcomp"
	if wf.DeletionTimestamp != nil {
		occasion = "wfdel"
	}
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode([]any{b.Task, b.GC, wf.Status.FinishedAt}) // These are plain data.
	return fmt.Sprintf("%s-artgc-%s-%x", wf.Name, occasion, sum.Sum(nil)[:5])
}
