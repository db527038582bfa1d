package dbtest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

// Database is an empty database, with the test's own connection to it.
type Database struct {
	*sql.DB

	Server *Server
	Name   string
}

// Create adds a database to the server.
func (s *Server) Create(ctx context.Context) (*Database, error) {
	d := &Database{Server: s, Name: "test_" + rand.String(8)}
	_, err := s.admin.ExecContext(ctx, "create database "+d.Name)
	if err == nil {
		d.DB, err = s.open(d.Name)
	}
	return d, err
}

// NewLink returns a further way to the database.
func (d *Database) NewLink() (*Link, error) { return newLink(d.Server.address()) }

// Connection returns the field of the controller's config that names the database, as YAML in flow style. A nil link
// goes straight to the server. More has further fields of the server.
func (d *Database) Connection(link *Link, more string) string {
	port := d.Server.port
	if link != nil {
		port = link.Port()
	}
	return fmt.Sprintf("%s: {host: 127.0.0.1, port: %d, database: %s, tableName: argo_workflows, "+
		"userNameSecret: {name: database, key: user}, passwordSecret: {name: database, key: password}, %s}", d.Server.Kind, port, d.Name, more)
}

// Secret returns the Secret that [Database.Connection] refers to.
func Secret() *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "database"},
		Data:       map[string][]byte{"user": []byte(User), "password": []byte(Password)},
	}
}

// Secrets gives [Secret] for any name.
type Secrets struct{}

// Get implements the reader of Secrets that a pool needs.
func (Secrets) Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error) {
	return Secret(), nil
}

var (
	startedMu sync.Mutex
	started   []*Server
	shared    = map[Kind]func() (*Server, error){PostgreSQL: once(PostgreSQL), MariaDB: once(MariaDB)}
)

func once(kind Kind) func() (*Server, error) {
	return sync.OnceValues(func() (*Server, error) {
		server, err := Start(context.Background(), kind)
		if err == nil {
			startedMu.Lock()
			defer startedMu.Unlock()
			started = append(started, server)
		}
		return server, err
	})
}

// StopShared ends the servers that [New] has started. Call it from TestMain.
func StopShared() {
	for _, server := range started {
		server.Stop()
	}
}

// New returns a database on the server that the package's tests share. Without MariaDB a test of it is skipped,
// except where the variable CI is set.
func New(t testing.TB, kind Kind) *Database {
	t.Helper()
	server, err := shared[kind]()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") == "" {
		t.Skip(ErrNotInstalled)
	}
	require.NoError(t, err)
	d, err := server.Create(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = d.Close() })
	return d
}

// OnEach runs a test on each kind of server, in parallel with all others.
func OnEach(t *testing.T, test func(*testing.T, *Database)) {
	t.Helper()
	t.Parallel()
	for _, kind := range []Kind{PostgreSQL, MariaDB} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, New(t, kind))
		})
	}
}

// Link returns a way to the database that lasts as long as the test.
func (d *Database) Link(t testing.TB) *Link {
	t.Helper()
	link, err := d.NewLink()
	require.NoError(t, err)
	t.Cleanup(link.Close)
	return link
}

// Run executes statements.
func (d *Database) Run(t testing.TB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := d.ExecContext(t.Context(), statement)
		require.NoError(t, err, statement)
	}
}

// Column returns the result of a query for one column.
func (d *Database) Column(t testing.TB, query string) []string {
	t.Helper()
	values, err := d.column(t.Context(), query)
	require.NoError(t, err, query)
	return values
}

func (d *Database) column(ctx context.Context, query string) (values []string, err error) {
	rows, err := d.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}
