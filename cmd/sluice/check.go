package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"sluice.dev/sluice/cmd/sluice/internal/check"
	"sluice.dev/sluice/controller/config"
)

type checkOptions struct {
	output, configMap              string
	cluster, strict, verbose       bool
	kubeconfig, context, namespace string
}

func newCheckCommand() *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check FILE|DIR... | --cluster",
		Short: "Validate workflows, templates and ConfigMaps, in files or in a cluster",
		Long: `Validate workflows, templates, limit ConfigMaps and the controller's ConfigMap with the
controller's own code. Files are checked together, offline; "-" is standard input.

With --cluster, read a live Argo installation and say what Sluice can take over.

The exit code is 0 if everything is accepted, 1 if not, and 2 if the check could not run.`,
		Example: `  sluice check workflows/ limits.yaml
  kustomize build . | sluice check -o json -
  sluice check --cluster --configmap argo/workflow-controller-configmap`,
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.output, "output", "o", "text", "output format: text or json")
	flags.BoolVar(&o.strict, "strict", false, "exit with 1 on warnings too")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "list the accepted objects too")
	flags.StringVar(&o.configMap, "configmap", config.DefaultName, "the controller's ConfigMap, as NAME or NAMESPACE/NAME")
	flags.BoolVar(&o.cluster, "cluster", false, "check a live installation instead of files")
	flags.StringVarP(&o.namespace, "namespace", "n", "", "with --cluster, check only this namespace")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "with --cluster, the kubeconfig file")
	flags.StringVar(&o.context, "context", "", "with --cluster, the kubeconfig context")
	return cmd
}

func (o *checkOptions) run(cmd *cobra.Command, paths []string) error {
	if o.output != "text" && o.output != "json" {
		return fmt.Errorf("--output is %q, and must be text or json", o.output)
	}
	report, err := o.report(cmd, paths)
	if err != nil {
		return err
	}
	if o.output == "json" {
		err = report.WriteJSON(cmd.OutOrStdout())
	} else {
		err = report.WriteText(cmd.OutOrStdout(), o.verbose || o.cluster)
	}
	if err == nil && (report.Refused > 0 || o.strict && report.Warnings > 0) {
		return exitCode(1)
	}
	return err
}

func (o *checkOptions) report(cmd *cobra.Command, paths []string) (*check.Report, error) {
	installation := check.Installation{Namespace: o.namespace}
	installation.Config = parseConfigMapFlag(o.configMap)
	switch {
	case o.cluster == (len(paths) > 0):
		return nil, errors.New("name files or directories, or else pass --cluster")
	case !o.cluster && o.namespace+o.kubeconfig+o.context != "":
		return nil, errors.New("--namespace, --kubeconfig and --context need --cluster")
	case !o.cluster:
		return check.Files(paths, installation.Config.Name), nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	rest, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: o.context}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	rest.QPS = -1 // Requests go one at a time.
	client, err := dynamic.NewForConfig(rest)
	if err != nil {
		return nil, err
	}
	return check.Cluster(cmd.Context(), client, installation)
}
