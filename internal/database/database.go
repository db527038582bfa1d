// Package database reads and writes Argo's tables on PostgreSQL, MySQL and MariaDB: the archive, offloaded nodes and
// shared locks. It holds all of Sluice's SQL, and decides nothing.
package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// DB is a pool of connections to one database. Make one with [Open].
type DB struct {
	session

	pool *sql.DB
	// dial is set for PostgreSQL. It makes a connection outside the pool.
	dial func(context.Context) (*pgx.Conn, error)
}

// Close closes the connections.
func (db *DB) Close() { _ = db.pool.Close() }

// Ping returns nil if the database answers.
func (db *DB) Ping(ctx context.Context) error { return db.pool.PingContext(ctx) }

// Saturated reports whether every connection that the pool may have is in use.
func (db *DB) Saturated() bool {
	stats := db.pool.Stats()
	return stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections
}

// session runs statements, written with ? for each parameter, in a pool, on a connection or in a transaction.
type session struct {
	postgres bool
	on       interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
		QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	}
}

// either picks the text for this kind of database.
func (s session) either(postgres, mysql string) string {
	if s.postgres {
		return postgres
	}
	return mysql
}

func (s session) bind(statement string) string {
	if !s.postgres {
		return statement
	}
	var bound strings.Builder
	for i, part := range strings.Split(statement, "?") {
		if i > 0 {
			bound.WriteString("$" + strconv.Itoa(i))
		}
		bound.WriteString(part)
	}
	return bound.String()
}

func (s session) exec(ctx context.Context, statement string, args ...any) error {
	_, err := s.on.ExecContext(ctx, s.bind(statement), args...)
	return err
}

// count runs a statement, and returns how many rows it matched.
func (s session) count(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := s.on.ExecContext(ctx, s.bind(statement), args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s session) row(ctx context.Context, statement string, args ...any) *sql.Row {
	return s.on.QueryRowContext(ctx, s.bind(statement), args...)
}

// collect returns the rows of a query. fields gives the places of a row's columns.
func collect[T any](ctx context.Context, s session, fields func(*T) []any, statement string, args ...any) ([]T, error) {
	rows, err := s.on.QueryContext(ctx, s.bind(statement), args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// repeated lists a pattern that many times, with commas between.
func repeated(pattern string, times int) string {
	return strings.TrimSuffix(strings.Repeat(pattern+", ", times), ", ")
}

func arguments(texts []string) []any {
	args := make([]any, len(texts))
	for i, text := range texts {
		args[i] = text
	}
	return args
}

// transact runs a transaction, and runs it again for as long as the database aborts it in favour of another.
func (db *DB) transact(ctx context.Context, isolation sql.IsolationLevel, do func(session) error) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := db.transactOnce(ctx, isolation, do)
		if !isConflict(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(rand.N(pause)):
		}
	}
}

func (db *DB) transactOnce(ctx context.Context, isolation sql.IsolationLevel, do func(session) error) error {
	tx, err := db.pool.BeginTx(ctx, &sql.TxOptions{Isolation: isolation})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	s := session{postgres: db.postgres, on: tx}
	if s.postgres {
		// For MySQL this is set on connecting. Here that would not pass through a pooler.
		if err := s.exec(ctx, fmt.Sprint("set local idle_in_transaction_session_timeout = ", frozenAfter.Milliseconds())); err != nil {
			return err
		}
	}
	if err := do(s); err != nil {
		return err
	}
	return tx.Commit()
}

// isConflict reports a serialization failure or a deadlock.
func isConflict(err error) bool {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code == "40001" || failure.Code == "40P01"
	}
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (failure.Number == 1213 || failure.Number == 1020)
}
