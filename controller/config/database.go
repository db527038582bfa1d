package config

import (
	"cmp"
	"encoding/json"
	"regexp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/dbconfig"
)

// Databases holds the sections persistence and synchronization, with their defaults filled in. Each is nil if left out.
type Databases = dbconfig.Databases

// Archives reports whether a finished workflow with these labels belongs in the archive.
func (c *Config) Archives(workflow labels.Labels) bool {
	return c.KeepsWorkflows() && c.archiveSelector.Matches(workflow)
}

// databaseSections holds the two sections as they were written. [Databases] is what they mean.
type databaseSections struct {
	Persistence     *persistence    `json:"persistence"`
	Synchronization v1alpha1.Opaque `json:"synchronization"`

	archiveSelector labels.Selector
}

type persistence struct {
	Archive                  bool            `json:"archive"`
	ArchiveLabelSelector     v1alpha1.Opaque `json:"archiveLabelSelector"`
	ArchiveTTL               v1alpha1.Opaque `json:"archiveTTL"`
	NodeStatusOffload        bool            `json:"nodeStatusOffLoad"`
	ClusterName              v1alpha1.Opaque `json:"clusterName"`
	SkipMigration            v1alpha1.Opaque `json:"skipMigration"`
	PostgreSQL               v1alpha1.Opaque `json:"postgresql"`
	MySQL                    v1alpha1.Opaque `json:"mysql"`
	ConnectionPool           v1alpha1.Opaque `json:"connectionPool"`
	ReconnectionConfig       v1alpha1.Opaque `json:"reconnectionConfig"`
	ConnectionTimeoutSeconds v1alpha1.Opaque `json:"connectionTimeoutSeconds"`
}

// maxNameColumn is the width of the columns that hold a cluster's or a controller's name.
const maxNameColumn = 64

func (c *Config) readDatabases(r *findings) {
	if c.Persistence != nil {
		document, _ := json.Marshal(c.Persistence) // It has just been decoded.
		if p := decodeAt(r, r.root+".persistence", document, func() *dbconfig.Persistence { return &dbconfig.Persistence{} }); p != nil {
			c.Databases.Persistence, c.archiveSelector = p, r.persistence(p)
		}
	}
	if c.Synchronization != nil {
		if s := decodeAt(r, r.root+".synchronization", c.Synchronization, func() *dbconfig.Synchronization { return &dbconfig.Synchronization{} }); s != nil {
			r.synchronization(s)
			c.Databases.Synchronization = s
		}
	}
}

// persistence, like the methods after it, checks a section and fills in its defaults. It returns what is archived.
func (r *findings) persistence(p *dbconfig.Persistence) labels.Selector {
	r.connection(&p.Connection, "persistence", "nothing is offloaded, and a workflow that is to be archived is never deleted")
	p.ClusterName = cmp.Or(p.ClusterName, "default")
	r.fitsColumn("persistence.clusterName", p.ClusterName)
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(p.ArchiveLabelSelector, &metav1.LabelSelector{}))
	if err != nil {
		r.refuse("persistence.archiveLabelSelector", err.Error(), "")
	}
	return selector
}

func (r *findings) synchronization(s *dbconfig.Synchronization) {
	const at = "synchronization."
	r.connection(&s.Connection, "synchronization", "work that takes a shared lock waits")
	if s.Server() != nil && s.ControllerName == "" {
		r.warn(at+"controllerName", "is empty; each controller that shares the database needs a name of its own")
	}
	r.fitsColumn(at+"controllerName", s.ControllerName)
	r.table(at+"limitTableName", &s.LimitTable, "sync_limit")
	r.table(at+"stateTableName", &s.StateTable, "sync_state")
	r.table(at+"controllerTableName", &s.ControllerTable, "sync_controller")
	r.table(at+"lockTableName", &s.LockTable, "sync_lock")
	r.seconds(at+"pollSeconds", &s.PollSeconds, 0)
	r.seconds(at+"heartbeatSeconds", &s.HeartbeatSeconds, 60)
	r.seconds(at+"inactiveControllerSeconds", &s.InactiveSeconds, 600)
	if s.InactiveSeconds <= s.HeartbeatSeconds {
		r.warn(at+"inactiveControllerSeconds", "is not above heartbeatSeconds, so the waiters of live controllers will be passed over")
	}
	if s.LimitCacheSeconds != 0 {
		r.lacks(at+"semaphoreLimitCacheSeconds", "a limit is read with each grant")
	}
}

// missingPart names the first thing that a connection cannot be made without.
func missingPart(c *dbconfig.Connection) string {
	switch server := c.Server(); {
	case server == nil:
		return "postgresql or mysql"
	case server.Host == "":
		return "a host"
	case server.UserNameSecret.Name == "" || server.UserNameSecret.Key == "":
		return "the name and key of userNameSecret"
	case server.PasswordSecret.Name == "" || server.PasswordSecret.Key == "":
		return "the name and key of passwordSecret"
	}
	return ""
}

func (r *findings) connection(c *dbconfig.Connection, section, effect string) {
	at := section + "."
	if c.PostgreSQL != nil && c.PostgreSQL.AzureToken.Enabled {
		r.lacks(at+"postgresql.azureToken", "the password is read from passwordSecret")
	}
	if c.PostgreSQL != nil && c.PostgreSQL.AWSRDSToken.Enabled {
		r.lacks(at+"postgresql.awsRDSToken", "the password is read from passwordSecret")
	}
	// Earlier releases ran with any of these sections, so one that lacks a part is no reason to refuse the config.
	if missing := missingPart(c); missing != "" {
		r.warn(section, "lacks "+missing+", so no database is used: "+effect)
		c.PostgreSQL, c.MySQL = nil, nil
	} else if c.PostgreSQL == nil {
		r.databaseServer(&c.MySQL.Server, at+"mysql.")
	} else {
		r.postgreSQL(c.PostgreSQL, at+"postgresql.")
		if c.MySQL != nil {
			r.warn(at+"mysql", "has no effect beside postgresql")
			c.MySQL = nil
		}
	}
	r.seconds(at+"connectionTimeoutSeconds", &c.TimeoutSeconds, 5)
	c.Pool.MaxOpen, c.Pool.MaxIdle = cmp.Or(c.Pool.MaxOpen, 16), cmp.Or(c.Pool.MaxIdle, 4)
	retry := &c.Reconnection
	r.seconds(at+"reconnectionConfig.baseDelaySeconds", &retry.BaseDelaySeconds, 0)
	r.seconds(at+"reconnectionConfig.maxDelaySeconds", &retry.MaxDelaySeconds, max(2, retry.BaseDelaySeconds))
	retry.RetryMultiple = cmp.Or(retry.RetryMultiple, 2)
	atLeast(r, at+"reconnectionConfig.retryMultiple", retry.RetryMultiple, 1)
	if retry.MaxRetries != 0 {
		r.lacks(at+"reconnectionConfig.maxRetries", "the controller tries until the database is back")
	}
}

func (r *findings) postgreSQL(p *dbconfig.PostgreSQL, at string) {
	r.databaseServer(&p.Server, at)
	if p.SSL {
		p.SSLMode = cmp.Or(p.SSLMode, "prefer")
		r.oneOf(at+"sslMode", p.SSLMode, "disable", "allow", "prefer", "require", "verify-ca", "verify-full")
	} else {
		if p.SSLMode != "" && p.SSLMode != "disable" {
			r.warn(at+"sslMode", "has no effect without ssl: true, so the connection is not encrypted")
		}
		p.SSLMode = "disable"
	}
}

func (r *findings) databaseServer(s *dbconfig.Server, at string) {
	if s.Port != 0 {
		r.valid(at+"port", validation.IsValidPortNum(s.Port))
	}
	r.table(at+"tableName", &s.TableName, "argo_workflows")
}

// tableName keeps a name, which cannot be a parameter of a statement, from being read as SQL.
var tableName = regexp.MustCompile(`^[A-Za-z_]\w{0,59}(\.[A-Za-z_]\w{0,59})?$`)

func (r *findings) table(field string, name *string, unset string) {
	if *name = cmp.Or(*name, unset); !tableName.MatchString(*name) {
		r.refuse(field, "must be at most 60 letters, digits and underscores", "")
	}
}

func (r *findings) fitsColumn(field, name string) {
	if len(name) > maxNameColumn {
		r.refuse(field, validation.MaxLenError(maxNameColumn), "")
	}
}

func (r *findings) seconds(field string, value *int, unset int) {
	const year = int(365 * 24 * time.Hour / time.Second)
	if *value = cmp.Or(*value, unset); *value < 0 || *value > year {
		r.refuse(field, validation.InclusiveRangeError(0, year), "")
	}
}

// Offloads reports whether the nodes of a large workflow are kept in the database.
func (c *Config) Offloads() bool {
	p := c.Databases.Persistence
	return p != nil && p.NodeStatusOffload && p.Server() != nil
}
