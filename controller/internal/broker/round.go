package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/database"
)

// withdrawTimeout bounds what a database that has just gone away adds to a shutdown.
const withdrawTimeout = time.Second

// stayKnown makes this process the writer of the controller's rows, and sends its heartbeats.
func (s *session) stayKnown(ctx context.Context) (err error) {
	if s.writer == "" {
		s.writer, err = s.claim(ctx)
	} else if time.Now().Before(s.heartbeatAt) {
		return nil
	} else {
		err = s.tables.Heartbeat(ctx)
	}
	if err == nil {
		s.heartbeatAt = time.Now().Add(time.Duration(s.settings.HeartbeatSeconds) * time.Second)
	}
	return err
}

func (s *session) claim(ctx context.Context) (database.Writer, error) {
	if !s.settings.SkipMigration {
		if err := s.tables.Migrate(ctx); err != nil {
			return "", err
		}
		if s.tables.Notifies() {
			if err := s.tables.AddTriggers(ctx); errors.Is(err, database.ErrNoTriggers) {
				s.options.Log.WithError(err).Warn("Changes of shared locks are not announced; each is seen at the next poll")
			} else if err != nil {
				return "", err
			}
		}
	}
	installation, err := s.options.Installation(ctx)
	if err != nil {
		return "", fmt.Errorf("asking the API server who this controller is: %w", err)
	}
	return s.tables.Claim(ctx, installation, s.options.Leads)
}

// round makes the rows match the ledger, and returns what to lend it. Idle means that there is nothing to poll for.
// With mustWrite it goes through a transaction in any case, so that an outage ends only when writes work.
func (s *session) round(ctx context.Context, mustWrite bool) (loan semaphore.Loan, idle bool, err error) {
	// In this order, or a namespace could count as restored without its holders.
	p := planner{fold: s.tables.Fold, restored: s.options.Restored()}
	sharing := s.options.Ledger.Sharing()
	names, inUse := make([]string, len(sharing.Locks)), map[string]bool{}
	for i, shared := range sharing.Locks {
		names[i] = database.LockName(shared.Name)
		inUse[names[i]], inUse[database.LimitName(shared.Name)] = true, true
	}
	s.inUse.Store(&inUse)

	// Most rounds take no slot. They stay out of the serializable transactions, which abort one another.
	state, err := s.tables.Read(ctx, names)
	if err != nil {
		return loan, false, err
	}
	change, loan := p.plan(sharing, state)
	switch {
	case len(loan.Granted) > 0:
		err = s.tables.Grant(ctx, s.writer, names, func(state database.State) database.Change {
			change, loan = p.plan(sharing, state)
			return change
		})
	case !change.Empty() || mustWrite:
		err = s.tables.Write(ctx, s.writer, change)
	}
	return loan, len(names)+len(state.Slots) == 0, err
}

// withdraw takes this controller's waiters out of the queues, so that no slot is kept for one that has stopped.
func (s *session) withdraw(ctx context.Context) {
	if s.outage != "" || s.writer == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	state, err := s.tables.Read(ctx, nil)
	if waiters := slices.DeleteFunc(state.Slots, func(row database.Slot) bool { return row.Held }); err == nil && len(waiters) > 0 {
		err = s.tables.Write(ctx, s.writer, database.Change{Delete: waiters})
	}
	if err != nil {
		s.options.Log.WithError(err).Warn("This controller's waiters stay in the database's queues until it counts as inactive")
	}
}
