package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/cmd/sluice/internal/display"
	"sluice.dev/sluice/cmd/sluice/internal/manifest"
	"sluice.dev/sluice/cmd/sluice/internal/stall"
	"sluice.dev/sluice/controller"
	"sluice.dev/sluice/internal/localcluster/stack"
)

// exitInterrupted is what a shell reports of a command that Ctrl-C ended.
const exitInterrupted = 130

const unfinishedPods = "status.phase!=Succeeded,status.phase!=Failed"

var errTimeout = errors.New("the time set by --timeout has passed")

type runOptions struct {
	localOptions
	parameters []string
	timeout    time.Duration
	wait       bool
	outputDir  string
}

func newRunCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run FILE|DIR...",
		Short: "Run workflows on a throwaway local cluster",
		Long: `Start a local cluster, apply the files to it, and show each workflow's steps and logs until all have ended.
Templates, ConfigMaps and other objects are applied first; "-" is standard input.
If the files hold no Workflow, each CronWorkflow is run once.
The node pulls no images: each command runs on this machine.

The exit code is 0 if every workflow succeeded, 1 if one did not or nothing can move, and 2 if they could not be run.`,
		Example: `  sluice run examples/hello.yaml -p name=Ada
  sluice run templates/ limits.yaml pipeline.yaml`,
		Args: cobra.MinimumNArgs(1),
		RunE: o.run,
	}
	o.addFlags(cmd, "warn")
	cmd.Flags().StringArrayVarP(&o.parameters, "parameter", "p", nil, "set a workflow parameter, as NAME=VALUE")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 0, "give up when the workflows have run this long (0 is never)")
	cmd.Flags().BoolVar(&o.wait, "wait", false, "keep waiting when nothing can move, so that kubectl can supply what is missing")
	cmd.Flags().StringVar(&o.outputDir, "output-dir", "", "copy the steps' output artifacts to `DIR`/WORKFLOW/STEP/NAME, unpacked")
	return cmd
}

func (o *runOptions) run(cmd *cobra.Command, paths []string) error {
	if o.timeout < 0 {
		return fmt.Errorf("--timeout is %s, and must not be negative", o.timeout)
	}
	objects, err := manifest.Load(paths, o.parameters, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if o.outputDir != "" {
		if err := os.MkdirAll(o.outputDir, 0o755); err != nil {
			return fmt.Errorf("--output-dir: %w", err)
		}
	}
	screen := display.New(cmd.OutOrStdout())
	err = o.execute(cmd.Context(), objects, screen, screen.Above(cmd.ErrOrStderr()))
	screen.Close()
	stalled, isStalled := errors.AsType[*stall.Error](err)
	switch {
	case cmd.Context().Err() != nil:
		fmt.Fprintln(cmd.ErrOrStderr(), "Interrupted. The local cluster is gone.")
		return exitCode(exitInterrupted)
	case errors.Is(err, errTimeout):
		fmt.Fprintf(cmd.ErrOrStderr(), "Gave up after %s.\n", o.timeout)
		return exitCode(1)
	case isStalled:
		fmt.Fprintln(cmd.ErrOrStderr(), "Gave up, since nothing can move. Add what is missing to the files, or pass --wait.")
		for _, wait := range stalled.Waits {
			fmt.Fprintln(cmd.ErrOrStderr(), " ", display.OneLine(wait))
		}
		return exitCode(1)
	case err == nil && !screen.AllSucceeded():
		return exitCode(1)
	}
	return err
}

func (o *runOptions) execute(ctx context.Context, objects *manifest.Set, screen *display.Display, stderr io.Writer) error {
	log, err := o.logger(stderr)
	if err != nil {
		return err
	}
	o.node.OnLog = screen.Log
	local, err := stack.Start(ctx, stderr, o.node)
	if err != nil {
		return err
	}
	defer local.Stop()
	fmt.Fprintf(stderr, "While it runs, kubectl and argo reach it with --kubeconfig=%s\n", local.Kubeconfig)
	if err := objects.Prepare(ctx, local.Client); err != nil {
		return err
	}
	workflows, err := objects.Submit(ctx, local.Client)
	if err != nil {
		return err
	}
	// The controller starts last, so that it finds its config and every limit, and queues the workflows in order.
	failed, err := local.StartController(ctx, controller.Options{Log: log})
	if err != nil {
		return err
	}

	err = o.await(ctx, local, workflows, failed, screen)
	if o.outputDir != "" && ctx.Err() == nil {
		// What a failed or stalled run has produced is kept too.
		if failure := (outputFolder{o.outputDir, local.Store, stderr}).saveAll(ctx, screen.Workflows()); failure != nil {
			return failure
		}
	}
	return err
}

// await shows the workflows until all have ended, or the run is given up.
func (o *runOptions) await(ctx context.Context, local *stack.Stack, workflows []*unstructured.Unstructured, failed <-chan error, screen *display.Display) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if o.timeout > 0 {
		defer time.AfterFunc(o.timeout, func() { cancel(errTimeout) }).Stop()
	}
	go func() {
		select {
		case err := <-failed:
			cancel(err)
		case <-ctx.Done():
		}
	}()
	var following errgroup.Group
	for _, created := range workflows {
		screen.Add(created.GetUID(), created.GetName())
		following.Go(func() error { return follow(ctx, local.Argo, created, screen) })
	}
	if !o.wait {
		go func() {
			cancel(stall.Wait(ctx, func(ctx context.Context) ([]*v1alpha1.Workflow, []corev1.Pod, error) {
				pods, err := local.Kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelWorkflow, FieldSelector: unfinishedPods})
				if err != nil {
					return nil, nil, fmt.Errorf("listing pods: %w", err)
				}
				return screen.Workflows(), pods.Items, nil
			}))
		}()
	}
	err := following.Wait()
	return cmp.Or(context.Cause(ctx), err)
}

// follow shows every version of a workflow from its creation on, so that not even one deleted as it ends is missed.
func follow(ctx context.Context, client *v1alpha1.Client, created metav1.Object, screen *display.Display) error {
	source := &cache.ListWatch{WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		options.FieldSelector = "metadata.name=" + created.GetName()
		return client.Workflows(created.GetNamespace()).Watch(ctx, options)
	}}
	_, err := watchtools.Until(ctx, created.GetResourceVersion(), source, func(event watch.Event) (bool, error) {
		workflow, ok := event.Object.(*v1alpha1.Workflow)
		if !ok {
			return false, fmt.Errorf("watching workflow %s: %w", created.GetName(), apierrors.FromObject(event.Object))
		}
		if event.Type == watch.Deleted {
			workflow.Status.Phase, workflow.Status.Message = v1alpha1.WorkflowError, "deleted before it ended"
		}
		return workflow.Status.Phase.Completed(), screen.Update(workflow)
	})
	return err
}
