package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/podlife"
	"sluice.dev/sluice/internal/localcluster/stack"
)

const (
	namespace = corev1.NamespaceDefault
	jobs      = 20
	// The first is the limit in limit.yaml.
	firstLimit, raisedLimit = 5, 10
)

type demo struct {
	local    *stack.Stack
	examples fs.FS
	out      io.Writer
	// applied delivers the time at which the controller took up a config that has workflowDefaults.
	applied chan time.Time
}

type scene struct {
	title string
	play  func(context.Context) error
}

func (d *demo) scenes() []scene {
	return []scene{
		{fmt.Sprintf("Queue %d workflows on a semaphore of %d", jobs, firstLimit), d.queue},
		{fmt.Sprintf("Raise the limit from %d to %d", firstLimit, raisedLimit), d.raise},
		{"Edit workflowDefaults, with no restart", d.editDefaults},
		{"Try a broken edit", d.breakConfig},
		{"Let the queue drain", d.drain},
	}
}

func (d *demo) queue(ctx context.Context) error {
	for _, file := range append([]string{"limit.yaml"}, slices.Repeat([]string{"job.yaml"}, jobs)...) {
		if _, err := d.apply(ctx, file); err != nil {
			return err
		}
	}
	if _, err := d.awaitPods(ctx, firstLimit); err != nil {
		return err
	}
	return d.showQueue(ctx, firstLimit)
}

func (d *demo) raise(ctx context.Context) error {
	edited := time.Now()
	patch := fmt.Appendf(nil, `{"data": {"database": "%d"}}`, raisedLimit)
	if _, err := d.local.Kube.CoreV1().ConfigMaps(namespace).Patch(ctx, "demo-limits", types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	seen, err := d.awaitPods(ctx, raisedLimit)
	if err != nil {
		return err
	}
	d.say("%d more pods existed %s after the edit was sent", raisedLimit-firstLimit, milliseconds(seen.Sub(edited)))
	return d.showQueue(ctx, raisedLimit)
}

func (d *demo) editDefaults(ctx context.Context) error {
	if err := d.report(ctx, "before the edit"); err != nil {
		return err
	}
	edited := time.Now()
	if _, err := d.apply(ctx, "config.yaml"); err != nil {
		return err
	}
	select {
	case applied := <-d.applied:
		d.say("the new defaults were in force %s after the edit was sent", milliseconds(applied.Sub(edited)))
	case <-ctx.Done():
		return ctx.Err()
	}
	return d.report(ctx, "after the edit")
}

func (d *demo) breakConfig(ctx context.Context) error {
	const patch = `{"data": {"workflowDefaults": "spec: {podMetadata: {labels: {team: lost}}}\n", "paralelism": "1"}}`
	d.say(`setting the team to "lost" and, misspelt, "paralelism" to 1`)
	core, edited := d.local.Kube.CoreV1(), time.Now()
	_, err := core.ConfigMaps(stack.ControllerNamespace).Patch(ctx, config.DefaultName, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	if err != nil {
		return err
	}
	warnings, err := localcluster.Until(ctx, core.Events(stack.ControllerNamespace), metav1.ListOptions{FieldSelector: "type=Warning"},
		func(events []*corev1.Event) bool { return len(events) > 0 })
	if err != nil {
		return err
	}
	d.say("refused whole, with a Warning Event %s after the edit was sent:", milliseconds(time.Since(edited)))
	d.say("  %s", warnings[0].Message)
	return d.report(ctx, "after the broken edit")
}

func (d *demo) drain(ctx context.Context) error {
	workflows, err := d.awaitWorkflows(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	d.say("all %d workflows succeeded", len(workflows))
	return nil
}

// report runs a workflow that prints its team label.
func (d *demo) report(ctx context.Context, when string) error {
	name, err := d.apply(ctx, "report.yaml")
	if err != nil {
		return err
	}
	if _, err := d.awaitWorkflows(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name}); err != nil {
		return err
	}
	logs, err := d.local.Kube.CoreV1().Pods(namespace).GetLogs(name, &corev1.PodLogOptions{}).DoRaw(ctx)
	if err == nil {
		d.say("a workflow started %s prints: %s", when, strings.TrimSpace(string(logs)))
	}
	return err
}

// showQueue draws the workflows once the limit is full and all the others say that they wait.
func (d *demo) showQueue(ctx context.Context, limit int) error {
	var count map[v1alpha1.WorkflowPhase]int
	_, err := localcluster.Until(ctx, d.local.Argo.Workflows(namespace), metav1.ListOptions{}, func(workflows []*v1alpha1.Workflow) bool {
		count = map[v1alpha1.WorkflowPhase]int{}
		for _, workflow := range workflows {
			count[workflow.Status.Phase]++
		}
		return count[""] == 0 && count[v1alpha1.WorkflowRunning] == limit
	})
	if running, waiting := count[v1alpha1.WorkflowRunning], count[v1alpha1.WorkflowPending]; err == nil {
		d.say("%s%s  %d running, %d waiting", strings.Repeat("●", running), strings.Repeat("·", waiting), running, waiting)
	}
	return err
}

// awaitPods returns the time at which that many unfinished pods were seen.
func (d *demo) awaitPods(ctx context.Context, count int) (time.Time, error) {
	_, err := localcluster.Until(ctx, d.local.Kube.CoreV1().Pods(namespace), metav1.ListOptions{}, func(pods []*corev1.Pod) bool {
		return len(slices.DeleteFunc(slices.Clone(pods), podlife.Ended)) == count
	})
	return time.Now(), err
}

// awaitWorkflows waits for workflows to end, and fails unless all succeeded.
func (d *demo) awaitWorkflows(ctx context.Context, selector metav1.ListOptions) ([]*v1alpha1.Workflow, error) {
	workflows, err := localcluster.Until(ctx, d.local.Argo.Workflows(namespace), selector, func(workflows []*v1alpha1.Workflow) bool {
		return !slices.ContainsFunc(workflows, func(w *v1alpha1.Workflow) bool { return !w.Status.Phase.Completed() })
	})
	if err != nil {
		return nil, err
	}
	for _, workflow := range workflows {
		if workflow.Status.Phase != v1alpha1.WorkflowSucceeded {
			return nil, fmt.Errorf("workflow %s ended as %s: %s", workflow.Name, workflow.Status.Phase, workflow.Status.Message)
		}
	}
	return workflows, nil
}

// apply applies an example, and returns its object's name.
func (d *demo) apply(ctx context.Context, file string) (string, error) {
	manifest, err := fs.ReadFile(d.examples, file)
	if err != nil {
		return "", err
	}
	objects, err := d.local.Apply(ctx, namespace, manifest)
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	return objects[0].GetName(), nil
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, "   "+format+"\n", args...) }

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
