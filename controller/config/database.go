package config

import (
	"cmp"
	"encoding/json"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/api/v1alpha1"
)

// Databases holds the two sections that name a database, with their defaults filled in. Each is nil if left out.
type Databases struct {
	Persistence     *Persistence
	Synchronization *Synchronization
}

// Connection says how a database is reached. One of PostgreSQL and MySQL is set, or neither if the section lacks a part.
type Connection struct {
	PostgreSQL *PostgreSQL `json:"postgresql"`
	MySQL      *MySQL      `json:"mysql"`

	Pool           ConnectionPool `json:"connectionPool"`
	Reconnection   Reconnection   `json:"reconnectionConfig"`
	TimeoutSeconds int            `json:"connectionTimeoutSeconds"`
	SkipMigration  bool           `json:"skipMigration"`
}

// DatabaseServer is what PostgreSQL and MySQL have in common. The Secrets are in the controller's namespace.
type DatabaseServer struct {
	Host     string `json:"host"`
	Port     int    `json:"port"`
	Database string `json:"database"`
	// TableName is the table of offloaded nodes.
	TableName      string                   `json:"tableName"`
	UserNameSecret corev1.SecretKeySelector `json:"userNameSecret"`
	PasswordSecret corev1.SecretKeySelector `json:"passwordSecret"`
}

// PostgreSQL names a PostgreSQL database.
type PostgreSQL struct {
	DatabaseServer

	SSL     bool   `json:"ssl"`
	SSLMode string `json:"sslMode"`
	// AzureToken and AWSRDSToken are not supported.
	AzureToken struct {
		Enabled bool   `json:"enabled"`
		Scope   string `json:"scope"`
	} `json:"azureToken"`
	AWSRDSToken struct {
		Enabled bool   `json:"enabled"`
		Region  string `json:"region"`
	} `json:"awsRDSToken"`
}

// MySQL names a MySQL or MariaDB database.
type MySQL struct {
	DatabaseServer

	// Options are the driver's, such as tls, or else the server's variables.
	Options map[string]string `json:"options"`
}

// ConnectionPool bounds the connections to one database.
type ConnectionPool struct {
	MaxIdle int `json:"maxIdleConns"`
	MaxOpen int `json:"maxOpenConns"`
	// MaxLifetime is zero for no limit.
	MaxLifetime TTL `json:"connMaxLifetime"`
}

// Reconnection paces the attempts to reach a database that is away.
type Reconnection struct {
	// MaxRetries is not supported: the attempts never end.
	MaxRetries       int     `json:"maxRetries"`
	BaseDelaySeconds int     `json:"baseDelaySeconds"`
	MaxDelaySeconds  int     `json:"maxDelaySeconds"`
	RetryMultiple    float64 `json:"retryMultiple"`
}

// Persistence configures the archive of workflows and the offload of their nodes.
type Persistence struct {
	Connection

	Archive              bool                  `json:"archive"`
	ArchiveLabelSelector *metav1.LabelSelector `json:"archiveLabelSelector"`
	// ArchiveTTL is zero for an archive that keeps everything.
	ArchiveTTL        TTL    `json:"archiveTTL"`
	NodeStatusOffload bool   `json:"nodeStatusOffLoad"`
	ClusterName       string `json:"clusterName"`

	selector labels.Selector
}

// Synchronization configures the locks that several controllers share.
type Synchronization struct {
	Connection

	ControllerName  string `json:"controllerName"`
	LimitTable      string `json:"limitTableName"`
	StateTable      string `json:"stateTableName"`
	ControllerTable string `json:"controllerTableName"`
	LockTable       string `json:"lockTableName"`

	// PollSeconds is zero for the controller's choice.
	PollSeconds      int `json:"pollSeconds"`
	HeartbeatSeconds int `json:"heartbeatSeconds"`
	InactiveSeconds  int `json:"inactiveControllerSeconds"`
	// LimitCacheSeconds is not supported: a limit is read with each grant.
	LimitCacheSeconds int `json:"semaphoreLimitCacheSeconds"`
	// EnableAPI is read by Argo's server.
	EnableAPI bool `json:"enableAPI"`
}

// Server returns the database that is named, or nil if there is none.
func (c *Connection) Server() *DatabaseServer {
	switch {
	case c.PostgreSQL != nil:
		return &c.PostgreSQL.DatabaseServer
	case c.MySQL != nil:
		return &c.MySQL.DatabaseServer
	}
	return nil
}

// Archives reports whether a finished workflow with these labels belongs in the archive.
func (c *Config) Archives(workflow labels.Labels) bool {
	return c.KeepsWorkflows() && c.Databases.Persistence.selector.Matches(workflow)
}

// databaseSections holds the two sections as they were written. [Databases] is what they mean.
type databaseSections struct {
	Persistence     *persistence    `json:"persistence"`
	Synchronization v1alpha1.Opaque `json:"synchronization"`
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
		if p := decodeAt(r, r.root+".persistence", document, func() *Persistence { return &Persistence{} }); p != nil {
			p.complete(r)
			c.Databases.Persistence = p
		}
	}
	if c.Synchronization != nil {
		if s := decodeAt(r, r.root+".synchronization", c.Synchronization, func() *Synchronization { return &Synchronization{} }); s != nil {
			s.complete(r)
			c.Databases.Synchronization = s
		}
	}
}

func (p *Persistence) complete(r *findings) {
	p.Connection.complete(r, "persistence", "nothing is offloaded, and a workflow that is to be archived is never deleted")
	p.ClusterName = cmp.Or(p.ClusterName, "default")
	r.fitsColumn("persistence.clusterName", p.ClusterName)
	var err error
	if p.selector, err = metav1.LabelSelectorAsSelector(cmp.Or(p.ArchiveLabelSelector, &metav1.LabelSelector{})); err != nil {
		r.refuse("persistence.archiveLabelSelector", err.Error(), "")
	}
}

func (s *Synchronization) complete(r *findings) {
	const at = "synchronization."
	s.Connection.complete(r, "synchronization", "work that takes a shared lock waits")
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

// missing names the first thing that a connection cannot be made without.
func (c *Connection) missing() string {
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

func (c *Connection) complete(r *findings, section, effect string) {
	at := section + "."
	if c.PostgreSQL != nil && c.PostgreSQL.AzureToken.Enabled {
		r.lacks(at+"postgresql.azureToken", "the password is read from passwordSecret")
	}
	if c.PostgreSQL != nil && c.PostgreSQL.AWSRDSToken.Enabled {
		r.lacks(at+"postgresql.awsRDSToken", "the password is read from passwordSecret")
	}
	// Earlier releases ran with any of these sections, so one that lacks a part is no reason to refuse the config.
	if missing := c.missing(); missing != "" {
		r.warn(section, "lacks "+missing+", so no database is used: "+effect)
		c.PostgreSQL, c.MySQL = nil, nil
	} else if c.PostgreSQL == nil {
		c.MySQL.complete(r, at+"mysql.")
	} else {
		c.PostgreSQL.complete(r, at+"postgresql.")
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

func (p *PostgreSQL) complete(r *findings, at string) {
	p.DatabaseServer.complete(r, at)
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

func (s *DatabaseServer) complete(r *findings, at string) {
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
