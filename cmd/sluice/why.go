package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
)

const workflowNamespaceUsage = "the workflow's namespace"

type whyOptions struct {
	clusterOptions
	output outputFormat
}

func newWhyCommand() *cobra.Command {
	var o whyOptions
	cmd := &cobra.Command{
		Use:   "why WORKFLOW",
		Short: "Say why a workflow waits",
		Long: `Say why a workflow or its steps wait, in one sentence for each cause: a lock, parallelism, a quota, a webhook,
a missing parameter, scheduling, an image, a back-off or a suspension.

WORKFLOW is a name, or NAMESPACE/NAME as "sluice locks" prints it.`,
		Example: `  sluice why report-x7k2p
  sluice why data/report-x7k2p -o json | jq -r '.causes[].reason'`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: firstArgument(o.completeWorkflows),
		RunE:              o.run,
	}
	o.addFlags(cmd, workflowNamespaceUsage)
	o.output.addFlag(cmd)
	return cmd
}

func (o *whyOptions) run(cmd *cobra.Command, args []string) error {
	c, err := o.connect()
	if err != nil {
		return err
	}
	snapshot, workflow, err := c.find(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	explanation := snapshot.Explain(workflow)
	return o.output.print(cmd.OutOrStdout(), explanation.Text(time.Now()), explanation)
}

// find returns a workflow and the queues around it. The name may begin with a namespace.
func (c cluster) find(ctx context.Context, name string) (*lockview.Snapshot, *lockview.Workflow, error) {
	key := types.NamespacedName{Namespace: c.Namespace, Name: strings.TrimSpace(name)}
	if namespace, rest, qualified := strings.Cut(key.Name, "/"); qualified {
		key, c.Namespace = types.NamespacedName{Namespace: namespace, Name: rest}, namespace
	}
	c.OnlyUsed = true
	reader, err := c.reader()
	if err != nil {
		return nil, nil, err
	}
	snapshot := lockview.Build(lockview.Observation{})
	_, workflow, err := reader.Workflow(ctx, key)
	if err == nil && !workflow.Phase.Completed() {
		if snapshot, err = reader.Read(ctx); err != nil {
			return nil, nil, err
		}
		if workflow = snapshot.Workflow(key); workflow == nil {
			_, workflow, err = reader.Workflow(ctx, key) // It has just ended.
		}
	}
	if apierrors.IsNotFound(err) {
		return nil, nil, fmt.Errorf("namespace %s has no workflow %.80q", key.Namespace, key.Name)
	}
	return snapshot, workflow, err
}
