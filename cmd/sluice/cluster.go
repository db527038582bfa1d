package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/cmd/sluice/internal/observe"
	"sluice.dev/sluice/controller/config"
)

// clusterOptions are the flags of the commands that look at the queues of a cluster.
type clusterOptions struct {
	kubeconfig, context, namespace, configMap, databaseAddress string
}

func (o *clusterOptions) addFlags(cmd *cobra.Command, namespaceUsage string) {
	flags := cmd.PersistentFlags()
	flags.StringVarP(&o.namespace, "namespace", "n", "", namespaceUsage)
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "the kubeconfig file")
	flags.StringVar(&o.context, "context", "", "the kubeconfig context")
	flags.StringVar(&o.configMap, "configmap", config.DefaultName, "the controller's ConfigMap, as NAME or NAMESPACE/NAME")
	flags.StringVar(&o.databaseAddress, "database-address", "", "reach the database of shared locks at this HOST:PORT, such as a port-forward's")
	completeFlag(cmd, "namespace", o.completeNamespaces)
	completeFlag(cmd, "context", o.completeContexts)
}

func (o *clusterOptions) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: o.context}
	overrides.Context.Namespace = o.namespace
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// cluster is where a command works.
type cluster struct {
	observe.Options

	rest *rest.Config
}

func (o *clusterOptions) connect() (c cluster, err error) {
	loader := o.loader()
	if c.rest, err = loader.ClientConfig(); err == nil {
		c.Namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return c, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	c.rest.QPS = -1                // Requests go one at a time.
	klog.SetLogger(logr.Discard()) // It would only repeat errors that the command words better.
	c.Config, c.DatabaseAddress = parseConfigMapFlag(o.configMap), o.databaseAddress
	if _, _, err := net.SplitHostPort(o.databaseAddress); err != nil && o.databaseAddress != "" {
		return c, fmt.Errorf("--database-address: %w", err)
	}
	return c, nil
}

func parseConfigMapFlag(text string) types.NamespacedName {
	if namespace, name, qualified := strings.Cut(text, "/"); qualified {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	return types.NamespacedName{Name: text}
}

func (c cluster) reader() (*observe.Reader, error) {
	return observe.NewReader(c.rest, c.Options)
}

func (c cluster) snapshot(ctx context.Context) (*lockview.Snapshot, error) {
	reader, err := c.reader()
	if err != nil {
		return nil, err
	}
	return reader.Read(ctx)
}

// watch ends with an error if the workflows cannot be read. An outage that comes later only adds a note.
func (c cluster) watch(ctx context.Context, filter lockview.Filter, show func(report lockview.Report, current bool) error) error {
	reader, err := c.reader()
	if err != nil {
		return err
	}
	return reader.Watch(ctx, func(update observe.Update) error {
		if update.Snapshot == nil {
			return update.Err
		}
		report := update.Snapshot.Report(filter)
		if update.Err != nil {
			report.Partial, report.Notes = true, append([]string{fmt.Sprintf("This may be out of date: %v.", update.Err)}, report.Notes...)
		}
		return show(report, update.Err == nil)
	})
}

// outputFormat is the value of --output.
type outputFormat string

const (
	outputText outputFormat = "text"
	outputJSON outputFormat = "json"
)

func (f *outputFormat) addFlag(cmd *cobra.Command) {
	*f = outputText
	cmd.PersistentFlags().VarP(f, "output", "o", "output format: text or json")
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{string(outputText), string(outputJSON)}, cobra.ShellCompDirectiveNoFileComp))
}

func (f *outputFormat) String() string { return string(*f) }
func (f *outputFormat) Type() string   { return "string" }

func (f *outputFormat) Set(text string) error {
	if *f = outputFormat(text); *f != outputText && *f != outputJSON {
		return fmt.Errorf("it must be %s or %s", outputText, outputJSON)
	}
	return nil
}

// print writes the text, or the value as one line of JSON.
func (f *outputFormat) print(out io.Writer, text string, value any) error {
	if *f == outputText {
		_, err := io.WriteString(out, text)
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
