// Package broker takes the slots of shared locks from the database and lends them to the ledger, off the workers' path.
//
// It is level-triggered. Each round makes this controller's rows match the ledger, and keeps nothing for the next,
// so a restart, an outage and a lost reply all need the same thing: one more round. A slot's row is written before
// the ledger grants it, and deleted after the ledger has freed it.
package broker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/database"
	"sluice.dev/sluice/internal/dbconfig"
)

const (
	roundTimeout = 10 * time.Second
	// The polls cover a lost notification, and a database that sends none.
	pollWithNotify    = time.Second
	pollWithoutNotify = 200 * time.Millisecond
)

// What waiters are told. The log has the causes, which may name hosts and accounts.
const (
	outageUnconfigured = "It is kept in a database, and the controller's config has none under synchronization"
	outageAway         = "Its database cannot be used now; the controller's log says why"
	outageNameInUse    = "Another controller has the same synchronization.controllerName"
)

// Ledger is what a broker needs of the keeper of the ledger.
type Ledger interface {
	Sharing() semaphore.Sharing
	Change(func(*semaphore.Ledger) semaphore.Effects)
}

// Options say what a Broker works with. All are required.
type Options struct {
	Ledger  Ledger
	Secrets database.Secrets
	// Restored returns a test for the namespaces whose holders are all in the ledger by now.
	Restored func() func(namespace string) bool
	// Installation returns a text that the replicas of this controller have in common, and no other controller has.
	Installation func(context.Context) (string, error)
	// Leads reports whether no other replica can be the leader.
	Leads func() bool
	// OnHealth is given nil when the database has become usable, and the cause when it has ceased to be.
	OnHealth func(error)
	Log      *logrus.Entry
}

// Broker connects one ledger to the database.
type Broker struct {
	options Options
	due     chan struct{}
	// patience is how long a round may take before the waiters are told.
	patience time.Duration
}

// New returns a broker that does nothing until it is run.
func New(options Options) *Broker {
	return &Broker{options: options, due: make(chan struct{}, 1), patience: 2 * time.Second}
}

// Wake asks for a round. It does not block.
func (b *Broker) Wake() {
	select {
	case b.due <- struct{}{}:
	default:
	}
}

// Run works with one version of the settings, which may be nil, until ctx ends. The ledger must be open.
func (b *Broker) Run(ctx context.Context, settings *dbconfig.Synchronization) {
	s := &session{Broker: b, settings: settings}
	if settings == nil || settings.Server() == nil {
		s.setOutage(outageUnconfigured)
		return
	}
	db, err := database.Open(settings.Connection, b.options.Secrets)
	if err != nil {
		s.report(err)
		return
	}
	defer db.Close()
	s.tables = database.NewLocks(db, settings)
	var listening sync.WaitGroup
	defer listening.Wait()
	if s.tables.Notifies() {
		listening.Go(func() { s.listen(ctx) })
	}
	s.run(ctx)
}

// session is a broker's work with one version of the settings.
type session struct {
	*Broker

	settings *dbconfig.Synchronization
	tables   *database.Locks
	// inUse has the folded names whose rows matter, in the state table and in the limit table.
	inUse atomic.Pointer[map[string]bool]

	writer      database.Writer
	heartbeatAt time.Time
	// reported means that OnHealth has been called, and outage is what the ledger was last told.
	reported bool
	outage   string
}

func (s *session) run(ctx context.Context) {
	defer s.withdraw(ctx)
	backoff := database.Backoff(s.settings.Reconnection)
	for {
		idle, err := s.watchedRound(ctx)
		if ctx.Err() != nil {
			return
		}
		s.report(err)
		due, pause := s.due, time.Until(s.heartbeatAt)
		switch {
		case err != nil:
			due, pause = nil, backoff.Step()
		case !idle:
			pause = min(pause, s.poll())
			fallthrough
		default:
			backoff = database.Backoff(s.settings.Reconnection)
		}
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-time.After(pause):
		}
	}
}

func (s *session) poll() time.Duration {
	switch {
	case s.settings.PollSeconds > 0:
		return time.Duration(s.settings.PollSeconds) * time.Second
	case s.tables.Notifies():
		return pollWithNotify
	default:
		return pollWithoutNotify
	}
}

// watchedRound declares an outage as soon as a round is slow, since a new waiter's workflow stands still until it has
// an answer.
func (s *session) watchedRound(ctx context.Context) (idle bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	var loan semaphore.Loan
	done, recovering := make(chan struct{}), s.outage != ""
	go func() {
		defer close(done)
		if err = s.stayKnown(ctx); err == nil {
			loan, idle, err = s.round(ctx, recovering)
		}
	}()
	select {
	case <-done:
	case <-time.After(s.patience):
		if !recovering {
			s.report(errors.New("no answer within " + s.patience.String()))
		}
		<-done
	}
	if errors.Is(err, database.ErrNotWriter) {
		s.writer = ""
	}
	if err == nil {
		s.report(nil)
		s.options.Ledger.Change(func(ledger *semaphore.Ledger) semaphore.Effects { return ledger.Lend(loan) })
	}
	return idle, err
}

// report tells of the first success or failure, and of each change after that.
func (s *session) report(err error) {
	outage := ""
	if errors.Is(err, database.ErrNameInUse) {
		outage = outageNameInUse
	} else if err != nil {
		outage = outageAway
	}
	if err != nil || !s.reported || s.outage != "" {
		s.options.OnHealth(err)
	}
	if !s.reported || outage != s.outage {
		s.setOutage(outage)
	}
}

func (s *session) setOutage(cause string) {
	s.reported, s.outage = true, cause
	s.options.Ledger.Change(func(ledger *semaphore.Ledger) semaphore.Effects { return ledger.SetOutage(cause) })
}

// listen asks for a round whenever a row of a lock in use changes.
func (s *session) listen(ctx context.Context) {
	backoff := database.Backoff(s.settings.Reconnection)
	for {
		err := s.tables.Listen(ctx, func(name string) {
			if name == "" {
				backoff = database.Backoff(s.settings.Reconnection)
			}
			if inUse := s.inUse.Load(); name == "" || inUse != nil && (*inUse)[name] {
				s.Wake()
			}
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff.Step()):
			s.options.Log.WithError(err).Debug("Listening to the database again")
		}
	}
}
