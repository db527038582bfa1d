package database

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	channel = "sluice_locks"
	// listenerPing is how soon a connection that has died without a word is noticed.
	listenerPing = 30 * time.Second
)

// Notifies reports whether the database can tell of changes, which PostgreSQL can.
func (l *Locks) Notifies() bool { return l.postgres }

// ErrNoTriggers means that the server has refused the triggers, as it does to an account that does not own the tables.
var ErrNoTriggers = errors.New("the triggers are refused")

// AddTriggers has PostgreSQL announce each change of a limit or a slot, whether Sluice, Argo or a person makes it.
func (l *Locks) AddTriggers(ctx context.Context) error {
	untriggered := func(s session) ([]string, error) {
		return collect(ctx, s, func(table *string) []any { return []any{table} },
			"select t from (values (?), (?)) tables (t) where not exists (select from pg_trigger where tgname = 'sluice_notify' and tgrelid = to_regclass(t))",
			l.settings.LimitTable, l.settings.StateTable)
	}
	tables, err := untriggered(l.session)
	if len(tables) > 0 {
		err = l.alone(ctx, func(s session) error {
			tables, err := untriggered(s)
			for i := 0; i < len(tables) && err == nil; i++ {
				err = s.addTrigger(ctx, tables[i])
			}
			return err
		})
	}
	// These classes are a lack of rights or of a feature, and not an outage.
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && (strings.HasPrefix(failure.Code, "42") || strings.HasPrefix(failure.Code, "0A")) {
		return fmt.Errorf("%w: %w", ErrNoTriggers, err)
	}
	return err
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
