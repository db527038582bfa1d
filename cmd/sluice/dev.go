package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/cmd/sluice/internal/observe"
	"sluice.dev/sluice/controller"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/internal/localcluster/stack"
)

type devOptions struct {
	localOptions
	noController bool
	uiPort       uint16
}

func newDevCommand() *cobra.Command {
	var o devOptions
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Keep a local cluster up, for kubectl and argo",
		Long: `Start a local cluster with a controller, print the path of its kubeconfig and the address of its page,
and keep it up until Ctrl-C. Nothing is kept afterwards.
The node pulls no images: each command runs on this machine.`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	o.addFlags(cmd, "info")
	cmd.Flags().BoolVar(&o.noController, "no-controller", false, "start no controller, so that you can run your own")
	cmd.Flags().Uint16Var(&o.uiPort, "ui-port", 0, "the port of the page that shows the locks (0 is any free one)")
	return cmd
}

func (o *devOptions) run(cmd *cobra.Command, _ []string) error {
	if err := o.serve(cmd); cmd.Context().Err() == nil {
		return err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "The local cluster is gone.")
	return nil
}

func (o *devOptions) serve(cmd *cobra.Command) error {
	ctx, stderr := cmd.Context(), cmd.ErrOrStderr()
	log, err := o.logger(stderr)
	if err != nil {
		return err
	}
	listener, address, err := listenOnLoopback(o.uiPort)
	if err != nil {
		return fmt.Errorf("%w; choose another with --ui-port", err)
	}
	defer listener.Close()
	local, err := stack.Start(ctx, stderr, o.node)
	if err != nil {
		return err
	}
	defer local.Stop()
	var failed <-chan error
	if !o.noController {
		if failed, err = local.StartController(ctx, controller.Options{Log: log}); err != nil {
			return err
		}
		fmt.Fprintf(stderr, "The controller follows the ConfigMap %s/%s.\n", stack.ControllerNamespace, config.DefaultName)
	}
	fmt.Fprintf(stderr, "Its locks and queues are shown at %s\n", address)
	fmt.Fprintln(stderr, "Ready. Ctrl-C ends the cluster. To use it from another terminal:")
	fmt.Fprintf(cmd.OutOrStdout(), "export KUBECONFIG='%s'\n", strings.ReplaceAll(local.Kubeconfig, "'", `'\''`))
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error {
		controllerConfig := types.NamespacedName{Namespace: stack.ControllerNamespace, Name: config.DefaultName}
		return serveUI(ctx, listener, cluster{rest: local.Config(), Options: observe.Options{Config: controllerConfig}}, "local cluster", false)
	})
	running.Go(func() error {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		}
	})
	return running.Wait()
}
