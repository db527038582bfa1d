package database

import (
	"bytes"
	"context"
	"database/sql"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/dbconfig"
)

const (
	archiveTable = "argo_archived_workflows"
	labelsTable  = archiveTable + "_labels"
	// batchRows bounds the rows of one statement, and so how long it keeps others waiting.
	batchRows = 500
)

// Persistence is the archive and the offloaded nodes of one controller.
type Persistence struct {
	*DB

	nodesTable, cluster, instanceID string
	// namespaces is empty for all.
	namespaces []string
}

// NewPersistence returns the part of the tables that belongs to an instance, which manages those namespaces or else all.
func NewPersistence(db *DB, settings *dbconfig.Persistence, instanceID string, namespaces []string) *Persistence {
	return &Persistence{DB: db, nodesTable: settings.Server().TableName, cluster: settings.ClusterName, instanceID: instanceID, namespaces: namespaces}
}

// Migrate creates the tables, or brings them to the version of Argo v4.1.
func (p *Persistence) Migrate(ctx context.Context) error {
	const a = archiveTable
	byNamespace := p.index(a+"_i1", a, "clustername, instanceid, namespace, startedat desc")
	byStart := p.index(a+"_i4", a, "clustername, startedat")
	byCreation := p.index(a+"_i5", a, "creationtimestamp")
	created := p.either("timestamp", "timestamp not null") + " default current_timestamp"
	return p.migrate(ctx, schema{
		versionTable: "schema_history",
		create: []string{
			`create table if not exists ` + a + ` (
				uid varchar(128) not null, name varchar(256) not null, phase varchar(25) not null, namespace varchar(256) not null,
				workflow ` + p.either("jsonb", "json") + ` not null,
				startedat timestamp not null default current_timestamp, finishedat timestamp not null default current_timestamp,
				clustername varchar(64) not null, instanceid varchar(64) not null, creationtimestamp ` + created + `,
				primary key (clustername, uid))`,
			byNamespace, byStart, byCreation,
			p.index(a+"_i2", a, "clustername, instanceid, finishedat"),
			p.index(a+"_i3", a, "clustername, instanceid, name"),
			`create table if not exists ` + labelsTable + ` (
				clustername varchar(64) not null, uid varchar(128) not null, name varchar(317) not null, value varchar(63) not null,
				primary key (clustername, uid, name),
				foreign key (clustername, uid) references ` + a + ` (clustername, uid) on delete cascade)`,
			p.index(labelsTable+"_i1", labelsTable, "name, value"),
			`create table if not exists ` + p.nodesTable + ` (
				uid varchar(128) not null, namespace varchar(256) not null, creationtimestamp timestamp default current_timestamp,
				clustername varchar(64) not null, version varchar(64) not null, nodes json not null,
				updatedat timestamp not null default current_timestamp,
				primary key (clustername, uid, version))`,
			p.index(unqualified(p.nodesTable)+"_i1", p.nodesTable, "clustername, namespace, updatedat"),
		},
		oldest: 59,
		upgrades: []string{
			p.either("alter table "+a+" alter column workflow type jsonb using workflow::jsonb", ""),
			p.dropIndex(a+"_i4", a),
			byStart,
			"alter table " + a + " add column creationtimestamp timestamp null",
			"update " + a + " set creationtimestamp = startedat where creationtimestamp is null",
			"alter table " + a + p.either(" alter column creationtimestamp set default current_timestamp", " modify column creationtimestamp "+created),
			byCreation,
			p.dropIndex(a+"_i1", a),
			byNamespace,
		},
	})
}

// ArchivedWorkflow is one row of the archive.
type ArchivedWorkflow struct {
	UID                        types.UID
	Namespace, Name, Phase     string
	Created, Started, Finished time.Time
	Labels                     map[string]string
	// JSON is the whole object, with its nodes in status.nodes.
	JSON []byte
}

// Archive stores a workflow, in place of an earlier version of it.
func (p *Persistence) Archive(ctx context.Context, wf ArchivedWorkflow) error {
	text, uid := wf.JSON, string(wf.UID)
	if p.postgres {
		text = withoutNUL(text)
	}
	var labels []any
	for name, value := range wf.Labels {
		labels = append(labels, p.cluster, uid, name, value)
	}
	return p.transact(ctx, sql.LevelReadCommitted, func(s session) error {
		err := s.exec(ctx, "delete from "+archiveTable+" where clustername = ? and uid = ?", p.cluster, uid)
		if err == nil {
			err = s.exec(ctx, "insert into "+archiveTable+
				" (clustername, instanceid, uid, namespace, name, phase, creationtimestamp, startedat, finishedat, workflow) values ("+repeated("?", 10)+")",
				p.cluster, p.instanceID, uid, wf.Namespace, wf.Name, wf.Phase, wf.Created.UTC(), wf.Started.UTC(), wf.Finished.UTC(), string(text))
		}
		if err != nil {
			return err
		}
		return s.insert(ctx, labelsTable+" (clustername, uid, name, value)", 4, labels)
	})
}

// insert adds rows of that many columns.
func (s session) insert(ctx context.Context, into string, columns int, values []any) error {
	for batch := range slices.Chunk(values, columns*batchRows) {
		if err := s.exec(ctx, "insert into "+into+" values "+repeated("("+repeated("?", columns)+")", len(batch)/columns), batch...); err != nil {
			return err
		}
	}
	return nil
}

// withoutNUL replaces the one character that jsonb cannot hold with the word that Argo's server turns back into it.
func withoutNUL(text []byte) []byte {
	const nul, backslash = `\u0000`, `\\`
	if !bytes.Contains(text, []byte(nul)) {
		return text
	}
	parts := bytes.Split(text, []byte(backslash))
	for i, part := range parts {
		parts[i] = bytes.ReplaceAll(part, []byte(nul), []byte("ARGO_POSTGRES_NULL_REPLACEMENT"))
	}
	return bytes.Join(parts, []byte(backslash))
}

// ExpireArchive deletes the workflows that finished before a time, and returns how many.
func (p *Persistence) ExpireArchive(ctx context.Context, before time.Time) (deleted int64, err error) {
	managed, namespaces := p.managed()
	expired := archiveTable + " where clustername = ? and instanceid = ? and finishedat < ?" + managed + " limit ?"
	statement := p.either("delete from "+archiveTable+" where (clustername, uid) in (select clustername, uid from "+expired+")", "delete from "+expired)
	for {
		count, err := p.count(ctx, statement, slices.Concat([]any{p.cluster, p.instanceID, before.UTC()}, namespaces, []any{batchRows})...)
		if deleted += count; err != nil || count < batchRows {
			return deleted, err
		}
	}
}

// managed returns a further condition, and its arguments, for the rows of the managed namespaces.
func (p *Persistence) managed() (string, []any) {
	if len(p.namespaces) == 0 {
		return "", nil
	}
	return " and namespace in (" + repeated("?", len(p.namespaces)) + ")", arguments(p.namespaces)
}
