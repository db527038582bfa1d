package database

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/internal/dbconfig"
)

// Locks is the tables in which controllers share locks.
//
// Like Argo, Sluice counts the holders and adds one in a serializable transaction. That alone keeps the limit, so
// neither has to know the other.
type Locks struct {
	*DB

	settings *dbconfig.Synchronization
}

// NewLocks returns the tables as the controller with these settings sees them.
func NewLocks(db *DB, settings *dbconfig.Synchronization) *Locks { return &Locks{db, settings} }

// Migrate creates the tables.
func (l *Locks) Migrate(ctx context.Context) error {
	t := l.settings
	create := []string{
		"create table if not exists " + t.LimitTable + " (name varchar(256) not null, sizelimit int, primary key (name))",
		"create table if not exists " + t.ControllerTable + " (controller varchar(64) not null, time timestamp, primary key (controller))",
		"create table if not exists " + t.LockTable + " (name varchar(256), controller varchar(64) not null, time timestamp, primary key (name))",
		"create table if not exists " + t.StateTable + ` (name varchar(256), workflowkey varchar(256), controller varchar(64) not null,
			held boolean, priority int, time timestamp, primary key (name, workflowkey, controller))`,
	}
	// These repeat the primary keys. A later migration of Argo's may count on them.
	for _, index := range [][3]string{{"ilimit_name", t.LimitTable, "name"}, {"icontroller_name", t.ControllerTable, "controller"}, {"ilock_name", t.LockTable, "name"}} {
		create = append(create, strings.Replace(l.index(index[0], index[1], index[2]), "index", "unique index", 1))
	}
	for _, column := range []string{"name", "workflowkey", "controller", "held"} {
		create = append(create, l.index("istate_"+column, t.StateTable, column))
	}
	return l.migrate(ctx, schema{versionTable: "sync_schema_history", create: create, oldest: 10})
}

// Fold returns the same text for names that the database takes as equal.
func (l *Locks) Fold(name string) string {
	if l.postgres {
		return name
	}
	return strings.ToLower(name)
}

// Slot is one row of the state table: one slot of a lock, held or waited for.
type Slot struct {
	// Lock is "sem/<namespace>/<key>" or "mtx/<namespace>/<name>", or "cm/…" for the limit of a ConfigMap.
	Lock string
	// Key is "<namespace>/<workflow>", or "<namespace>/<workflow>/<node ID>" for a step.
	Key        string
	Controller string
	Held       bool
	Priority   int32
	// Created is when the workflow was.
	Created time.Time

	// Own means that the row is this controller's, and Active that its controller has sent a heartbeat of late.
	Own, Active bool
}

// State is what the tables say of some locks.
type State struct {
	// Slots has all rows of those locks, and all of this controller's. It may have others too.
	Slots []Slot
	// Limits is by folded "<namespace>/<key>". A semaphore that has none is left out.
	Limits map[string]int
}

// Read returns the state of the locks with these names in the state table.
func (l *Locks) Read(ctx context.Context, names []string) (State, error) {
	return l.read(ctx, l.session, names)
}

func (l *Locks) read(ctx context.Context, s session, names []string) (state State, err error) {
	if len(names) > batchRows { // A statement takes only so many parameters.
		return l.readAll(ctx, s)
	}
	where, args := "controller = ?", []any{l.settings.ControllerName}
	var semaphores []string
	if len(names) > 0 {
		where, args = where+" or name in ("+repeated("?", len(names))+")", append(args, arguments(names)...)
	}
	for _, name := range names {
		if key, ok := strings.CutPrefix(name, "sem/"); ok {
			semaphores = append(semaphores, key)
		}
	}
	if state.Slots, err = l.slots(ctx, s, where, args...); err != nil || len(semaphores) == 0 {
		return state, err
	}
	state.Limits, err = l.limits(ctx, s, " where name in ("+repeated("?", len(semaphores))+")", arguments(semaphores)...)
	return state, err
}

// ReadAll returns the state of every lock.
func (l *Locks) ReadAll(ctx context.Context) (State, error) { return l.readAll(ctx, l.session) }

func (l *Locks) readAll(ctx context.Context, s session) (state State, err error) {
	if state.Slots, err = l.slots(ctx, s, "1 = 1"); err == nil {
		state.Limits, err = l.limits(ctx, s, "")
	}
	return state, err
}

func (l *Locks) slots(ctx context.Context, s session, where string, args ...any) ([]Slot, error) {
	t := l.settings
	fields := func(r *Slot) []any {
		return []any{&r.Lock, &r.Key, &r.Controller, &r.Held, &r.Priority, &r.Created, &r.Own, &r.Active}
	}
	return collect(ctx, s, fields, `select name, workflowkey, controller, coalesce(held, false), coalesce(priority, 0),
		coalesce(time, localtimestamp), controller = ?, controller in (select c.controller from `+t.ControllerTable+` c where c.time > ?)
		from `+t.StateTable+` where `+where, slices.Concat([]any{t.ControllerName, l.activeSince()}, args)...)
}

func (l *Locks) activeSince() time.Time {
	return time.Now().Add(-time.Duration(l.settings.InactiveSeconds) * time.Second).UTC()
}

func (l *Locks) limits(ctx context.Context, s session, where string, args ...any) (map[string]int, error) {
	type limit struct {
		name  string
		slots int
	}
	rows, err := collect(ctx, s, func(r *limit) []any { return []any{&r.name, &r.slots} },
		"select name, coalesce(sizelimit, 0) from "+l.settings.LimitTable+where, args...)
	limits := make(map[string]int, len(rows))
	for _, row := range rows {
		limits[l.Fold(row.name)] = max(row.slots, 0)
	}
	return limits, err
}

// Change is an edit of this controller's rows. A row that changes is deleted and inserted.
type Change struct {
	Delete, Insert []Slot
}

// Empty reports whether there is nothing to write.
func (c Change) Empty() bool { return len(c.Delete)+len(c.Insert) == 0 }

// Write applies a change that takes no further slot.
func (l *Locks) Write(ctx context.Context, writer Writer, change Change) error {
	return l.transact(ctx, sql.LevelReadCommitted, func(s session) error {
		if err := l.fence(ctx, s, writer); err != nil {
			return err
		}
		return l.apply(ctx, s, change)
	})
}

// Grant reads the state of some locks and applies the change that decide makes of it, as if no other controller
// wrote meanwhile. It may call decide several times; the last call counts.
func (l *Locks) Grant(ctx context.Context, writer Writer, names []string, decide func(State) Change) error {
	return l.transact(ctx, sql.LevelSerializable, func(s session) error {
		if err := l.fence(ctx, s, writer); err != nil {
			return err
		}
		state, err := l.read(ctx, s, names)
		if err != nil {
			return err
		}
		return l.apply(ctx, s, decide(state))
	})
}

func (l *Locks) apply(ctx context.Context, s session, change Change) error {
	table, controller := l.settings.StateTable, l.settings.ControllerName
	for batch := range slices.Chunk(change.Delete, batchRows) {
		args := []any{controller}
		for _, row := range batch {
			args = append(args, row.Lock, row.Key)
		}
		if err := s.exec(ctx, "delete from "+table+" where controller = ? and (name, workflowkey) in ("+repeated("(?, ?)", len(batch))+")", args...); err != nil {
			return err
		}
	}
	var values []any
	for _, row := range change.Insert {
		values = append(values, row.Lock, row.Key, controller, row.Held, row.Priority, row.Created.UTC())
	}
	return s.insert(ctx, table+" (name, workflowkey, controller, held, priority, time)", 6, values)
}

// Heartbeat says that this controller is alive, so that others keep its waiters' places.
func (l *Locks) Heartbeat(ctx context.Context) error {
	now := time.Now().UTC()
	return l.exec(ctx, "insert into "+l.settings.ControllerTable+" (controller, time) values (?, ?) "+
		l.either("on conflict (controller) do update set", "on duplicate key update")+" time = ?", l.settings.ControllerName, now, now)
}

// LastHeartbeat returns when a controller was last heard of, or zero, and whether it counts as active.
func (l *Locks) LastHeartbeat(ctx context.Context, controller string) (last time.Time, active bool, err error) {
	var stored sql.NullTime
	err = l.row(ctx, "select time from "+l.settings.ControllerTable+" where controller = ?", controller).Scan(&stored)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return stored.Time, stored.Time.After(l.activeSince()), err
}

// Release deletes all that the tables say of a controller, and returns the slots that it held or waited for.
func (l *Locks) Release(ctx context.Context, controller string) (slots []Slot, err error) {
	t := l.settings
	err = l.transact(ctx, sql.LevelReadCommitted, func(s session) error {
		if err := s.exec(ctx, "delete from "+t.LockTable+" where name = ? or controller = ?", writerRow(controller), controller); err != nil {
			return err
		}
		if slots, err = l.slots(ctx, s, "controller = ?", controller); err != nil {
			return err
		}
		if err := s.exec(ctx, "delete from "+t.StateTable+" where controller = ?", controller); err != nil {
			return err
		}
		return s.exec(ctx, "delete from "+t.ControllerTable+" where controller = ?", controller)
	})
	return slots, err
}
