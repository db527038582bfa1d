// Command workflow-controller runs Sluice's controller. It takes the flags and environment of Argo's.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
	_ "time/tzdata" // The image has no zone files, and CronWorkflows name zones.

	kubecli "github.com/argoproj/pkg/kube/cli"
	"github.com/argoproj/pkg/stats"
	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // A kubeconfig may name it.
	"k8s.io/client-go/tools/clientcmd"

	"sluice.dev/sluice/cmd/workflow-controller/internal/logging"
	"sluice.dev/sluice/internal/version"
)

const name = "workflow-controller"

// errLogged is a failure that the log already tells of, in the log's own format.
var errLogged = errors.New("see the log")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := newCommand().ExecuteContext(ctx); err != nil {
		if !errors.Is(err, errLogged) {
			fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		}
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   name,
		Short: "Run Argo workflows",
		Long: "Run Argo workflows.\n\nEach flag but kubectl's connection flags can also be set as ARGO_<FLAG>, " +
			"such as ARGO_LOG_FORMAT=json.",
		Args:              cobra.NoArgs,
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	s := newSettings()
	command.Flags().AddFlagSet(s.flags)
	connection := kubecli.AddKubectlFlagsToCmd(command)
	command.RunE = func(command *cobra.Command, _ []string) error { return start(command.Context(), s, connection) }
	command.AddCommand(newVersionCommand())
	return command
}

func start(ctx context.Context, s *settings, connection clientcmd.ClientConfig) error {
	restConfig, err := connection.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster to connect to: run in a pod, or give --kubeconfig or KUBECONFIG")
	} else if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	namespace, _, err := connection.Namespace()
	if err != nil {
		return fmt.Errorf("finding the controller's namespace: %w", err)
	}
	if err := s.complete(namespace); err != nil {
		return err
	}
	restConfig.UserAgent = fmt.Sprintf("sluice/%s %s", version.String(), name)

	log := logging.Setup(logLevels[s.logLevel], s.logFormat == "json", s.kubeVerbosity)
	stats.RegisterStackDumper()
	stats.StartStatsTicker(5 * time.Minute)
	if err := run(ctx, s, restConfig, log); err != nil {
		log.WithError(err).Error("The controller has failed")
		return errLogged
	}
	log.Info("Stopped")
	return nil
}

func newVersionCommand() *cobra.Command {
	var short bool
	command := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			out := command.OutOrStdout()
			fmt.Fprintf(out, "%s: Sluice %s\n", name, version.String())
			if !short {
				fmt.Fprintf(out, "  Go: %s\n  Platform: %s/%s\n", runtime.Version(), runtime.GOOS, runtime.GOARCH)
			}
		},
	}
	command.Flags().BoolVar(&short, "short", false, "print only the version")
	return command
}
