package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/client-go/tools/clientcmd"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
)

// overviewRows is how many holders and waiters of each lock are shown unless a lock is named.
const overviewRows = 20

type locksOptions struct {
	kubeconfig, context, namespace string
	allNamespaces, watch           bool
	output                         string
	rows                           int
}

func newLocksCommand() *cobra.Command {
	var o locksOptions
	cmd := &cobra.Command{
		Use:   "locks [NAME]",
		Short: "Show each lock's limit, holders and waiters",
		Long: `Show each lock's limit, its holders, and its waiters in the order in which they will be served.
It reads Workflows and ConfigMaps with your own access, and says so if that hides part of a queue.

NAME is a mutex, a semaphore's ConfigMap, its key, CONFIGMAP/KEY, or a lock's full name.
The exit code is 1 if no lock has that name.`,
		Example: `  sluice locks -A
  sluice locks -n ci limits/database --watch
  sluice locks -o json | jq '.locks[].waiters | length'`,
		Args: cobra.MaximumNArgs(1),
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.namespace, "namespace", "n", "", "show the locks that live in, or are used from, this namespace")
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "show the locks of all namespaces")
	flags.BoolVarP(&o.watch, "watch", "w", false, "keep showing each change")
	flags.StringVarP(&o.output, "output", "o", "text", "output format: text or json")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "the kubeconfig file")
	flags.StringVar(&o.context, "context", "", "the kubeconfig context")
	return cmd
}

func (o *locksOptions) run(cmd *cobra.Command, names []string) error {
	if o.output != "text" && o.output != "json" {
		return fmt.Errorf("--output is %q, and must be text or json", o.output)
	}
	if o.allNamespaces && o.namespace != "" {
		return errors.New("pass --namespace or --all-namespaces, not both")
	}
	name := strings.Join(names, "")
	if name == "" {
		o.rows = overviewRows
	}
	reader, err := o.reader(name)
	if err != nil {
		return err
	}
	if o.watch {
		return o.follow(cmd.Context(), reader, cmd.OutOrStdout())
	}
	report, err := reader.Read(cmd.Context())
	if err == nil {
		err = o.print(cmd.OutOrStdout(), report)
	}
	if err == nil && name != "" && len(report.Locks) == 0 {
		return exitCode(1)
	}
	return err
}

func (o *locksOptions) reader(name string) (*lockview.Reader, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: o.context}
	overrides.Context.Namespace = o.namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loader.ClientConfig()
	filter := lockview.Filter{Name: name}
	if err == nil && !o.allNamespaces {
		filter.Namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.QPS = -1 // Requests go one at a time.
	return lockview.NewReader(config, filter)
}

func (o *locksOptions) print(out io.Writer, report lockview.Report) error {
	if o.output == "json" {
		return report.WriteJSON(out)
	}
	_, err := io.WriteString(out, report.Text(time.Now(), o.rows))
	return err
}

func (o *locksOptions) follow(ctx context.Context, reader *lockview.Reader, out io.Writer) error {
	if screen, ok := out.(*os.File); ok && o.output == "text" && term.IsTerminal(int(screen.Fd())) {
		return o.redraw(ctx, reader, screen)
	}
	return reader.Watch(ctx, func(report lockview.Report) error {
		if o.output == "text" {
			fmt.Fprintf(out, "--- %s\n", time.Now().Format(time.RFC3339))
		}
		return o.print(out, report)
	})
}

// redraw keeps one screenful up to date, each second too, since the waits grow.
func (o *locksOptions) redraw(ctx context.Context, reader *lockview.Reader, screen *os.File) error {
	reports, done := make(chan lockview.Report), make(chan error)
	go func() {
		done <- reader.Watch(ctx, func(report lockview.Report) error { reports <- report; return nil })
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
