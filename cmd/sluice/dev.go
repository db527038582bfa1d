package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/controller"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/internal/localcluster/stack"
)

type devOptions struct {
	localOptions
	noController bool
}

func newDevCommand() *cobra.Command {
	var o devOptions
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Keep a local cluster up, for kubectl and argo",
		Long: `Start a local cluster with a controller, print the path of its kubeconfig, and keep it up until Ctrl-C.
Nothing is kept afterwards. The node pulls no images: each command runs on this machine.`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	o.addFlags(cmd, "info")
	cmd.Flags().BoolVar(&o.noController, "no-controller", false, "start no controller, so that you can run your own")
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
	fmt.Fprintln(stderr, "Ready. Ctrl-C ends the cluster. To use it from another terminal:")
	fmt.Fprintf(cmd.OutOrStdout(), "export KUBECONFIG='%s'\n", strings.ReplaceAll(local.Kubeconfig, "'", `'\''`))
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}
