package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// run is one workflow.
type run struct {
	*floor
	workflow *v1alpha1.Workflow
	template *v1alpha1.Template
	// waves holds the node names of the steps that run side by side.
	waves [][]string
	left  int
	ended chan struct{}
}

func (f *floor) start(ctx context.Context, workflow *v1alpha1.Workflow) {
	templates := workflow.Spec.Templates
	r := &run{floor: f, workflow: workflow, template: &templates[len(templates)-1], waves: waves(workflow)}
	r.left = len(slices.Concat(r.waves...))
	r.ended = make(chan struct{}, r.left)
	f.runs[workflow.Name] = r
	var granted <-chan struct{}
	if workflow.Spec.Synchronization != nil {
		granted = f.pool.claim(1, workflow.Spec.Priority != nil)
	}
	go r.run(ctx, granted)
}

func waves(workflow *v1alpha1.Workflow) (waves [][]string) {
	entry := workflow.Spec.Templates[0]
	if entry.Container != nil {
		return [][]string{{workflow.Name}}
	}
	for i, group := range entry.Steps {
		name := fmt.Sprintf("%s[%d].%s", workflow.Name, i, group[0].Name)
		wave := []string{name}
		if loop := group[0].WithSequence; loop != nil {
			wave = nil
			for item := range loop.Count.IntValue() {
				wave = append(wave, fmt.Sprintf("%s(%d:%d)", name, item, item))
			}
		}
		waves = append(waves, wave)
	}
	if entry.DAG != nil {
		for i, task := range entry.DAG.Tasks {
			if i == 0 || !slices.Equal(task.Dependencies, entry.DAG.Tasks[i-1].Dependencies) {
				waves = append(waves, nil)
			}
			waves[len(waves)-1] = append(waves[len(waves)-1], workflow.Name+"."+task.Name)
		}
	}
	return waves
}

// podEnded frees a slot at once, without waiting for any write.
func (r *run) podEnded() {
	r.left--
	if r.template.Synchronization != nil || r.left == 0 && r.workflow.Spec.Synchronization != nil {
		r.pool.release()
	}
	if r.left == 0 {
		delete(r.runs, r.workflow.Name)
	}
	r.ended <- struct{}{}
}

func (r *run) run(ctx context.Context, granted <-chan struct{}) {
	status := &r.workflow.Status
	if granted != nil {
		if len(granted) == 0 {
			status.Message = "Waiting for " + r.lock() + " lock."
			r.write(ctx, v1alpha1.WorkflowPending)
		}
		<-granted
		r.hold([]string{r.namespace + "/" + r.workflow.Name})
	}
	status.Message, status.StartedAt = "", metav1.Now()
	if r.template.Synchronization == nil {
		r.write(ctx, v1alpha1.WorkflowRunning)
	}
	for _, wave := range r.waves {
		if r.template.Synchronization == nil {
			r.create(ctx, wave)
		} else {
			r.createAsGranted(ctx, wave)
		}
		for range wave {
			<-r.ended
		}
	}
	r.finish(ctx)
}

// createAsGranted stores the first grants. A step that inherits a slot of its own workflow is recorded by its pod alone.
func (r *run) createAsGranted(ctx context.Context, wave []string) {
	granted := r.pool.claim(len(wave), false)
	<-granted
	first := wave[:1+len(granted)]
	var holders []string
	for i, name := range first {
		if i > 0 {
			<-granted
		}
		holders = append(holders, r.namespace+"/"+r.workflow.Name+"/"+v1alpha1.NodeID(r.workflow.Name, name))
	}
	r.hold(holders)
	r.write(ctx, v1alpha1.WorkflowRunning)
	r.create(ctx, first)
	for next := len(first); next < len(wave); next++ {
		<-granted
		r.create(ctx, wave[next:next+1])
	}
}

func (r *run) lock() string { return r.namespace + "/ConfigMap/limits/pool" }

func (r *run) hold(holders []string) {
	r.workflow.Status.Synchronization = &v1alpha1.SynchronizationStatus{
		Semaphore: &v1alpha1.SemaphoreStatus{Holding: []v1alpha1.SemaphoreHolding{{Semaphore: r.lock(), Holders: holders}}},
	}
}

func (r *run) node(name string) *v1alpha1.NodeStatus {
	return &v1alpha1.NodeStatus{
		ID: v1alpha1.NodeID(r.workflow.Name, name), Name: name, Type: v1alpha1.NodeTypePod, TemplateName: r.template.Name,
		Phase: v1alpha1.NodeSucceeded, StartedAt: r.workflow.Status.StartedAt, FinishedAt: r.workflow.Status.FinishedAt,
	}
}

func (r *run) create(ctx context.Context, names []string) {
	main := *r.template.Container
	main.Name = v1alpha1.MainContainerName
	owner := metav1.NewControllerRef(r.workflow, v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflow))
	owner.BlockOwnerDeletion = nil
	for _, name := range names {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name:            r.workflow.PodName(r.node(name)),
				Labels:          map[string]string{v1alpha1.LabelWorkflow: r.workflow.Name},
				Annotations:     maps.Clone(r.template.Metadata.Annotations),
				OwnerReferences: []metav1.OwnerReference{*owner},
			},
			Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{main}},
		}
		pod.Annotations[v1alpha1.AnnotationNodeName] = name
		go func() { must(r.core.Pods(r.namespace).Create(ctx, pod, metav1.CreateOptions{})) }()
	}
}

func (r *run) finish(ctx context.Context) {
	status := &r.workflow.Status
	status.FinishedAt, status.Synchronization, status.Nodes = metav1.Now(), nil, v1alpha1.Nodes{}
	for _, name := range slices.Concat(r.waves...) {
		node := r.node(name)
		status.Nodes[node.ID] = node
	}
	if len(status.Nodes) > plainNodes {
		status.CompressedNodes, status.Nodes = compress(status.Nodes), nil
	}
	r.write(ctx, v1alpha1.WorkflowSucceeded)
}

// write is an update, which costs the API server less than a patch. It clears the managed fields, which ends their
// tracking, and asks for no more of a reply than the metadata.
func (r *run) write(ctx context.Context, phase v1alpha1.WorkflowPhase) {
	next := *r.workflow
	next.TypeMeta = metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindWorkflow}
	next.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	next.Status.Phase = phase
	next.Labels = map[string]string{v1alpha1.LabelPhase: string(phase), v1alpha1.LabelCompleted: fmt.Sprint(phase.Completed())}
	reply := must(r.argo.RESTClient().Put().Namespace(r.namespace).Resource(v1alpha1.ResourceWorkflows).Name(next.Name).
		Param("fieldValidation", metav1.FieldValidationIgnore).
		SetHeader("Content-Type", "application/json").
		SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1").
		Body(must(json.Marshal(&next))).DoRaw(ctx))
	var stored struct {
		Metadata struct{ ResourceVersion string }
	}
	must(0, json.Unmarshal(reply, &stored))
	r.workflow.ResourceVersion = stored.Metadata.ResourceVersion
}
