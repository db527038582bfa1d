package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/database"
)

type releaseOptions struct {
	*locksOptions

	force bool
}

func newReleaseCommand(locks *locksOptions) *cobra.Command {
	o := releaseOptions{locksOptions: locks}
	cmd := &cobra.Command{
		Use:   "release CONTROLLER",
		Short: "Free the database locks of a controller that is gone",
		Long: `Free all that a controller holds of the locks in the database. CONTROLLER is its synchronization.controllerName.
Make sure first that its pods have stopped: their slots go to others at once.

The database is the one in the config of the cluster at hand, and is reached from this machine.
A controller that is still active is refused. One that comes back takes the slots of its running workflows again.`,
		Example: `  sluice locks release eu-west --configmap argo/workflow-controller-configmap`,
		Args:    cobra.ExactArgs(1),
		RunE:    o.run,
	}
	cmd.Flags().BoolVar(&o.force, "force", false, "release a controller whose last heartbeat is recent")
	return cmd
}

// released is the command's output as JSON.
type released struct {
	Controller string         `json:"controller"`
	Slots      []releasedSlot `json:"slots"`
}

type releasedSlot struct {
	Lock   string `json:"lock"`
	Holder string `json:"holder"`
}

func (o *releaseOptions) run(cmd *cobra.Command, args []string) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), time.Minute)
	defer cancel()
	tables, err := o.openLocks(ctx)
	if err != nil {
		return err
	}
	defer tables.Close()
	controller := args[0]
	last, active, err := tables.LastHeartbeat(ctx, controller)
	if err != nil {
		return fmt.Errorf("reading the database: %w", err)
	}
	if active && !o.force {
		return fmt.Errorf("controller %q sent a heartbeat %s ago, so its pods may be running; pass --force if you know that they are not",
			controller, time.Since(last).Round(time.Second))
	}
	slots, err := tables.Release(ctx, controller)
	if err != nil {
		return fmt.Errorf("writing the database: %w", err)
	}
	if len(slots) == 0 && last.IsZero() {
		return fmt.Errorf("the database knows no controller %q", controller)
	}
	result, text := released{Controller: controller, Slots: []releasedSlot{}}, new(strings.Builder)
	for _, slot := range slots {
		if slot.Held {
			result.Slots = append(result.Slots, releasedSlot{Lock: slot.Lock, Holder: slot.Key})
			fmt.Fprintf(text, "Freed %q, held by %q\n", slot.Lock, slot.Key)
		}
	}
	fmt.Fprintf(text, "Released controller %q. Slots freed: %d. Places in queues dropped: %d.\n", controller, len(result.Slots), len(slots)-len(result.Slots))
	return o.output.print(cmd.OutOrStdout(), text.String(), result)
}

func (o *releaseOptions) openLocks(ctx context.Context) (*database.Locks, error) {
	c, err := o.connect()
	if err != nil {
		return nil, err
	}
	reader, err := c.reader()
	if err != nil {
		return nil, err
	}
	return reader.OpenDatabase(ctx)
}
