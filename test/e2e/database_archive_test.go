package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/database/dbtest"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/e2e/harness"
)

func (e databaseEnv) persist(fields string) {
	e.SetConfig(fmt.Sprintf("persistence: {%s, clusterName: here, %s}", e.db.Connection(e.link, ""), fields))
}

func (e databaseEnv) archived(name string) *v1alpha1.Workflow {
	e.t.Helper()
	e.db.Wait(e.t, fmt.Sprintf("select clustername from argo_archived_workflows where name = '%s'", name), "here")
	wf := &v1alpha1.Workflow{}
	require.NoError(e.t, json.Unmarshal([]byte(e.db.Column(e.t, fmt.Sprintf("select workflow from argo_archived_workflows where name = '%s'", name))[0]), wf))
	return wf
}

func (e databaseEnv) labelled(name, archiving string) *v1alpha1.Workflow {
	e.t.Helper()
	return e.WaitWorkflow(name, "the label "+archiving, func(w *v1alpha1.Workflow) bool { return w.Labels[v1alpha1.LabelArchivingStatus] == archiving })
}

func TestDatabaseArchivesEachWorkflowBeforeItIsDeleted(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, db *dbtest.Database) {
		const archive, expires = "archive: true, archiveLabelSelector: {matchExpressions: [{key: scratch, operator: DoesNotExist}]}", "ttlStrategy: {secondsAfterCompletion: 0}"
		e := newDatabaseEnv(t, db, harness.Options{Mode: harness.Managed, Script: simnode.Annotated})
		e.create(lockJob{metadata: "labels: {team: blue}"}, "before")
		e.WaitPhase("before", v1alpha1.WorkflowSucceeded)
		e.persist(archive)
		live, stored := e.labelled("before", "Archived"), e.archived("before")
		assert.Equal(t, live.Spec, stored.Spec)
		assert.Equal(t, live.Status, stored.Status)
		assert.Equal(t, "Persisted", stored.Labels[v1alpha1.LabelArchivingStatus])
		assert.Equal(t, []string{"blue"}, db.Column(t, "select value from argo_archived_workflows_labels where name = 'team'"))

		t.Log("neither an outage nor a restart lets a workflow expire unarchived")
		e.link.Cut()
		e.create(lockJob{spec: expires}, "kept")
		e.labelled("kept", "Pending")
		e.Controller.Restart()
		e.create(lockJob{spec: expires, metadata: "labels: {scratch: 'true'}"}, "scratch")
		retentionLeaves(e.Env, "before", "kept")
		e.link.Mend()
		retentionLeaves(e.Env, "before")
		assert.Equal(t, v1alpha1.WorkflowSucceeded, e.archived("kept").Status.Phase)

		t.Log("nor does a write that the database refuses")
		db.Run(t, "alter table argo_archived_workflows_labels rename to elsewhere")
		e.create(lockJob{spec: expires}, "refused")
		e.WaitEvent(e.Namespace, "ArchiveFailed", "is kept until it is archived")
		retentionLeaves(e.Env, "before", "refused")
		db.Run(t, "alter table elsewhere rename to argo_archived_workflows_labels")
		retentionLeaves(e.Env, "before")

		e.PatchWorkflow("before", "status: {message: edited}")
		db.Wait(t, "select name from argo_archived_workflows where concat(workflow) like '%edited%'", "before")
		db.Run(t, "update argo_archived_workflows set finishedat = '2020-01-01' where name = 'kept'")
		e.persist(archive + ", archiveTTL: 7d")
		db.Wait(t, "select name from argo_archived_workflows", "before", "refused")
	})
}

func TestDatabaseHoldsTheNodesOfAWorkflowThatOutgrowsItsObject(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, db *dbtest.Database) {
		const steps = 60
		e := newDatabaseEnv(t, db, harness.Options{Mode: harness.Managed, Env: []string{"MAX_WORKFLOW_SIZE=2600", "OFFLOAD_NODE_STATUS_TTL=1s"}})
		e.persist("nodeStatusOffLoad: true, archive: true")
		e.Controller.WaitLog("Using the database")
		e.SubmitAs("large", fmt.Sprintf(`{entrypoint: main, templates: [
  {name: main, steps: [[{name: step, template: pause, withSequence: {count: "%d"}}], [{name: one, template: work}], [{name: two, template: work}]]},
  {name: pause, suspend: {duration: "0"}}, {name: work, synchronization: %s, %s}]}`, steps, lockMutex, lockWork))
		first := e.WaitPodOf("large")
		running := e.WaitWorkflow("large", "offloaded nodes", func(w *v1alpha1.Workflow) bool { return w.Status.OffloadNodeStatusVersion != "" })
		assert.Empty(t, running.Status.Nodes)
		assert.Empty(t, running.Status.CompressedNodes)

		t.Log("while its nodes cannot be read, it keeps its lock and does not fail, and small workflows run")
		e.link.Cut()
		e.Controller.Restart()
		e.EndPod(first.Name, 0)
		e.WaitEvent(e.Namespace, "WorkflowHeldUp", "reading the offloaded nodes")
		e.submit(lockJob{own: lockMutex}, "waiter")
		e.waits("Waiting for", "waiter")
		e.submit(lockJob{}, "small")
		e.finish("small")
		e.link.Mend()
		e.finish("large", "waiter")

		finished, stored := e.labelled("large", "Archived"), e.archived("large")
		require.NotEmpty(t, finished.Status.OffloadNodeStatusVersion, "its end is held to the same size")
		assert.Empty(t, stored.Status.OffloadNodeStatusVersion)
		assert.Len(t, stored.Status.Nodes, steps+6)
		assert.Equal(t, v1alpha1.NodeSucceeded, e.Node(stored, "two").Phase)

		t.Log("old versions go, and the last with its workflow; those of another instance stay")
		other := e.Apply(`{apiVersion: argoproj.io/v1alpha1, kind: Workflow, spec: {},
  metadata: {name: other, labels: {workflows.argoproj.io/controller-instanceid: other}}}`)
		uid := e.WaitWorkflow(other, "its UID", func(*v1alpha1.Workflow) bool { return true }).UID
		db.Run(t, fmt.Sprintf("insert into argo_workflows (clustername, namespace, uid, version, nodes, updatedat) values ('here', '%s', '%s', 'theirs', '{}', '2020-01-01')", e.Namespace, uid))
		db.Wait(t, "select version from argo_workflows", finished.Status.OffloadNodeStatusVersion, "theirs")
		e.DeleteWorkflow("large")
		db.Wait(t, "select version from argo_workflows", "theirs")
	})
}
