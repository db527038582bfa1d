// Command sluice runs workflows on a local cluster, checks them, and shows and steers the queues of locks.
// Under the name kubectl-sluice it works as a kubectl plugin.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/agent"
	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/transfer"
	"sluice.dev/sluice/internal/localcluster/localnode"
	"sluice.dev/sluice/internal/version"
)

// exitCode is an error that sets the exit code and prints nothing: the command has said what is wrong.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// exitUnable means that the command could not do its job. 1 is left for a job whose answer is bad.
const exitUnable = 2

func main() {
	localnode.Dispatch(localnode.Program{Name: artifact.Binary, Main: transfer.Main}, localnode.Program{Name: task.Binary, Main: agent.Main})
	os.Exit(execute())
}

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.

	root := newRootCommand(os.Args[0])
	err := root.ExecuteContext(ctx)
	var code exitCode
	if err != nil && !errors.As(err, &code) {
		fmt.Fprintf(os.Stderr, "%s: %v\n", root.DisplayName(), err)
		code = exitUnable
	}
	return int(code)
}

func newRootCommand(program string) *cobra.Command {
	root := &cobra.Command{
		Use:           "sluice",
		Short:         "Run, check and inspect Sluice workflows",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if strings.HasPrefix(filepath.Base(program), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl sluice"}
	}
	root.SetVersionTemplate("sluice {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
	})
	root.AddCommand(
		newRunCommand(),
		newDevCommand(),
		newCheckCommand(),
		newLocksCommand(),
		newWhyCommand(),
		newLimitCommand(),
		newPromoteCommand(),
		newUICommand(),
		newRemoveFinalizersCommand(),
		newVersionCommand(),
	)
	return root
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "sluice", version.String()) },
	}
}
