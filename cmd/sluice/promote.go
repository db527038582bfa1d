package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/dynamic"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/cmd/sluice/internal/steer"
)

const dryRunUsage = "say what would be done, and change nothing"

type promoteOptions struct {
	clusterOptions
	output outputFormat
	dryRun bool
}

// promoted is the JSON output.
type promoted struct {
	Namespace        string   `json:"namespace"`
	Workflow         string   `json:"workflow"`
	PreviousPriority int32    `json:"previousPriority"`
	Priority         int64    `json:"priority"`
	Overtakes        int      `json:"overtakes"`
	DryRun           bool     `json:"dryRun,omitempty"`
	Notes            []string `json:"notes,omitempty"`
}

func newPromoteCommand() *cobra.Command {
	var o promoteOptions
	cmd := &cobra.Command{
		Use:   "promote WORKFLOW",
		Short: "Send a waiting workflow to the front of its queues",
		Long: `Raise a workflow's spec.priority to just above that of all who wait ahead of it, for a lock or for parallelism.
It evicts no holder, and keeps the priority until it ends. Under fair share it goes to the front of its own share.

The exit code is 1 if the workflow is in no queue.`,
		Example:           `  sluice promote report-x7k2p`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: firstArgument(o.completeWorkflows),
		RunE:              o.run,
	}
	o.addFlags(cmd, workflowNamespaceUsage)
	o.output.addFlag(cmd)
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, dryRunUsage)
	return cmd
}

func (o *promoteOptions) run(cmd *cobra.Command, args []string) error {
	c, err := o.connect()
	if err != nil {
		return err
	}
	snapshot, workflow, err := c.find(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	identity, plan := workflow.Workflow, snapshot.Promotion(workflow)
	if !plan.Queued {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s/%s is in no queue. %s\n", identity.Namespace, identity.Name, lockview.Printable(snapshot.Explain(workflow).Sentence))
		return exitCode(1)
	}
	if plan.Overtakes > 0 && !o.dryRun {
		client, err := dynamic.NewForConfig(c.rest)
		if err == nil {
			err = steer.SetPriority(cmd.Context(), client, identity, plan.Priority)
		}
		if err != nil {
			return fmt.Errorf("promoting %s: %w", identity.Name, err)
		}
	}
	result := promoted{
		Namespace: identity.Namespace, Workflow: identity.Name, PreviousPriority: identity.Priority,
		Priority: plan.Priority, Overtakes: plan.Overtakes, DryRun: o.dryRun,
	}
	if plan.FairShare != "" {
		result.Notes = []string{fmt.Sprintf("%s has fair share, so other shares still take their turns.", plan.FairShare)}
	}
	result.Notes = append(result.Notes, snapshot.NotesOn(workflow)...)
	return o.output.print(cmd.OutOrStdout(), result.text(), result)
}

func (p promoted) text() string {
	text := fmt.Sprintf("%s/%s is at the front already, with priority %d.\n", p.Namespace, p.Workflow, p.Priority)
	if p.Overtakes > 0 {
		text = fmt.Sprintf("%s the priority of %s/%s from %d to %d, ahead of %s.\n", pick(p.DryRun, "Would raise", "Raised"),
			p.Namespace, p.Workflow, p.PreviousPriority, p.Priority, lockview.Count(p.Overtakes, "other workflow", "other workflows"))
	}
	for _, note := range p.Notes {
		text += "Note: " + lockview.Printable(note) + "\n"
	}
	return text
}

func pick(condition bool, then, otherwise string) string {
	if condition {
		return then
	}
	return otherwise
}
