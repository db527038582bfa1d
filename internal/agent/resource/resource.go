// Package resource carries out a resource step: it does to objects what kubectl would, waits for their conditions
// and reads outputs from them.
package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/step"
)

// Options say what to do, and where.
type Options struct {
	Cluster  *rest.Config
	Workflow task.Workflow
	Task     task.Resource
	// Dir is where the executor looks for the outputs.
	Dir string
	// Poll is how often an object is read if it may not be watched.
	Poll time.Duration
	Log  *log.Logger
}

// Run returns once the step's outcome is known. All that can be wrong with the task is found before it acts.
func Run(ctx context.Context, o Options) error {
	flags, err := step.ParseFlags(o.Task.Action, o.Task.Flags)
	if err != nil {
		return err
	}
	w := waiter{poll: o.Poll, log: o.Log}
	var wanted conditions
	if wanted.success, wanted.failure, err = o.Task.Conditions(); err != nil {
		return err
	}
	outputs, err := compileOutputs(o.Task.Outputs)
	if err != nil {
		return err
	}
	finder, err := newFinder(o.Cluster, flags, o.Workflow.Namespace)
	if err != nil {
		return err
	}
	a := actor{task: o.Task, workflow: o.Workflow, flags: flags, waiter: w}
	targets, listed, err := a.targets(ctx, finder)
	if err != nil {
		return err
	}
	var found []target
	for _, t := range targets {
		before := t.String()
		if t.object, err = a.act(ctx, t); err != nil {
			return fmt.Errorf("%s %s: %w", o.Task.Action, before, err)
		}
		if t.object != nil {
			o.Log.Printf("%s %s: done", o.Task.Action, t)
			found = append(found, t)
		}
	}
	if o.Task.Action == step.ActionDelete {
		return a.awaitDeletion(ctx, found)
	}
	if err := w.awaitAll(ctx, found, wanted, flags.DryRun != nil); err != nil {
		return err
	}
	return writeOutputs(ctx, o.Dir, outputs, printed(found, listed || len(targets) > 1))
}

// printed returns what `kubectl -o json` would show: one object, a List, or nil for nothing.
func printed(found []target, asList bool) map[string]any {
	if !asList && len(found) == 0 {
		return nil
	} else if !asList {
		return found[0].object.Object
	}
	items := make([]any, len(found))
	for i, t := range found {
		items[i] = t.object.Object
	}
	return map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
}

const (
	// patience is how long a request is repeated while the API server or a webhook is unwell.
	patience     = 30 * time.Second
	firstRetry   = 100 * time.Millisecond
	slowestRetry = 5 * time.Second
)

// isTransient reports whether a request may succeed as it is. Its effect may have landed already.
func isTransient(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status().Code >= 500 || apierrors.IsTooManyRequests(err)
	}
	_, isNetwork := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	return isNetwork
}

// retry repeats a request while its error is one of those given, for a limited time.
func retry[T any](ctx context.Context, again func(error) bool, request func() (T, error)) (T, error) {
	end := time.Now().Add(patience)
	for pause := firstRetry; ; pause = min(2*pause, slowestRetry) {
		value, err := request()
		if err == nil || !again(err) || time.Now().After(end) {
			return value, err
		}
		if stopped := sleep(ctx, pause); stopped != nil {
			return value, errors.Join(err, stopped)
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func nameOf(object *unstructured.Unstructured) string {
	return cmp.Or(object.GetName(), object.GetGenerateName())
}
