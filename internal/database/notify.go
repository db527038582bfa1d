package database

import (
	"context"
	"errors"
	"time"
)

const (
	channel = "sluice_locks"
	// listenerPing is how soon a connection that has died without a word is noticed.
	listenerPing = 30 * time.Second
)

// Notifies reports whether the database can tell of changes, which PostgreSQL can.
func (l *Locks) Notifies() bool { return l.postgres }

// AddTriggers has PostgreSQL announce each change of a limit or a slot, whether Sluice, Argo or a person makes it.
func (l *Locks) AddTriggers(ctx context.Context) error {
	return l.alone(ctx, func(s session) error {
		for _, table := range []string{l.settings.LimitTable, l.settings.StateTable} {
			var exists bool
			err := s.row(ctx, "select count(*) > 0 from pg_trigger where tgname = 'sluice_notify' and tgrelid = to_regclass(?)", table).Scan(&exists)
			if err == nil && !exists {
				err = s.addTrigger(ctx, table)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s session) addTrigger(ctx context.Context, table string) error {
	err := s.exec(ctx, `create or replace function sluice_notify() returns trigger language plpgsql as $$ begin
		perform pg_notify('`+channel+`', case tg_op when 'DELETE' then old.name else new.name end);
		return null;
	end $$`)
	if err != nil {
		return err
	}
	return s.exec(ctx, "create trigger sluice_notify after insert or update or delete on "+table+" for each row execute function sluice_notify()")
}

// Listen calls changed with the name in each changed row, until ctx ends or the connection fails. Its first call has
// an empty name, since anything may have changed before.
func (l *Locks) Listen(ctx context.Context, changed func(name string)) error {
	timeout := time.Duration(l.settings.TimeoutSeconds) * time.Second
	connecting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := l.dial(connecting)
	if err != nil {
		return err
	}
	defer conn.Close(connecting)
	if _, err := conn.Exec(connecting, "listen "+channel); err != nil {
		return err
	}
	changed("")
	for err == nil {
		waiting, cancel := context.WithTimeout(ctx, listenerPing)
		notification, failure := conn.WaitForNotification(waiting)
		cancel()
		if err = failure; err == nil {
			changed(notification.Payload)
		} else if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			pinging, cancel := context.WithTimeout(ctx, timeout)
			err = conn.Ping(pinging)
			cancel()
		}
	}
	return err
}
