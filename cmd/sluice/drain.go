package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/internal/lock"
)

// quietTime is how long a closed lock must be seen without holders. A grant that was made just before the controller
// saw the edit may still be on its way to the API server.
const quietTime = 2 * time.Second

var errDrained = errors.New("the last holder has gone")

// drainOptions are the flags of `limit close --wait`.
type drainOptions struct {
	wait, ignoreHidden bool
	timeout            time.Duration
}

func (o *drainOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.wait, "wait", false, "return once the last holder has gone")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 0, "with --wait, exit with 1 after this long (0 is never)")
	cmd.Flags().BoolVar(&o.ignoreHidden, "ignore-hidden", false, "with --wait, count only the holders that your permissions let you see")
}

func (o *drainOptions) validate() error {
	switch {
	case o.timeout < 0:
		return fmt.Errorf("--timeout is %s, and must not be negative", o.timeout)
	case !o.wait && (o.timeout > 0 || o.ignoreHidden):
		return errors.New("--timeout and --ignore-hidden need --wait")
	default:
		return nil
	}
}

// drain waits until a closed lock has no holders.
func (o *drainOptions) drain(parent context.Context, c cluster, name lock.Name, progress io.Writer) error {
	ctx, end := context.WithCancelCause(parent)
	defer end(nil)
	if o.timeout > 0 {
		defer time.AfterFunc(o.timeout, func() { end(errTimeout) }).Stop()
	}
	quiet := time.AfterFunc(quietTime, func() { end(errDrained) })
	quiet.Stop()
	defer quiet.Stop()

	c.Namespace, c.OnlyUsed, c.Named = name.Namespace(), true, []lock.Name{name}
	counting, last := false, ""
	err := c.watch(ctx, lockview.Filter{Name: string(name)}, func(report lockview.Report, current bool) error {
		state, empty, err := o.state(report, current)
		if !empty {
			quiet.Stop()
		} else if !counting {
			quiet.Reset(quietTime)
		}
		if counting = empty; state != last {
			last = state
			fmt.Fprint(progress, state)
		}
		return err
	})
	switch cause := context.Cause(ctx); {
	case err != nil:
		return err
	case errors.Is(cause, errDrained):
		fmt.Fprintln(progress, "No holder is left.")
		return nil
	case parent.Err() != nil:
		fmt.Fprintln(progress, "Interrupted. The lock stays closed.")
		return exitCode(exitInterrupted)
	default:
		fmt.Fprintf(progress, "Gave up after %s. The lock stays closed.\n", o.timeout)
		return exitCode(1)
	}
}

// state says what is waited for, if anything.
func (o *drainOptions) state(report lockview.Report, current bool) (state string, empty bool, err error) {
	if !current {
		return "The cluster does not answer; still waiting.\n", false, nil
	}
	var holders []lockview.Holder
	hidden := slices.Clip(report.Hidden)
	for _, l := range report.Locks {
		if l.Limit != nil && *l.Limit > 0 {
			return "", false, fmt.Errorf("somebody has opened it again, with a limit of %d", *l.Limit)
		}
		switch {
		case l.Unseen != "":
			holders, hidden = append(holders, l.Holders...), append(hidden, l.Unseen+".")
		case !l.Shared:
			holders = append(holders, l.Holders...)
		case len(l.Holders) > len(holders):
			holders = l.Holders // Each instance lists them all.
		}
	}
	switch {
	case len(holders) > 0:
		return fmt.Sprintf("Waiting for %s; %s is the first.\n", lockview.Count(len(holders), "holder", "holders"), lockview.Printable(holders[0].Who())), false, nil
	case len(hidden) > 0 && !o.ignoreHidden:
		return "", false, fmt.Errorf("it is closed and no holder is to be seen, but some may be hidden from you; "+
			"if there can be none, pass --ignore-hidden.\nNote: %s", strings.Join(hidden, "\nNote: "))
	default:
		return "", true, nil
	}
}
