package main

import (
	"context"
	"time"

	"sluice.dev/sluice/internal/database/dbtest"
	"sluice.dev/sluice/test/internal/testbed"
)

// sharedFaults strike in turn. Some last longer than inactiveControllerSeconds, and some do not.
var sharedFaults = []struct {
	name   string
	inject func(ctx context.Context, t *sharedTrial, victim member) error
}{
	{"kill -9", func(ctx context.Context, t *sharedTrial, victim member) error {
		leader, _, err := victim.roles(ctx)
		if err == nil {
			leader.replace(t.dice.IntN(2) == 0, func(r *testbed.Replica) { r.Kill() })
		}
		return err
	}},
	{"database cut off", func(ctx context.Context, t *sharedTrial, victim member) error {
		return t.outage(ctx, victim.link, (*dbtest.Link).Cut)
	}},
	{"hung leader", func(ctx context.Context, t *sharedTrial, victim member) error {
		leader, standby, err := victim.roles(ctx)
		if err != nil {
			return err
		}
		frozen, _ := leader.current()
		frozen.Freeze()
		defer frozen.Thaw()
		if err := victim.awaitLead(ctx, standby); err != nil {
			return err
		}
		// The successor gets to write rows that the frozen one knows nothing of.
		return testbed.Sleep(ctx, between(t.dice, 0, 2*time.Second))
	}},
	{"database silent", func(ctx context.Context, t *sharedTrial, victim member) error {
		return t.outage(ctx, victim.link, (*dbtest.Link).Silence)
	}},
	{"rolling restart", func(ctx context.Context, _ *sharedTrial, victim member) error {
		leader, _, err := victim.roles(ctx)
		if err == nil {
			leader.replace(true, func(r *testbed.Replica) { _ = r.Terminate(victim.patience) }) // One that has just started dies of the signal.
		}
		return err
	}},
	{"database crash", func(ctx context.Context, t *sharedTrial, _ member) error { return t.server.Crash(ctx) }},
}

func (t *sharedTrial) outage(ctx context.Context, link *dbtest.Link, begin func(*dbtest.Link)) error {
	begin(link)
	defer link.Mend()
	return testbed.Sleep(ctx, between(t.dice, 0, 4*time.Second))
}
