package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// ErrNoNodes means that the table has no such version of a workflow's nodes.
var ErrNoNodes = errors.New("the database has no such version of the nodes")

// NodesVersion names one row of offloaded nodes.
type NodesVersion struct {
	Namespace string
	UID       types.UID
	Version   string
}

// SaveNodes stores the JSON of a workflow's nodes. A row that exists already counts as new again.
func (p *Persistence) SaveNodes(ctx context.Context, row NodesVersion, nodes string) error {
	return p.exec(ctx, "insert into "+p.nodesTable+" (clustername, namespace, uid, version, nodes) values (?, ?, ?, ?, ?) "+
		p.either("on conflict (clustername, uid, version) do update set", "on duplicate key update")+" updatedat = current_timestamp",
		p.cluster, row.Namespace, string(row.UID), row.Version, nodes)
}

// LoadNodes returns the JSON of a workflow's nodes.
func (p *Persistence) LoadNodes(ctx context.Context, row NodesVersion) (nodes []byte, err error) {
	err = p.row(ctx, "select nodes from "+p.nodesTable+" where clustername = ? and uid = ? and version = ?",
		p.cluster, string(row.UID), row.Version).Scan(&nodes)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fmt.Errorf("%w in table %s for cluster %q", ErrNoNodes, p.nodesTable, p.cluster)
	}
	return nodes, err
}

// OldNodes lists the rows of the managed namespaces that were saved longer ago than age. They may be another instance's.
func (p *Persistence) OldNodes(ctx context.Context, age time.Duration) ([]NodesVersion, error) {
	managed, namespaces := p.managed()
	return collect(ctx, p.session, func(v *NodesVersion) []any { return []any{&v.Namespace, &v.UID, &v.Version} },
		"select namespace, uid, version from "+p.nodesTable+" where clustername = ? and "+olderThan(age)+managed,
		slices.Concat([]any{p.cluster}, namespaces)...)
}

// DeleteNodes deletes a row, unless it has been saved again within age.
func (p *Persistence) DeleteNodes(ctx context.Context, row NodesVersion, age time.Duration) error {
	return p.exec(ctx, "delete from "+p.nodesTable+" where clustername = ? and uid = ? and version = ? and "+olderThan(age),
		p.cluster, string(row.UID), row.Version)
}

func olderThan(age time.Duration) string {
	return fmt.Sprintf("updatedat <= current_timestamp - interval '%d' second", int(age.Seconds()))
}

// unqualified drops the schema from a table's name.
func unqualified(table string) string { return table[strings.IndexByte(table, '.')+1:] }
