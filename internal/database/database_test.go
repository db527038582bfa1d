package database_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/internal/database"
	"sluice.dev/sluice/internal/database/dbtest"
	"sluice.dev/sluice/internal/dbconfig"
)

func TestMain(m *testing.M) {
	defer dbtest.StopShared()
	m.Run()
}

func parse(t *testing.T, section, fields string) config.Databases {
	t.Helper()
	parsed, err := config.Parse(map[string]string{section: "{" + fields + "}"})
	require.NoError(t, err)
	return parsed.Databases
}

func open(t *testing.T, connection dbconfig.Connection, secrets database.Secrets) *database.DB {
	t.Helper()
	db, err := database.Open(connection, secrets)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return db
}

func persistence(t *testing.T, d *dbtest.Database, instanceID string, namespaces ...string) *database.Persistence {
	t.Helper()
	settings := parse(t, "persistence", d.Connection(nil, "")+", clusterName: \"it's here\"").Persistence
	return database.NewPersistence(open(t, settings.Connection, dbtest.Secrets{}), settings, instanceID, namespaces)
}

func locks(t *testing.T, d *dbtest.Database, controller string) *database.Locks {
	t.Helper()
	settings := parse(t, "synchronization", d.Connection(nil, "")+", controllerName: "+controller).Synchronization
	return database.NewLocks(open(t, settings.Connection, dbtest.Secrets{}), settings)
}

func leads() bool { return true }

func TestControllersThatStartTogetherMigrateOnce(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		var starting errgroup.Group
		for range 4 {
			archive, shared := persistence(t, d, ""), locks(t, d, "a")
			starting.Go(func() error { return archive.Migrate(t.Context()) })
			starting.Go(func() error {
				if err := shared.Migrate(t.Context()); err != nil || !shared.Notifies() {
					return err
				}
				return shared.AddTriggers(t.Context())
			})
		}
		require.NoError(t, starting.Wait())
		assert.Equal(t, []string{"68"}, d.Column(t, "select schema_version from schema_history"))
		assert.Equal(t, []string{"10"}, d.Column(t, "select schema_version from sync_schema_history"))
	})
}

func TestOlderTablesAreUpgradedAndKeepTheirRows(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		p := persistence(t, d, "")
		require.NoError(t, p.Migrate(t.Context()))
		require.NoError(t, p.Archive(t.Context(), archived("old", "a", time.Now())))
		latest := d.Schema(t)

		const table = "argo_archived_workflows"
		on := " on " + table
		if d.Server.Kind == dbtest.PostgreSQL {
			d.Run(t, "alter table "+table+" alter column workflow type json")
			on = ""
		}
		d.Run(t, "alter table "+table+" drop column creationtimestamp",
			"drop index "+table+"_i1"+on, "create index "+table+"_i1 on "+table+" (clustername, instanceid, namespace)",
			"drop index "+table+"_i4"+on, "create index "+table+"_i4 on "+table+" (startedat)",
			"update schema_history set schema_version = 58")
		require.ErrorContains(t, p.Migrate(t.Context()), "table schema_history is at version 58, and Sluice needs 59")

		d.Run(t, "update schema_history set schema_version = 59")
		require.NoError(t, p.Migrate(t.Context()))
		assert.Equal(t, latest, d.Schema(t))
		assert.Equal(t, []string{"old"}, d.Column(t, "select uid from "+table+" where creationtimestamp = startedat"))

		d.Run(t, "update schema_history set schema_version = 90")
		require.NoError(t, p.Migrate(t.Context()))
		assert.Equal(t, []string{"90"}, d.Column(t, "select schema_version from schema_history"), "a later Argo's tables stay as they are")
	})
}

func TestAnUpgradeThatMySQLLeftHalfDoneGoesOn(t *testing.T) {
	t.Parallel()
	d := dbtest.New(t, dbtest.MariaDB)
	p := persistence(t, d, "")
	require.NoError(t, p.Migrate(t.Context()))
	latest := d.Schema(t)
	d.Run(t, "update schema_history set schema_version = 62")
	require.NoError(t, p.Migrate(t.Context()))
	d.Run(t, "drop table schema_history")
	require.NoError(t, p.Migrate(t.Context()))
	assert.Equal(t, latest, d.Schema(t))
}

func TestTLSIsUsedAndVerifiedAsConfigured(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		encrypted, verified := "options: {tls: skip-verify}", "options: {tls: 'true'}"
		if d.Server.Kind == dbtest.PostgreSQL {
			encrypted, verified = "ssl: true, sslMode: require", "ssl: true, sslMode: verify-full"
		}
		connect := func(fields string) *database.DB {
			return open(t, parse(t, "persistence", d.Connection(nil, fields)).Persistence.Connection, dbtest.Secrets{})
		}
		for fields, want := range map[string]bool{"": false, encrypted: true} {
			got, err := connect(fields).Encrypted(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want, got, fields)
		}
		require.ErrorContains(t, connect(verified).Ping(t.Context()), "unknown authority")
	})
}

type changingSecret struct {
	data atomic.Pointer[map[string][]byte]
}

func (c *changingSecret) Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error) {
	return &corev1.Secret{Data: *c.data.Load()}, nil
}

func TestEachConnectionReadsTheSecretAfresh(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		secret := &changingSecret{}
		db := open(t, parse(t, "persistence", d.Connection(nil, "")).Persistence.Connection, secret)
		secret.data.Store(&map[string][]byte{"user": []byte(dbtest.User)})
		require.ErrorContains(t, db.Ping(t.Context()), `passwordSecret: Secret database has no key "password"`)
		secret.data.Store(&map[string][]byte{"user": []byte(dbtest.User), "password": []byte("stale")})
		err := db.Ping(t.Context())
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "stale")
		secret.data.Store(&map[string][]byte{"user": []byte(dbtest.User + "\n"), "password": []byte(dbtest.Password + "\r\n")})
		require.NoError(t, db.Ping(t.Context()))
	})
}

func TestASilentServerTimesOut(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		link := d.Link(t)
		link.Silence()
		db := open(t, parse(t, "persistence", d.Connection(link, "")+", connectionTimeoutSeconds: 1").Persistence.Connection, dbtest.Secrets{})
		require.ErrorIs(t, db.Ping(t.Context()), context.DeadlineExceeded)
	})
}

func archived(uid types.UID, namespace string, finished time.Time) database.ArchivedWorkflow {
	return database.ArchivedWorkflow{
		UID: uid, Namespace: namespace, Name: "wf", Phase: "Failed", Created: finished, Started: finished, Finished: finished,
		Labels: map[string]string{"first": "1"}, JSON: []byte(`{}`),
	}
}

func TestArchivingAgainReplacesTheRowAndTextStaysText(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		p := persistence(t, d, "")
		require.NoError(t, p.Migrate(t.Context()))
		wf := archived("u", "a", time.Now())
		require.NoError(t, p.Archive(t.Context(), wf))
		const message = "'); ? $1 \\' 🦦 \\u0000 \x00 \\\x00"
		wf.JSON, _ = json.Marshal(map[string]string{"message": message})
		wf.Labels = map[string]string{"second": "2", "empty": ""}
		require.NoError(t, p.Archive(t.Context(), wf))

		assert.Equal(t, []string{"empty=", "second=2"}, d.Column(t, "select concat(name, '=', value) from argo_archived_workflows_labels order by name"))
		stored := d.Column(t, "select workflow from argo_archived_workflows")
		require.Len(t, stored, 1)
		assert.JSONEq(t, string(wf.JSON), strings.ReplaceAll(stored[0], "ARGO_POSTGRES_NULL_REPLACEMENT", `\u0000`))
	})
}

func TestOnlyAnInstancesOwnOldWorkflowsExpire(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		own, other, old := persistence(t, d, "own", "a", "b"), persistence(t, d, "other"), time.Now().Add(-2*time.Hour)
		require.NoError(t, own.Migrate(t.Context()))
		require.NoError(t, own.Archive(t.Context(), archived("expired", "b", old)))
		require.NoError(t, own.Archive(t.Context(), archived("recent", "a", time.Now().In(time.FixedZone("", -11*3600)))))
		require.NoError(t, own.Archive(t.Context(), archived("unmanaged", "c", old)))
		require.NoError(t, other.Archive(t.Context(), archived("others", "a", old)))

		deleted, err := own.ExpireArchive(t.Context(), time.Now().Add(-time.Hour))
		require.NoError(t, err)
		assert.EqualValues(t, 1, deleted)
		assert.Equal(t, []string{"others", "recent", "unmanaged"}, d.Column(t, "select uid from argo_archived_workflows_labels order by uid"))
	})
}

func TestNodesThatAreSavedAgainAreNotOld(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		p, row := persistence(t, d, ""), database.NodesVersion{Namespace: "a", UID: "u", Version: "v"}
		require.NoError(t, p.Migrate(t.Context()))
		nodes := fmt.Appendf(nil, `{"a":{"message":"\u0000%s"}}`, strings.Repeat("x", 1<<20))
		require.NoError(t, p.SaveNodes(t.Context(), row, string(nodes)))
		d.Run(t, "update argo_workflows set updatedat = '2020-01-01'")
		old, err := p.OldNodes(t.Context(), time.Hour)
		require.NoError(t, err)
		assert.Equal(t, []database.NodesVersion{row}, old)

		require.NoError(t, p.SaveNodes(t.Context(), row, string(nodes)))
		require.NoError(t, p.DeleteNodes(t.Context(), row, time.Hour))
		loaded, err := p.LoadNodes(t.Context(), row)
		require.NoError(t, err)
		assert.Equal(t, nodes, loaded)

		require.NoError(t, p.DeleteNodes(t.Context(), row, 0))
		_, err = p.LoadNodes(t.Context(), row)
		require.ErrorIs(t, err, database.ErrNoNodes)
	})
}

func TestOnlyTheLatestLeaderOfOneInstallationWrites(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		l, ctx := locks(t, d, "a"), t.Context()
		require.NoError(t, l.Migrate(ctx))
		slots := []database.Slot{{Lock: "mtx/a/m", Key: "a/wf", Held: true, Created: time.Now()}}
		former, err := l.Claim(ctx, "here", leads)
		require.NoError(t, err)

		// The former leader freezes just after it has checked its lease.
		var later database.Writer
		_, err = l.Claim(ctx, "here", func() bool {
			later, err = l.Claim(ctx, "here", leads)
			return assert.NoError(t, err)
		})
		require.ErrorIs(t, err, database.ErrNotWriter)
		_, err = l.Claim(ctx, "here", func() bool { return false })
		require.ErrorIs(t, err, database.ErrNotWriter)
		require.NoError(t, l.Write(ctx, later, database.Change{Insert: slots}))
		require.ErrorIs(t, l.Write(ctx, former, database.Change{Delete: slots}), database.ErrNotWriter)
		require.ErrorIs(t, l.Grant(ctx, former, nil, func(database.State) database.Change { return database.Change{Delete: slots} }), database.ErrNotWriter)
		assert.Equal(t, []string{"a/wf"}, d.Column(t, "select workflowkey from sync_state"))

		_, err = l.Claim(ctx, "elsewhere", leads)
		require.ErrorIs(t, err, database.ErrNameInUse)
		d.Run(t, "update sync_controller set time = '2020-01-01'")
		_, err = l.Claim(ctx, "elsewhere", leads)
		require.NoError(t, err)
	})
}

func TestTwoGrantsThatSawTheSameFreeSlotDoNotBothLand(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		var granting errgroup.Group
		var reads atomic.Int32
		bothHaveRead := make(chan struct{})
		tables := map[database.Writer]*database.Locks{}
		for _, name := range []string{"a", "b"} {
			l := locks(t, d, name)
			require.NoError(t, l.Migrate(t.Context()))
			writer, err := l.Claim(t.Context(), name, leads)
			require.NoError(t, err)
			tables[writer] = l
		}
		for writer, l := range tables {
			granting.Go(func() error {
				return l.Grant(t.Context(), writer, []string{"mtx/a/m"}, func(state database.State) (change database.Change) {
					if reads.Add(1) == 2 {
						close(bothHaveRead)
					}
					if <-bothHaveRead; len(state.Slots) == 0 {
						change.Insert = []database.Slot{{Lock: "mtx/a/m", Key: "a/wf", Held: true, Created: time.Now()}}
					}
					return change
				})
			})
		}
		require.NoError(t, granting.Wait())
		assert.Len(t, d.Column(t, "select controller from sync_state"), 1)
	})
}

func TestAnAccountThatOwnsNoTableWorksWithoutTriggers(t *testing.T) {
	t.Parallel()
	d, secret := dbtest.New(t, dbtest.PostgreSQL), &changingSecret{}
	require.NoError(t, locks(t, d, "owner").Migrate(t.Context()))
	d.Run(t, "create user "+d.Name+" password 'p'", "grant select, insert, update, delete on all tables in schema public to "+d.Name)
	secret.data.Store(&map[string][]byte{"user": []byte(d.Name), "password": []byte("p")})
	settings := parse(t, "synchronization", d.Connection(nil, "")+", controllerName: a").Synchronization
	l := database.NewLocks(open(t, settings.Connection, secret), settings)
	require.NoError(t, l.Migrate(t.Context()))
	require.ErrorIs(t, l.AddTriggers(t.Context()), database.ErrNoTriggers)
	_, err := l.Claim(t.Context(), "here", leads)
	require.NoError(t, err)

	require.NoError(t, locks(t, d, "owner").AddTriggers(t.Context()))
	require.NoError(t, l.AddTriggers(t.Context()))
}

func TestMoreLocksThanAStatementTakesParametersAreRead(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		l, names := locks(t, d, "a"), make([]string, 70_000)
		for i := range names {
			names[i] = fmt.Sprint("sem/a/", i)
		}
		require.NoError(t, l.Migrate(t.Context()))
		d.Run(t, "insert into sync_limit values ('a/69999', 2)", "insert into sync_state values ('sem/a/69999', 'a/wf', 'b', true, 0, now())")
		state, err := l.Read(t.Context(), names)
		require.NoError(t, err)
		assert.Len(t, state.Slots, 1)
		assert.Equal(t, map[string]int{"a/69999": 2}, state.Limits)
	})
}
