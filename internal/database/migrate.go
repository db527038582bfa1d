package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/go-sql-driver/mysql"
)

// schema is a set of tables with a version, which is counted as Argo counts it.
type schema struct {
	versionTable string
	// create makes the tables of the latest version. Each statement may be run twice.
	create []string
	// upgrades lead from the version oldest to the latest, one each. An empty one changes nothing.
	oldest   int
	upgrades []string
}

func (sc schema) latest() int { return sc.oldest + len(sc.upgrades) }

// migrate brings the tables to the latest version. Those of a later one are left as they are.
func (db *DB) migrate(ctx context.Context, sc schema) error {
	if version, made, err := db.version(ctx, sc.versionTable); err != nil || made && version >= sc.latest() {
		return err
	}
	return db.alone(ctx, func(s session) error {
		version, made, err := s.version(ctx, sc.versionTable)
		switch {
		case err != nil:
			return err
		case !made:
			return s.create(ctx, sc)
		case version < sc.oldest:
			return fmt.Errorf("table %s is at version %d, and Sluice needs %d or later; let Argo migrate the database first",
				sc.versionTable, version, sc.oldest)
		}
		for ; version < sc.latest(); version++ {
			if err := s.upgrade(ctx, sc, version); err != nil {
				return fmt.Errorf("migrating %s to version %d: %w", sc.versionTable, version+1, err)
			}
		}
		return nil
	})
}

// alone keeps other controllers from changing the schema meanwhile. On PostgreSQL the change is all or nothing.
func (db *DB) alone(ctx context.Context, change func(session) error) error {
	if db.postgres {
		return db.transact(ctx, sql.LevelReadCommitted, func(s session) error {
			if err := s.exec(ctx, "select pg_advisory_xact_lock(hashtext('sluice migration'))"); err != nil {
				return err
			}
			return change(s)
		})
	}
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	const name = "concat('sluice migration ', sha1(database()))"
	s, locked := session{on: conn}, false
	if err := s.row(ctx, "select get_lock("+name+", 60)").Scan(&locked); err != nil {
		return err
	} else if !locked {
		return errors.New("another controller is migrating the database")
	}
	return errors.Join(change(s), s.exec(ctx, "do release_lock("+name+")"))
}

func (s session) version(ctx context.Context, table string) (version int, made bool, err error) {
	err = s.row(ctx, "select count(*) > 0 from "+s.either(
		"pg_class where relname = ? and pg_table_is_visible(oid)",
		"information_schema.tables where table_name = ? and table_schema = database()"), table).Scan(&made)
	if err == nil && made {
		err = s.row(ctx, "select coalesce(max(schema_version), -1) from "+table).Scan(&version)
	}
	return version, made, err
}

// create makes the version's table last, and together with its row, so that an attempt that is cut short is repeated.
func (s session) create(ctx context.Context, sc schema) error {
	table := "create table " + sc.versionTable + " (schema_version int not null, primary key (schema_version))"
	last := []string{fmt.Sprintf("%s select %d as schema_version", table, sc.latest())}
	if s.postgres {
		last = []string{table, fmt.Sprintf("insert into %s values (%d)", sc.versionTable, sc.latest())}
	}
	for _, statement := range slices.Concat(sc.create, last) {
		if err := s.change(ctx, statement); err != nil {
			return fmt.Errorf("creating the tables: %w", err)
		}
	}
	return nil
}

func (s session) upgrade(ctx context.Context, sc schema, from int) error {
	if statement := sc.upgrades[from-sc.oldest]; statement != "" {
		if err := s.change(ctx, statement); err != nil {
			return err
		}
	}
	return s.exec(ctx, "update "+sc.versionTable+" set schema_version = ? where schema_version = ?", from+1, from)
}

// change runs a statement that an earlier attempt may have run: MySQL cannot take a change of the schema back.
func (s session) change(ctx context.Context, statement string) error {
	const duplicateColumn, duplicateIndex, noSuchIndex = 1060, 1061, 1091
	err := s.exec(ctx, statement)
	if failure, ok := errors.AsType[*mysql.MySQLError](err); ok && slices.Contains([]uint16{duplicateColumn, duplicateIndex, noSuchIndex}, failure.Number) {
		return nil
	}
	return err
}

func (s session) index(name, table, columns string) string {
	return fmt.Sprintf("create index %s%s on %s (%s)", s.either("if not exists ", ""), name, table, columns)
}

func (s session) dropIndex(name, table string) string {
	return s.either("drop index if exists "+name, "drop index "+name+" on "+table)
}
