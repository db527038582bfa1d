package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"sluice.dev/sluice/cmd/sluice/internal/steer"
	"sluice.dev/sluice/internal/lock"
)

type limitOptions struct {
	clusterOptions
	output         outputFormat
	dryRun, create bool
	closing        drainOptions
}

// limitResult is the JSON output.
type limitResult struct {
	Lock lock.Name `json:"lock"`
	// Limit and Previous are null for one that is missing or invalid.
	Limit     *int   `json:"limit"`
	Previous  *int   `json:"previous,omitempty"`
	ReopensTo *int   `json:"reopensTo,omitempty"`
	Rate      string `json:"rate,omitempty"`
	Changed   bool   `json:"changed"`
	DryRun    bool   `json:"dryRun,omitempty"`
}

func newLimitCommand() *cobra.Command {
	var o limitOptions
	cmd := &cobra.Command{
		Use:   "limit",
		Short: "Read, change, close and reopen a semaphore's limit",
		Long: `Read or change a semaphore's limit, named as CONFIGMAP/KEY, as Database/KEY if it is in the database, or by the
lock's full name.
A change takes effect at once, evicts no holder, and never overwrites somebody else's edit.`,
		Example: `  sluice limit set limits/database 10
  sluice limit close limits/database --wait && ./migrate.sh && sluice limit open limits/database`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	o.addFlags(cmd, "the semaphore's namespace")
	o.output.addFlag(cmd)
	add := func(use, short string, args int, run func(*cobra.Command, []string) error) *cobra.Command {
		sub := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(args), ValidArgsFunction: firstArgument(o.completeLimits), RunE: run}
		cmd.AddCommand(sub)
		return sub
	}
	add("get CONFIGMAP/KEY", "Print a limit; the exit code is 1 if it is missing or invalid", 1, o.get)
	set := add("set CONFIGMAP/KEY LIMIT", "Change a limit", 2, o.set)
	closing := add("close CONFIGMAP/KEY", "Set a limit to 0, so that nothing new starts, and remember what it was", 1, o.close)
	open := add("open CONFIGMAP/KEY", "Restore the limit from before it was closed", 1, o.open)
	for _, sub := range []*cobra.Command{set, closing, open} {
		sub.Flags().BoolVar(&o.dryRun, "dry-run", false, dryRunUsage)
	}
	for _, sub := range []*cobra.Command{set, closing} {
		sub.Flags().BoolVar(&o.create, "create", false, "add the key, and the ConfigMap, if it is missing")
	}
	o.closing.addFlags(closing)
	closing.MarkFlagsMutuallyExclusive("wait", "dry-run")
	return cmd
}

// storedLimit is a limit and where it is kept.
type storedLimit struct {
	steer.Limit

	cluster cluster
	store   steer.Store
}

func (o *limitOptions) read(ctx context.Context, text string) (stored storedLimit, err error) {
	if stored.cluster, err = o.connect(); err != nil {
		return stored, err
	}
	name, err := steer.ParseName(stored.cluster.Namespace, text)
	if err != nil {
		return stored, err
	}
	if stored.store, err = stored.cluster.limits(); err == nil {
		stored.Limit, err = stored.store.Get(ctx, name)
	}
	return stored, err
}

// limits returns the store of the cluster's limits.
func (c cluster) limits() (steer.Store, error) {
	core, err := corev1client.NewForConfig(c.rest)
	if err != nil {
		return nil, err
	}
	reader, err := c.reader()
	return steer.Stores{ConfigMaps: steer.ConfigMaps{Client: core}, Database: steer.Database{Open: reader.OpenDatabase}}, err
}

func (o *limitOptions) get(cmd *cobra.Command, args []string) error {
	limit, err := o.read(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	slots, err := limit.Slots()
	if err != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s has no usable limit: %v\n", limit.Name.Short(), err)
		return exitCode(1)
	}
	if reopened, known := limit.Reopened(); known && o.output == outputText {
		fmt.Fprintf(cmd.ErrOrStderr(), "It is closed, and opening it restores %s.\n", reopened.Value())
	}
	return o.output.print(cmd.OutOrStdout(), fmt.Sprintln(slots), resultOf(limit.Limit))
}

func (o *limitOptions) set(cmd *cobra.Command, args []string) error {
	slots, err := lock.ParseLimit(args[1])
	if err == nil {
		_, err = o.change(cmd, args[0], func(limit steer.Limit) (steer.Change, error) { return steer.Set(limit, slots), o.refuseMissing(limit) })
	}
	return err
}

func (o *limitOptions) open(cmd *cobra.Command, args []string) error {
	_, err := o.change(cmd, args[0], steer.Open)
	return err
}

func (o *limitOptions) close(cmd *cobra.Command, args []string) error {
	if err := o.closing.validate(); err != nil {
		return err
	}
	limit, err := o.change(cmd, args[0], func(limit steer.Limit) (steer.Change, error) { return steer.Close(limit), o.refuseMissing(limit) })
	if err != nil || !o.closing.wait {
		return err
	}
	return o.closing.drain(cmd.Context(), limit.cluster, limit.Name, cmd.ErrOrStderr())
}

// refuseMissing keeps a mistyped name from making a limit that nothing uses, while the real one stays as it was.
func (o *limitOptions) refuseMissing(limit steer.Limit) error {
	if _, err := limit.Slots(); !limit.Exists() && !o.create {
		return fmt.Errorf("%w; to add it, pass --create", err)
	}
	return nil
}

func (o *limitOptions) change(cmd *cobra.Command, name string, plan func(steer.Limit) (steer.Change, error)) (storedLimit, error) {
	limit, err := o.read(cmd.Context(), name)
	if err != nil {
		return limit, err
	}
	change, err := plan(limit.Limit)
	if err == nil && !o.dryRun {
		err = change.Apply(cmd.Context(), limit.store)
	}
	if err != nil {
		return limit, err
	}
	result := resultOf(change.After)
	result.Previous, result.Changed, result.DryRun = slotsOf(change.Before), !change.None(), o.dryRun
	text := fmt.Sprintf("%s %s from %s to %s.\n", pick(o.dryRun, "Would change", "Changed"), limit.Name, change.Before.Value(), change.After.Value())
	if change.None() {
		text = fmt.Sprintf("%s is %s already.\n", limit.Name, limit.Value())
	}
	return limit, o.output.print(cmd.OutOrStdout(), text, result)
}

func resultOf(limit steer.Limit) limitResult {
	result := limitResult{Lock: limit.Name, Limit: slotsOf(limit), Rate: limit.Rate.String()}
	if reopened, known := limit.Reopened(); known {
		result.ReopensTo = slotsOf(reopened)
	}
	return result
}

func slotsOf(limit steer.Limit) *int {
	if slots, err := limit.Slots(); err == nil {
		return &slots
	}
	return nil
}
