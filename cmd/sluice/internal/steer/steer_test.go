package steer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/lock"
)

var db = lock.SemaphoreName("ci", "limits", "db")

func TestOpeningUndoesClosing(t *testing.T) {
	for name, limit := range map[string]Limit{
		"a number":         {Setting: Setting{Listed: true, Text: "10"}},
		"a default":        {Default: "3"},
		"no limit at all":  {},
		"beside a default": {Setting: Setting{Listed: true, Text: "10"}, Default: "3"},
	} {
		configMap := &corev1.ConfigMap{}
		stored := func(change Change) Limit {
			put(configMap, "db", change.After.Setting)
			return Limit{Setting: settingOf(configMap, "db"), Default: limit.Default}
		}
		closed := stored(Close(limit))
		assert.Equal(t, "0", configMap.Data["db"], name)
		assert.True(t, Close(closed).None(), "closing twice must not forget %s", name)

		change, err := Open(closed)
		require.NoError(t, err, name)
		assert.Equal(t, limit, stored(change), name)
		assert.Empty(t, configMap.Annotations, name)
	}
}

func TestOpeningNeverGuesses(t *testing.T) {
	_, err := Open(Limit{Name: db, Setting: Setting{Listed: true, Text: "0"}})
	assert.ErrorContains(t, err, "not recorded")
	_, err = Open(Close(Limit{Name: db, Setting: Setting{Listed: true, Text: "1O"}}).After)
	assert.ErrorContains(t, err, "not recorded")

	editedByHand := Limit{Name: db, Setting: Setting{Listed: true, Text: " 5\r\n", Remembered: true, Earlier: "10"}}
	change, err := Open(editedByHand)
	require.NoError(t, err)
	assert.True(t, change.None())
	assert.Equal(t, "5", Set(editedByHand, 0).After.Earlier)
	assert.False(t, Set(editedByHand, 7).After.Remembered)
}

func TestParseName(t *testing.T) {
	for _, text := range []string{"limits/db", " limits/db\n", string(db)} {
		name, err := ParseName("ci", text)
		require.NoError(t, err)
		assert.Equal(t, db, name)
	}
	for _, text := range []string{"Database/a/b", "ci/Database/a/b"} {
		name, err := ParseName("ci", text)
		require.NoError(t, err)
		assert.Equal(t, lock.DatabaseSemaphoreName("ci", "a/b"), name)
	}
	for text, want := range map[string]string{
		"db": "write CONFIGMAP/KEY", "limits/": "write CONFIGMAP/KEY", "../db": "write CONFIGMAP/KEY", "ci/limits/db": "write CONFIGMAP/KEY",
		"ci/Mutex/m": "is a mutex", "ci/DatabaseMutex/m": "is a mutex", "Database/": "Database/KEY", "Database/é": "Database/KEY",
	} {
		_, err := ParseName("ci", text)
		assert.ErrorContains(t, err, want, text)
	}
}
