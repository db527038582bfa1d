package differential

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster"
)

const (
	// labelBatch tells the workflows of one call of Run from those of earlier ones.
	labelBatch = "example.com/batch"
	writers    = 8
)

// Runner runs cases in a namespace that has a controller and no node.
type Runner struct {
	Client    *localcluster.Client
	Namespace string
	// Patience is how long nothing may change before the workflows that are left count as stuck.
	Patience time.Duration

	submitted int
}

// batch is one call of Run.
type batch struct {
	*Runner

	names []string
	// ended and pods are by workflow name.
	ended map[string]bool
	pods  map[string][]*corev1.Pod
}

// Run runs the cases at once, and returns their traces in order.
func (r *Runner) Run(ctx context.Context, cases []Case) ([]Trace, error) {
	if len(cases) == 0 {
		return nil, nil
	}
	b := &batch{Runner: r, ended: map[string]bool{}, pods: map[string][]*corev1.Pod{}}
	for range cases {
		r.submitted++
		b.names = append(b.names, fmt.Sprintf("wf%06d", r.submitted))
	}
	if err := b.run(ctx, cases); err != nil {
		return nil, err
	}
	workflows := r.Client.Argo.Workflows(r.Namespace)
	list, err := workflows.List(ctx, metav1.ListOptions{LabelSelector: b.selector()})
	if err != nil {
		return nil, err
	}
	if len(list.Items) != len(cases) {
		return nil, fmt.Errorf("%d of %d workflows are left", len(list.Items), len(cases))
	}
	traces := make([]Trace, len(cases))
	for i := range list.Items { // The API server lists by name.
		workflow := &list.Items[i]
		if workflow.Status.Phase == "" {
			return nil, fmt.Errorf("the controller of %s has not started %s within %s", r.Namespace, workflow.Name, r.Patience)
		}
		traces[i] = Trace{Workflow: workflow, Pods: b.pods[workflow.Name]}
	}
	// Argo would go on reconciling a stuck workflow.
	stuck := metav1.ListOptions{LabelSelector: b.selector() + "," + v1alpha1.LabelCompleted + "!=true"}
	return traces, workflows.DeleteCollection(ctx, metav1.DeleteOptions{}, stuck)
}

func (b *batch) selector() string { return labelBatch + "=" + b.names[0] }

func (b *batch) run(ctx context.Context, cases []Case) error {
	// The templates go first, so that the controller has them cached before a workflow names one.
	if err := b.submit(ctx, v1alpha1.KindWorkflowTemplate, cases, func(c Case) json.RawMessage { return c.Library }); err != nil {
		return err
	}
	pods, err := watchFromNow(ctx, b.Client.Kube.CoreV1().Pods(b.Namespace), metav1.ListOptions{FieldSelector: "status.phase=Pending"})
	if err != nil {
		return err
	}
	defer pods.Stop()
	ends, err := watchFromNow(ctx, b.Client.Argo.Workflows(b.Namespace), metav1.ListOptions{LabelSelector: b.selector() + "," + v1alpha1.LabelCompleted + "=true"})
	if err != nil {
		return err
	}
	defer ends.Stop()
	sets, err := watchFromNow(ctx, b.Client.Argo.WorkflowTaskSets(b.Namespace), metav1.ListOptions{LabelSelector: v1alpha1.LabelCompleted + "!=true"})
	if err != nil {
		return err
	}
	defer sets.Stop()
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error {
		return b.submit(ctx, v1alpha1.KindWorkflow, cases, func(c Case) json.RawMessage { return c.Spec })
	})
	work.Go(func() error { return b.follow(ctx, work, pods, sets, ends) })
	return work.Wait()
}

// watchFromNow goes on where it was when the API server ends a watch, as it does with one that falls behind.
func watchFromNow[L interface {
	runtime.Object
	metav1.ListInterface
}](ctx context.Context, resource localcluster.Resource[L], selection metav1.ListOptions) (watch.Interface, error) {
	list, err := resource.List(ctx, selection)
	if err != nil {
		return nil, err
	}
	return watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector, options.FieldSelector = selection.LabelSelector, selection.FieldSelector
			return resource.Watch(ctx, options)
		},
	})
}

func (b *batch) submit(ctx context.Context, kind string, cases []Case, specOf func(Case) json.RawMessage) error {
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(writers)
	for i, c := range cases {
		if specOf(c) == nil {
			continue
		}
		work.Go(func() error {
			object := &unstructured.Unstructured{Object: map[string]any{"spec": renameLibrary(encode(specOf(c)), b.names[i])}}
			object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
			object.SetName(b.names[i])
			object.SetLabels(map[string]string{labelBatch: b.names[0]})
			resource, err := b.Client.ResourceFor(b.Namespace, object)
			if err == nil {
				_, err = resource.Create(ctx, object, metav1.CreateOptions{})
			}
			return err
		})
	}
	return work.Wait()
}

// follow ends each new pod and answers each task, until every workflow has ended or patience runs out.
func (b *batch) follow(ctx context.Context, work *errgroup.Group, pods, sets, ends watch.Interface) error {
	idle := time.NewTimer(b.Patience)
	defer idle.Stop()
	for len(b.ended) < len(b.names) {
		select {
		case event := <-pods.ResultChan():
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				return fmt.Errorf("the watch of pods has ended: %v", event.Object)
			}
			if event.Type == watch.Added {
				workflow := pod.Labels[v1alpha1.LabelWorkflow]
				b.pods[workflow] = append(b.pods[workflow], pod)
				play := endPod
				if pod.Annotations[annotationServes] != "" {
					play = servePod
				}
				work.Go(func() error { return play(ctx, b.Client, pod) })
			}
		case event := <-sets.ResultChan():
			set, ok := event.Object.(*v1alpha1.WorkflowTaskSet)
			if !ok {
				return fmt.Errorf("the watch of task sets has ended: %v", event.Object)
			}
			work.Go(func() error { return answerTasks(ctx, b.Client, set) })
		case event := <-ends.ResultChan():
			workflow, ok := event.Object.(*v1alpha1.Workflow)
			if !ok {
				return fmt.Errorf("the watch of workflows has ended: %v", event.Object)
			}
			b.ended[workflow.Name] = true
		case <-idle.C:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
		idle.Reset(b.Patience)
	}
	return b.addLatePods(ctx)
}

// addLatePods adds the pods whose events were overtaken by the end of their workflow.
func (b *batch) addLatePods(ctx context.Context) error {
	list, err := b.Client.Kube.CoreV1().Pods(b.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"})
	if err != nil {
		return err
	}
	for i := range list.Items {
		workflow := list.Items[i].Labels[v1alpha1.LabelWorkflow]
		b.pods[workflow] = append(b.pods[workflow], &list.Items[i])
	}
	return nil
}
