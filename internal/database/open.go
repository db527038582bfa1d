package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/internal/dbconfig"
)

// frozenAfter is how long a client may be silent before the server ends its transaction, so that a frozen controller
// holds no other up.
const frozenAfter = 10 * time.Second

// ErrNotConfigured means that a section of the config names no database.
var ErrNotConfigured = errors.New("it needs postgresql or mysql, with a host, userNameSecret and passwordSecret")

// Secrets reads the Secrets of the controller's namespace.
type Secrets interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.Secret, error)
}

// Open makes no connection yet. Each connection reads the Secrets afresh, so a changed password needs no restart.
func Open(settings dbconfig.Connection, secrets Secrets) (*DB, error) {
	server := settings.Server()
	if server == nil {
		return nil, ErrNotConfigured
	}
	db, account, timeout := &DB{}, account{server, secrets}, time.Duration(settings.TimeoutSeconds)*time.Second
	var connector driver.Connector
	var err error
	if db.postgres = settings.PostgreSQL != nil; db.postgres {
		connector, db.dial, err = connectPostgres(settings.PostgreSQL, account)
	} else {
		connector, err = connectMySQL(settings.MySQL, account)
	}
	if err != nil {
		return nil, err
	}
	db.pool = sql.OpenDB(timedConnector{connector, timeout})
	db.on = db.pool
	db.pool.SetMaxOpenConns(settings.Pool.MaxOpen)
	db.pool.SetMaxIdleConns(settings.Pool.MaxIdle)
	db.pool.SetConnMaxLifetime(time.Duration(settings.Pool.MaxLifetime))
	if !db.postgres {
		db.pool.SetConnMaxIdleTime(frozenAfter * 3 / 4)
	}
	return db, nil
}

// Backoff returns the pauses between attempts to reach a database.
func Backoff(settings dbconfig.Reconnection) wait.Backoff {
	return wait.Backoff{
		Duration: max(time.Duration(settings.BaseDelaySeconds)*time.Second, 100*time.Millisecond),
		Cap:      time.Duration(settings.MaxDelaySeconds) * time.Second,
		Factor:   settings.RetryMultiple, Jitter: 0.1, Steps: math.MaxInt,
	}
}

// timedConnector bounds the handshake too, which a driver's own timeout for dialling does not.
type timedConnector struct {
	driver.Connector

	timeout time.Duration
}

func (c timedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.Connector.Connect(ctx)
}

type account struct {
	server  *dbconfig.Server
	secrets Secrets
}

func (a account) read(ctx context.Context) (user, password string, err error) {
	if user, err = a.value(ctx, "userNameSecret", a.server.UserNameSecret); err == nil {
		password, err = a.value(ctx, "passwordSecret", a.server.PasswordSecret)
	}
	return user, password, err
}

func (a account) value(ctx context.Context, field string, ref corev1.SecretKeySelector) (string, error) {
	secret, err := a.secrets.Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("%s: %w", field, err)
	}
	value, ok := secret.Data[ref.Key]
	if !ok {
		return "", fmt.Errorf("%s: Secret %s has no key %q", field, ref.Name, ref.Key)
	}
	// A Secret that was made from a file has the file's line end.
	return strings.TrimRight(string(value), "\r\n"), nil
}

// address leaves the port to the driver if there is none. The host may then hold one.
func address(server dbconfig.Server) string {
	if server.Port == 0 {
		return server.Host
	}
	return net.JoinHostPort(strings.Trim(server.Host, "[]"), strconv.Itoa(server.Port))
}

func connectPostgres(settings *dbconfig.PostgreSQL, account account) (driver.Connector, func(context.Context) (*pgx.Conn, error), error) {
	// Named prepared statements would not pass through a pooler.
	query := url.Values{"sslmode": {settings.SSLMode}, "default_query_exec_mode": {"exec"}, "application_name": {"sluice"}}
	target := url.URL{Scheme: "postgres", Host: address(settings.Server), Path: "/" + settings.Database, RawQuery: query.Encode()}
	parsed, err := pgx.ParseConfig(target.String())
	if err != nil {
		return nil, nil, fmt.Errorf("postgresql: %w", err)
	}
	logIn := func(ctx context.Context, c *pgx.ConnConfig) (err error) {
		c.User, c.Password, err = account.read(ctx)
		return err
	}
	dial := func(ctx context.Context) (*pgx.Conn, error) {
		own := parsed.Copy()
		if err := logIn(ctx, own); err != nil {
			return nil, err
		}
		return pgx.ConnectConfig(ctx, own)
	}
	return stdlib.GetConnector(*parsed, stdlib.OptionBeforeConnect(logIn)), dial, nil
}

func connectMySQL(settings *dbconfig.MySQL, account account) (driver.Connector, error) {
	written := mysql.NewConfig()
	written.Net, written.Addr, written.DBName, written.Params = "tcp", address(settings.Server), settings.Database, settings.Options
	// Only the driver's parser tells its own options, such as tls, from the server's variables.
	parsed, err := mysql.ParseDSN(written.FormatDSN())
	if err != nil {
		return nil, fmt.Errorf("mysql.options: %w", err)
	}
	parsed.ParseTime, parsed.ClientFoundRows, parsed.InterpolateParams, parsed.Logger = true, true, true, &mysql.NopLogger{}
	if parsed.Params == nil {
		parsed.Params = map[string]string{}
	}
	parsed.Params["wait_timeout"] = strconv.Itoa(int(frozenAfter.Seconds()))
	err = parsed.Apply(mysql.BeforeConnect(func(ctx context.Context, c *mysql.Config) (err error) {
		c.User, c.Passwd, err = account.read(ctx)
		return err
	}))
	if err != nil {
		return nil, err
	}
	return mysql.NewConnector(parsed)
}
