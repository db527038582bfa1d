package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
)

// overviewRows is how many holders and waiters of each lock are shown unless a lock is named.
const overviewRows = 20

type locksOptions struct {
	clusterOptions
	allNamespaces, watch bool
	output               outputFormat
	filter               lockview.Filter
	rows                 int
}

func newLocksCommand() *cobra.Command {
	var o locksOptions
	cmd := &cobra.Command{
		Use:   "locks [NAME]",
		Short: "Show each lock's limit, holders and waiters",
		Long: `Show each lock's limit, its holders, and its waiters in the order in which they will be served.
It reads the cluster with your own access, and says so if that hides part of a queue.

NAME is a mutex, a semaphore's ConfigMap, its key, CONFIGMAP/KEY, a lock's full name, or a workflow.
The exit code is 1 if no lock matches it.`,
		Example: `  sluice locks -A
  sluice locks -n ci limits/database --watch
  sluice locks -o json | jq '.locks[].waiters | length'`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: firstArgument(o.completeLocks),
		RunE:              o.run,
	}
	o.addFlags(cmd, "show the locks that live in, or are used from, this namespace")
	o.output.addFlag(cmd)
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "show the locks of all namespaces")
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "keep showing each change")
	cmd.AddCommand(newReleaseCommand(&o))
	return cmd
}

func (o *locksOptions) run(cmd *cobra.Command, names []string) error {
	if o.allNamespaces && o.namespace != "" {
		return errors.New("pass --namespace or --all-namespaces, not both")
	}
	c, err := o.connect()
	if err != nil {
		return err
	}
	if o.allNamespaces {
		c.Namespace = ""
	}
	if o.filter = (lockview.Filter{Namespace: c.Namespace, Name: strings.Join(names, "")}); o.filter.Name == "" {
		o.rows = overviewRows
	}
	if o.watch {
		return o.follow(cmd.Context(), c, cmd.OutOrStdout())
	}
	snapshot, err := c.snapshot(cmd.Context())
	if err != nil {
		return err
	}
	report := snapshot.Report(o.filter)
	if err = o.print(cmd.OutOrStdout(), report); err == nil && o.filter.Name != "" && len(report.Locks) == 0 {
		return exitCode(1)
	}
	return err
}

func (o *locksOptions) print(out io.Writer, report lockview.Report) error {
	return o.output.print(out, report.Text(time.Now(), o.rows), report)
}

func (o *locksOptions) follow(ctx context.Context, c cluster, out io.Writer) error {
	if screen, ok := out.(*os.File); ok && o.output == outputText && term.IsTerminal(int(screen.Fd())) {
		return o.redraw(ctx, c, screen)
	}
	var last lockview.Report
	return c.watch(ctx, o.filter, func(report lockview.Report, _ bool) error {
		if reflect.DeepEqual(report, last) {
			return nil
		}
		if last = report; o.output == outputText {
			fmt.Fprintf(out, "--- %s\n", time.Now().Format(time.RFC3339))
		}
		return o.print(out, report)
	})
}

// redraw keeps one screenful up to date, each second too, since the waits grow.
func (o *locksOptions) redraw(ctx context.Context, c cluster, screen *os.File) error {
	reports, done := make(chan lockview.Report), make(chan error)
	go func() {
		done <- c.watch(ctx, o.filter, func(report lockview.Report, _ bool) error { reports <- report; return nil })
	}()
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	var latest *lockview.Report
	for {
		select {
		case err := <-done:
			return err
		case report := <-reports:
			latest = &report
		case <-ticks.C:
		}
		if latest == nil {
			continue
		}
		lines := strings.SplitAfter(latest.Text(time.Now(), o.rows), "\n")
		if _, height, err := term.GetSize(int(screen.Fd())); err == nil && height > 2 && len(lines) > height {
			lines = append(lines[:height-2], fmt.Sprintf("(%d more lines)\n", len(lines)-height+1))
		}
		const homeAndClear = "\x1b[H\x1b[J"
		fmt.Fprint(screen, homeAndClear+strings.Join(lines, ""))
	}
}
