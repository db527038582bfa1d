package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	watchtools "k8s.io/client-go/tools/watch"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/process"
	"sluice.dev/sluice/test/internal/testbed"
)

const (
	// memoryCap is where a controller is killed, so that a failing run does not take the machine with it.
	memoryCap = 4 * maxMemory
	patience  = 2 * time.Minute
	// terminations is how many copies are terminated, one by one, while the others run on.
	terminations  = 5
	neighbourGap  = 200 * time.Millisecond
	completedOnly = v1alpha1.LabelCompleted + "=true"
)

// rig is a cluster on which one shape after another gets a new controller.
type rig struct {
	settings

	bed        *testbed.Bed
	workflows  metadata.ResourceInterface
	neighbours int
}

// outcome has the worst figures of one shape.
type outcome struct {
	memory                 int64
	neighbour, termination time.Duration
	// ended counts the copies that ended without being told to.
	ended int
}

func newRig(ctx context.Context, s settings) (*rig, error) {
	bed, err := testbed.Start(ctx, testbed.Options{})
	if err != nil {
		return nil, err
	}
	client, err := metadata.NewForConfig(bed.Config())
	if err != nil {
		bed.Stop()
		return nil, err
	}
	workflows := client.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.ResourceWorkflows)).Namespace(testbed.Namespace)
	return &rig{settings: s, bed: bed, workflows: workflows}, nil
}

func (r *rig) close() { r.bed.Stop() }

// try runs the copies under one controller, and then under another that finds them stored.
func (r *rig) try(ctx context.Context, s shape) (o outcome, err error) {
	copyName := func(i int) string { return fmt.Sprintf("%s%s-%d", testbed.Ballast, s.name, i) }
	err = r.underController(ctx, s, &o, func(ctx context.Context) error {
		err := testbed.Each(ctx, r.copies, func(ctx context.Context, i int) error {
			body, err := s.named(copyName(i))
			if err != nil {
				return err
			}
			return r.bed.Argo.RESTClient().Post().Namespace(testbed.Namespace).Resource(v1alpha1.ResourceWorkflows).
				SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
		})
		return errors.Join(err, r.runNeighbours(ctx, r.window, &o))
	})
	if err != nil {
		return o, err
	}
	err = r.underController(ctx, s, &o, func(ctx context.Context) error {
		if err := r.runNeighbours(ctx, r.window/4, &o); err != nil {
			return err
		}
		running, err := r.workflows.List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelCompleted + "!=true"})
		if err != nil {
			return err
		}
		o.ended = r.copies - len(running.Items)
		for _, wf := range running.Items[:min(len(running.Items), terminations)] {
			took, err := r.timeToEnd(ctx, wf.Name, func() error {
				_, err := r.workflows.Patch(ctx, wf.Name, types.MergePatchType, []byte(`{"spec":{"shutdown":"Terminate"}}`), metav1.PatchOptions{})
				return err
			})
			if o.termination = max(o.termination, took); err != nil {
				return err
			}
		}
		return nil
	})
	return o, errors.Join(err, r.workflows.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
}

// underController calls do once a new controller has run its first workflow. It must obey SIGTERM afterwards.
func (r *rig) underController(ctx context.Context, s shape, o *outcome, do func(context.Context) error) error {
	controller, err := r.bed.NewReplica(s.name, process.Spec{
		Path: r.controller, Log: filepath.Join(r.out, s.name+".log"), Env: []string{"LEADER_ELECTION_DISABLE=true"},
	})
	if err != nil {
		return err
	}
	defer controller.Close()
	if err := controller.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(guardMemory(ctx, controller.Process)) }()
	if _, err = r.runNeighbour(ctx); err == nil {
		err = do(ctx)
	}
	if err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	usage, err := controller.Usage()
	o.memory = max(o.memory, usage.PeakMemory)
	return errors.Join(err, controller.Terminate(10*time.Second))
}

func guardMemory(ctx context.Context, controller *process.Process) error {
	for testbed.Sleep(ctx, 50*time.Millisecond) == nil {
		if usage, err := controller.Usage(); err != nil {
			return fmt.Errorf("the controller has ended: %w", err)
		} else if usage.Memory > memoryCap {
			controller.Kill()
			return fmt.Errorf("the controller was killed at %d MiB", usage.Memory>>20)
		}
	}
	return nil
}

func (r *rig) runNeighbours(ctx context.Context, period time.Duration, o *outcome) error {
	for end := time.Now().Add(period); time.Now().Before(end); {
		took, err := r.runNeighbour(ctx)
		if o.neighbour = max(o.neighbour, took); err != nil {
			return err
		}
		if err := testbed.Sleep(ctx, neighbourGap); err != nil {
			return err
		}
	}
	return nil
}

// runNeighbour times a workflow of one pod, from its creation to its end.
func (r *rig) runNeighbour(ctx context.Context) (time.Duration, error) {
	r.neighbours++
	job := testbed.Job{Name: fmt.Sprint("neighbour-", r.neighbours)}
	return r.timeToEnd(ctx, job.Name, func() error { return r.bed.Submit(ctx, job) })
}

// timeToEnd returns how long after a request a workflow is completed.
func (r *rig) timeToEnd(ctx context.Context, name string, request func() error) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	completed, err := r.workflows.Watch(ctx, metav1.ListOptions{
		LabelSelector: completedOnly, FieldSelector: "metadata.name=" + name, ResourceVersion: "0",
	})
	if err != nil {
		return 0, err
	}
	defer completed.Stop()
	start := time.Now()
	if err := request(); err != nil {
		return 0, err
	}
	if _, err := watchtools.UntilWithoutRetry(ctx, completed, func(e watch.Event) (bool, error) { return e.Type == watch.Added, nil }); err != nil {
		return 0, fmt.Errorf("waiting for workflow %s to end: %w", name, err)
	}
	return time.Since(start), nil
}
