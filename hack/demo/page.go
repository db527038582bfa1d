package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
)

// pageRounds keeps the queues busy for some minutes.
const pageRounds = 20

// showPage fills some queues and serves their page with the given sluice command, until ctx ends.
func (d *demo) showPage(ctx context.Context, sluice string) error {
	fmt.Fprintln(d.out, "\nNow some longer queues, to look at and steer. limits/warehouse is closed; try reopening it.")
	for _, file := range append([]string{"page-limits.yaml"}, slices.Repeat([]string{"page-jobs.yaml"}, pageRounds)...) {
		if _, err := d.apply(ctx, file); err != nil {
			return err
		}
	}
	page := exec.CommandContext(ctx, sluice, "ui", "--port=0", "--kubeconfig", d.local.Kubeconfig)
	page.Stdout, page.Stderr = d.out, d.out
	// Ctrl-C reaches both processes, so either may end first.
	if err := page.Run(); !errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	return nil
}
