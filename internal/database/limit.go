package database

import (
	"context"
	"database/sql"
	"strings"

	"sluice.dev/sluice/internal/lock"
)

// closedPrefix begins the row of the limit table that keeps a limit from before it was closed. No semaphore has such a
// name, since a namespace has no dot.
const closedPrefix = "sluice.closed/"

// Limit is what the limit table says of one semaphore.
type Limit struct {
	// Listed means that it has a limit, which is Slots.
	Listed bool
	Slots  int
	// Remembered means that closing it recorded Earlier, which is 0 if it had no limit then.
	Remembered bool
	Earlier    int
}

func closedName(name lock.Name) string { return fit(closedPrefix + LimitName(name)) }

// LimitIn looks a semaphore up in [State.Limits].
func (l *Locks) LimitIn(limits map[string]int, name lock.Name) (limit Limit) {
	limit.Slots, limit.Listed = limits[l.Fold(LimitName(name))]
	limit.Earlier, limit.Remembered = limits[l.Fold(closedName(name))]
	return limit
}

// Limits returns the whole limit table, as [State.Limits] has it.
func (l *Locks) Limits(ctx context.Context) (map[string]int, error) {
	return l.limits(ctx, l.session, "")
}

// SwapLimit stores a limit in place of another. It writes nothing, and reports false, if the one stored is not that other.
func (l *Locks) SwapLimit(ctx context.Context, name lock.Name, before, after Limit) (swapped bool, err error) {
	table, own, closed := l.settings.LimitTable, LimitName(name), closedName(name)
	err = l.transact(ctx, sql.LevelSerializable, func(s session) error {
		stored, err := l.limits(ctx, s, " where name in (?, ?)", own, closed)
		if swapped = err == nil && l.LimitIn(stored, name) == before; !swapped {
			return err
		}
		if err := s.exec(ctx, "delete from "+table+" where name in (?, ?)", own, closed); err != nil {
			return err
		}
		var values []any
		if after.Listed {
			values = append(values, own, after.Slots)
		}
		if after.Remembered {
			values = append(values, closed, after.Earlier)
		}
		return s.insert(ctx, table+" (name, sizelimit)", 2, values)
	})
	return swapped && err == nil, err
}

// SemaphoreOf is the inverse of [LimitName]. It reports false for a row that is no semaphore's.
func SemaphoreOf(limitName string) (lock.Name, bool) {
	namespace, key, ok := strings.Cut(limitName, "/")
	return lock.DatabaseSemaphoreName(namespace, key), ok && !strings.HasPrefix(limitName, closedPrefix)
}

// LockOf is the inverse of [LockName].
func LockOf(stateName string) (lock.Name, bool) {
	kind, rest, _ := strings.Cut(stateName, "/")
	namespace, short, ok := strings.Cut(rest, "/")
	switch kind {
	case "sem":
		return lock.DatabaseSemaphoreName(namespace, short), ok
	case "mtx":
		return lock.DatabaseMutexName(namespace, short), ok
	}
	configMap, key, ok := strings.Cut(short, "/")
	return lock.SemaphoreName(namespace, configMap, key), ok && kind == "cm"
}

// Claimant is the inverse of [SlotKey].
func (s Slot) Claimant() (namespace, workflow, node string) {
	key, _, _ := strings.Cut(s.Key, "#")
	namespace, key, _ = strings.Cut(key, "/")
	workflow, node, _ = strings.Cut(key, "/")
	return namespace, workflow, node
}
