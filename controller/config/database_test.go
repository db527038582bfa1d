package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/controller/config"
)

const account = "host: db, userNameSecret: {name: s, key: u}, passwordSecret: {name: s, key: p}"

func TestDatabaseSettingsHaveDefaults(t *testing.T) {
	c := parse(t, data{
		"persistence":     "{postgresql: {" + account + ", ssl: true}, archive: true, archiveLabelSelector: {matchLabels: {keep: 'yes'}}}",
		"synchronization": "{mysql: {" + account + "}, controllerName: a, stateTableName: locks.state}",
	})
	assert.Empty(t, c.Warnings)
	p, s := c.Databases.Persistence, c.Databases.Synchronization
	assert.Equal(t, []string{"default", "argo_workflows", "prefer"}, []string{p.ClusterName, p.Server().TableName, p.PostgreSQL.SSLMode})
	assert.Equal(t, []string{"sync_limit", "locks.state"}, []string{s.LimitTable, s.StateTable})
	assert.True(t, c.Archives(labels.Set{"keep": "yes"}))
	assert.False(t, c.Archives(labels.Set{}))
}

func TestBadDatabaseSettingsAreRefusedByName(t *testing.T) {
	for field, keys := range map[string]data{
		"persistence.postgresql.hots":        {"persistence": "postgresql: {hots: db}"},
		"persistence.postgresql.sslMode":     {"persistence": "postgresql: {" + account + ", ssl: true, sslMode: verify}"},
		"persistence.mysql.tableName":        {"persistence": "mysql: {" + account + ", tableName: 'a; b'}"},
		"persistence.mysql.port":             {"persistence": "mysql: {" + account + ", port: 70000}"},
		"persistence.archiveTTL":             {"persistence": "archiveTTL: soon"},
		"persistence.archiveLabelSelector":   {"persistence": "archiveLabelSelector: {matchExpressions: [{key: a, operator: Is}]}"},
		"synchronization.controlerName":      {"synchronization": "controlerName: a"},
		"synchronization.limitTableName":     {"synchronization": "limitTableName: a-b"},
		"synchronization.heartbeatSeconds":   {"synchronization": "heartbeatSeconds: -1"},
		"synchronization.reconnectionConfig": {"synchronization": "reconnectionConfig: {retryMultiple: 0.5}"},
	} {
		_, err := config.Parse(keys)
		require.ErrorContains(t, err, "data."+field)
	}
}

func TestDatabaseSettingsWithoutEffectAreWarnedByName(t *testing.T) {
	for field, fields := range map[string]string{
		"":                               "postgresql: {host: db}",
		".controllerName":                "mysql: {" + account + "}",
		".mysql":                         "controllerName: a, postgresql: {" + account + "}, mysql: {}",
		".postgresql.sslMode":            "controllerName: a, postgresql: {" + account + ", sslMode: require}",
		".postgresql.awsRDSToken":        "controllerName: a, postgresql: {" + account + ", awsRDSToken: {enabled: true}}",
		".postgresql.azureToken":         "controllerName: a, postgresql: {" + account + ", azureToken: {enabled: true}}",
		".reconnectionConfig.maxRetries": "controllerName: a, mysql: {" + account + "}, reconnectionConfig: {maxRetries: 3}",
		".semaphoreLimitCacheSeconds":    "controllerName: a, mysql: {" + account + "}, semaphoreLimitCacheSeconds: 9",
		".inactiveControllerSeconds":     "controllerName: a, mysql: {" + account + "}, inactiveControllerSeconds: 30",
	} {
		assert.Equal(t, []string{"synchronization" + field}, warnedFields(parse(t, data{"synchronization": "{" + fields + "}"})))
	}
}
