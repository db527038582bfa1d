package lockstatus_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockstatus"
)

func TestADatabaseSemaphoreAndMutexOfOneNameStayApartInArgosFormat(t *testing.T) {
	semaphore, mutex := lock.DatabaseSemaphoreName("ci", "a/b"), lock.DatabaseMutexName("ci", "a/b")
	wf := &v1alpha1.Workflow{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "w"}}
	held := []lock.Request{{Claims: []lock.Claim{{Lock: semaphore, Weight: 3}, {Lock: mutex, Weight: 1}}}}
	wf, _ = lockstatus.Write(wf, held, nil)
	text, err := json.Marshal(wf.Status.Synchronization)
	require.NoError(t, err)
	assert.JSONEq(t, `{"semaphore": {"holding": [{"semaphore": "ci/Database/a/b", "holders": ["ci/w"]}]},
		"mutex": {"holding": [{"mutex": "ci/Database/a/b", "holder": "ci/w"}]}}`, string(text))
	assert.Equal(t, held, lockstatus.Read(wf).Held)

	require.NoError(t, json.Unmarshal([]byte(`{"synchronization": {"mutex": {"waiting": [{"mutex": "ci/Database/a/b"}]}},
		"nodes": {"w-1": {"phase": "Pending", "synchronizationStatus": {"waiting": "ci/Database/a/b"}}}}`), &wf.Status))
	assert.Equal(t, []lock.Request{{Node: "w-1", Claims: []lock.Claim{{Lock: mutex, Weight: 1}}}}, lockstatus.Read(wf).Waiting)
}
