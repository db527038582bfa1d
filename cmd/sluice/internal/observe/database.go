package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/internal/database"
	"sluice.dev/sluice/internal/dbconfig"
)

const (
	// databaseTimeout is short, since many users cannot reach the database, and the rest is worth showing without it.
	databaseTimeout = 5 * time.Second
	// databasePoll is how often a watch reads the tables. MySQL announces no change, and no database a heartbeat's lapse.
	databasePoll = time.Second
)

// OpenDatabase returns the tables of shared locks that the controller's config in force names. The caller closes them.
func (r *Reader) OpenDatabase(ctx context.Context) (*database.Locks, error) {
	settings := r.databaseOf(r.sources(nil).installations(ctx))
	if settings == nil {
		return nil, fmt.Errorf("ConfigMap %s/%s cannot be read, or names no database under synchronization; if the controller has another, pass --configmap NAMESPACE/NAME",
			r.controllerNamespace(), r.options.Config.Name)
	}
	return r.open(settings)
}

func (r *Reader) controllerNamespace() string {
	return cmp.Or(r.options.Config.Namespace, lockview.DefaultNamespace)
}

// databaseOf trusts only the named or the usual controller. Anybody with a namespace can make a ConfigMap that looks
// like a config, and must not choose what the user's machine connects to.
func (r *Reader) databaseOf(installations []*lockview.Installation) *dbconfig.Synchronization {
	i := slices.IndexFunc(installations, func(in *lockview.Installation) bool { return in.Namespace == r.controllerNamespace() })
	if i < 0 || installations[i].Config == nil {
		return nil
	}
	if settings := installations[i].Config.Databases.Synchronization; settings != nil && settings.Server() != nil {
		return settings
	}
	return nil
}

func (r *Reader) open(settings *dbconfig.Synchronization) (*database.Locks, error) {
	connection := settings.Connection
	if address := r.options.DatabaseAddress; address != "" {
		if connection.PostgreSQL != nil {
			connection.PostgreSQL = new(*connection.PostgreSQL)
		} else {
			connection.MySQL = new(*connection.MySQL)
		}
		connection.Server().Host, connection.Server().Port = address, 0
	}
	db, err := database.Open(connection, r.core.Secrets(r.controllerNamespace()))
	if err != nil {
		return nil, fmt.Errorf("synchronization: %w", err)
	}
	return database.NewLocks(db, settings), nil
}

// tables is the database of one version of the config.
type tables struct {
	lockview.Database

	stop context.CancelFunc
}

// reading is the outcome of one read.
type reading struct {
	state database.State
	err   error
}

// database returns the tables that the config names now. They are closed when it names others, or ctx ends.
func (s *sources) database(ctx context.Context, installations []*lockview.Installation) (*lockview.Database, error) {
	settings := s.databaseOf(installations)
	if s.tables != nil && reflect.DeepEqual(s.tables.Settings, settings) {
		return &s.tables.Database, nil
	}
	if s.tables != nil {
		s.tables.stop()
	}
	if s.tables = nil; settings == nil {
		return nil, nil
	}
	locks, err := s.open(settings)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	context.AfterFunc(ctx, locks.Close)
	s.tables = &tables{stop: stop, Database: lockview.Database{Settings: settings, Tables: locks}}
	var latest atomic.Pointer[reading]
	s.tables.Read = func() (database.State, error) {
		if latest.Load() == nil {
			if latest.Store(readTables(ctx, locks)); s.watches != nil {
				s.watches.running.Go(func() { poll(ctx, locks, &latest, s.watches.signal) })
			}
		}
		last := latest.Load()
		return last.state, last.err
	}
	return &s.tables.Database, nil
}

func readTables(ctx context.Context, locks *database.Locks) *reading {
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	state, err := locks.ReadAll(ctx)
	slices.SortFunc(state.Slots, func(a, b database.Slot) int {
		return cmp.Or(cmp.Compare(a.Lock, b.Lock), cmp.Compare(a.Controller, b.Controller), cmp.Compare(a.Key, b.Key))
	})
	return &reading{state, plainly(err)}
}

// poll keeps a database that is slow or away from holding up the snapshots.
func poll(ctx context.Context, locks *database.Locks, latest *atomic.Pointer[reading], changed func()) {
	for {
		pause := databasePoll
		if errors.Is(latest.Load().err, errNoPermission) {
			pause = refusalPause
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		next := readTables(ctx, locks)
		if last := latest.Swap(next); (last.err == nil) != (next.err == nil) || !reflect.DeepEqual(last.state, next.state) {
			changed()
		}
	}
}
