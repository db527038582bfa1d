// Package dbconfig holds the plain data of the config's sections that name a database. Package config reads and checks
// them, and package database uses them.
package dbconfig

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// Server is what PostgreSQL and MySQL have in common. The Secrets are in the controller's namespace.
type Server struct {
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
	Server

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
	Server

	// Options are the driver's, such as tls, or else the server's variables.
	Options map[string]string `json:"options"`
}

// ConnectionPool bounds the connections to one database.
type ConnectionPool struct {
	MaxIdle int `json:"maxIdleConns"`
	MaxOpen int `json:"maxOpenConns"`
	// MaxLifetime is zero for no limit.
	MaxLifetime Duration `json:"connMaxLifetime"`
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
	ArchiveTTL        Duration `json:"archiveTTL"`
	NodeStatusOffload bool     `json:"nodeStatusOffLoad"`
	ClusterName       string   `json:"clusterName"`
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
func (c *Connection) Server() *Server {
	switch {
	case c.PostgreSQL != nil:
		return &c.PostgreSQL.Server
	case c.MySQL != nil:
		return &c.MySQL.Server
	}
	return nil
}
