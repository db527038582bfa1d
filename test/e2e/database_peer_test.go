//go:build peer

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/database/dbtest"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/e2e/harness"
	"sluice.dev/sluice/test/internal/observer"
	"sluice.dev/sluice/test/internal/testbed"
)

// onEachDatabase runs one after the other, since only one Argo can run.
func onEachDatabase(t *testing.T, test func(*testing.T, *localcluster.Cluster, dbtest.Kind)) {
	cluster := startPeerCluster(t, peerV4)
	for _, kind := range []dbtest.Kind{dbtest.PostgreSQL, dbtest.MariaDB} {
		t.Run(string(kind), func(t *testing.T) { test(t, cluster, kind) })
	}
}

// databasePeer is a namespace whose config both controllers take.
type databasePeer struct{ *peerEnv }

func newDatabasePeer(t *testing.T, cluster *localcluster.Cluster, db *dbtest.Database, fields string, script func(*corev1.Pod) simnode.Outcome) databasePeer {
	e := databasePeer{newPeerEnv(t, cluster, peerV4, clustertest.Name(t))}
	_, err := cluster.Kube.CoreV1().Secrets(e.namespace).Create(t.Context(), dbtest.Secret(), metav1.CreateOptions{})
	require.NoError(t, err)
	e.apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: workflow-controller-configmap}, data: {persistence: %q, synchronization: %q}}`,
		"{"+db.Connection(nil, "")+", archive: true, nodeStatusOffLoad: true}",
		fmt.Sprintf("{%s, controllerName: %s, %s}", db.Connection(nil, ""), e.namespace, fields)))
	e.startNode(script)
	return e
}

func (e databasePeer) create(name, spec string) {
	e.apply(fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main, %s}}`, name, spec))
}

func (e databasePeer) wait(name, what string, done func(*v1alpha1.Workflow) bool) *v1alpha1.Workflow {
	e.t.Helper()
	return clustertest.WaitFor(e.t, name+": "+what, e.cluster.Argo.Workflows(e.namespace), name, done)
}

func (e databasePeer) succeeds(name string) {
	e.t.Helper()
	wf := e.wait(name, "to be archived", func(w *v1alpha1.Workflow) bool { return w.Labels[v1alpha1.LabelArchivingStatus] == "Archived" })
	require.Equal(e.t, v1alpha1.WorkflowSucceeded, wf.Status.Phase, wf.Status.Message)
}

// pod returns a pod of a workflow that has not ended, once there is one that accept takes.
func (e databasePeer) pod(workflow string, accept ...corev1.PodPhase) string {
	e.t.Helper()
	matches := func(pod *corev1.Pod) bool { return slices.Contains(accept, pod.Status.Phase) }
	pods := clustertest.Wait(e.t, "a pod of "+workflow, e.cluster.Kube.CoreV1().Pods(e.namespace),
		metav1.ListOptions{LabelSelector: v1alpha1.LabelWorkflow + "=" + workflow}, func(pods []*corev1.Pod) bool { return slices.ContainsFunc(pods, matches) })
	return pods[slices.IndexFunc(pods, matches)].Name
}

func (e databasePeer) end(pod string) {
	require.NoError(e.t, e.node.End(e.t.Context(), e.namespace, pod, simnode.Outcome{}))
}

const peerOneStep = "templates: [{name: main, " + lockWork + "}]"

func TestPeerDatabaseTablesAreTheSameWhoeverMakesThem(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, cluster *localcluster.Cluster, kind dbtest.Kind) {
		var schemas [][]string
		for _, order := range [][]peerName{{peerArgo, peerSluice}, {peerSluice, peerArgo}} {
			db := dbtest.New(t, kind)
			e := newDatabasePeer(t, cluster, db, "", nil)
			for _, name := range order {
				stop := e.start(name, "LEADER_ELECTION_DISABLE=true")
				e.create(string(name), "synchronization: "+lockDoor+", "+peerOneStep)
				e.succeeds(string(name))
				stop()
				schemas = append(schemas, slices.Concat(db.Schema(t),
					db.Column(t, "select schema_version from schema_history"), db.Column(t, "select schema_version from sync_schema_history")))
			}
			// Each query gives the same for both workflows.
			for _, column := range []string{
				"concat_ws(' ', clustername, instanceid, namespace, phase, creationtimestamp <= startedat, startedat <= finishedat) from argo_archived_workflows a",
				"concat(l.name, '=', l.value) from argo_archived_workflows a join argo_archived_workflows_labels l on l.uid = a.uid",
			} {
				assert.ElementsMatch(t, db.Column(t, "select "+column+" where a.name = 'argo'"), db.Column(t, "select "+column+" where a.name = 'sluice'"))
			}
		}
		for _, schema := range schemas[1:] {
			assert.Equal(t, schemas[0], schema)
		}
	})
}

func TestPeerDatabaseLimitIsSharedWithArgo(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, cluster *localcluster.Cluster, kind dbtest.Kind) {
		const limit, each = 3, 15
		pool, door := testbed.Lock{Name: "pool", Database: testbed.DatabaseSemaphore}, testbed.Lock{Name: "door", Database: testbed.DatabaseMutex}
		db, occupancy, peers := dbtest.New(t, kind), &testbed.Occupancy{}, map[peerName]databasePeer{}
		for _, name := range []peerName{peerSluice, peerArgo} {
			peers[name] = newDatabasePeer(t, cluster, db, "pollSeconds: 1", occupancy.Script)
			peers[name].start(name)
			db.Wait(t, fmt.Sprintf("select count(*) from sync_controller where controller = '%s'", peers[name].namespace), "1")
		}
		db.Run(t, fmt.Sprintf("insert into sync_limit values ('%s/pool', %d)", testbed.Namespace, limit))
		for i := range each {
			for name, e := range peers {
				job := testbed.Job{Name: fmt.Sprint(name, i), Runtime: time.Second + rand.N(time.Second), WorkflowLocks: []testbed.Lock{pool}}
				if i%3 == 1 {
					job.WorkflowLocks, job.StepLocks, job.Waves = nil, job.WorkflowLocks, []int{2}
				} else if i%5 == 0 {
					job.WorkflowLocks = []testbed.Lock{door}
				}
				wf := job.Workflow()
				wf.Namespace = e.namespace
				text, err := json.Marshal(wf)
				require.NoError(t, err)
				e.apply(string(text))
			}
		}
		for i := range each {
			for name, e := range peers {
				e.succeeds(fmt.Sprint(name, i))
			}
		}
		var coverage observer.Coverage
		assert.Empty(t, occupancy.Check(pool, limit, &coverage))
		assert.Positive(t, coverage.Filling)
		assert.Empty(t, occupancy.Check(door, 1, &coverage))
		t.Logf("%+v", coverage)
		db.Wait(t, "select workflowkey from sync_state")
	})
}

func TestPeerDatabaseTakeoverOfOffloadedHolders(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, cluster *localcluster.Cluster, kind dbtest.Kind) {
		const rows = "select concat(name, ' ', workflowkey) from sync_state where held"
		db := dbtest.New(t, kind)
		e := newDatabasePeer(t, cluster, db, "pollSeconds: 1", harness.Hold)
		env := []string{"ALWAYS_OFFLOAD_NODE_STATUS=true", "LEADER_ELECTION_DISABLE=true", "ARGO_POD_STATUS_CAPTURE_FINALIZER=true"}
		stop := e.start(peerArgo, env...)
		db.Wait(t, "select count(*) from sync_controller", "1")
		db.Run(t, "insert into sync_limit values ('shared/pool', 1)")
		e.create("holder", fmt.Sprintf(`synchronization: %s, templates: [{name: work, synchronization: %s, %s},
  {name: main, steps: [[{name: a, template: work}], [{name: b, template: work}], [{name: c, template: work}]]}]`, lockDoor, lockPool, lockWork))
		pod := e.pod("holder", corev1.PodRunning)
		e.create("waiter", "synchronization: "+lockDoor+", "+peerOneStep)
		e.wait("waiter", "to wait", func(w *v1alpha1.Workflow) bool { return w.Status.Phase == v1alpha1.WorkflowPending })

		for _, next := range []peerName{peerSluice, peerArgo} {
			wf := e.wait("holder", "its holdings", func(w *v1alpha1.Workflow) bool { return len(lockHoldings(w)) == 2 })
			require.NotEmpty(t, wf.Status.OffloadNodeStatusVersion)
			db.Wait(t, rows, "mtx/shared/door "+e.namespace+"/holder", "sem/shared/pool "+wf.Status.Synchronization.Semaphore.Holding[0].Holders[0])
			stop()
			stop = e.start(next, env...)
			e.end(pod)
			pod = e.pod("holder", corev1.PodRunning)
		}
		e.end(pod)
		e.succeeds("holder")
		e.end(e.pod("waiter", corev1.PodRunning))
		e.succeeds("waiter")
		pods, err := cluster.Kube.CoreV1().Pods(e.namespace).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		assert.Len(t, pods.Items, 4)
	})
}

// TestPeerDatabaseHandOver measures the time until a waiter's pod is seen: from the request that ends a holder's pod
// under another controller, which is always Sluice, and from the statement that raises the limit.
func TestPeerDatabaseHandOver(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, cluster *localcluster.Cluster, kind dbtest.Kind) {
		const samples = 21
		medians := map[peerName]time.Duration{}
		for name, tuning := range map[peerName]string{peerSluice: "", peerArgo: "pollSeconds: 1"} {
			db := dbtest.New(t, kind)
			giver, taker := newDatabasePeer(t, cluster, db, "", harness.Hold), newDatabasePeer(t, cluster, db, tuning, harness.Hold)
			stopGiver := giver.start(peerSluice)
			db.Wait(t, "select count(*) from sync_controller", "1")
			stopTaker := taker.start(name)
			db.Run(t, "insert into sync_limit values ('shared/pool', 1)")
			times := map[string][]time.Duration{}
			for i := range 2 * samples {
				holder, waiter, cause := fmt.Sprint("holder", i), fmt.Sprint("waiter", i), []string{"freed slot", "raised limit"}[i%2]
				giver.create(holder, "synchronization: "+lockPool+", "+peerOneStep)
				pod := giver.pod(holder, corev1.PodRunning)
				taker.create(waiter, "synchronization: "+lockPool+", "+peerOneStep)
				taker.wait(waiter, "to wait", func(w *v1alpha1.Workflow) bool { return w.Status.Phase == v1alpha1.WorkflowPending })
				watch, err := cluster.Kube.CoreV1().Pods(taker.namespace).Watch(t.Context(), metav1.ListOptions{LabelSelector: v1alpha1.LabelWorkflow + "=" + waiter})
				require.NoError(t, err)
				time.Sleep(300*time.Millisecond + rand.N(time.Second)) // So that the sample falls anywhere between two polls.

				began := time.Now()
				if cause == "freed slot" {
					giver.end(pod)
				} else {
					db.Run(t, "update sync_limit set sizelimit = 2")
				}
				select {
				case <-watch.ResultChan():
				case <-time.After(clustertest.Deadline):
					t.Fatal("no pod of", waiter)
				}
				times[cause] = append(times[cause], time.Since(began))
				watch.Stop()
				if cause == "raised limit" {
					db.Run(t, "update sync_limit set sizelimit = 1")
					giver.end(pod)
				}
				taker.end(taker.pod(waiter, corev1.PodRunning))
			}
			stopGiver()
			stopTaker()
			for cause, all := range times {
				slices.Sort(all)
				medians[name] += all[samples/2]
				t.Logf("%s, %s: median %v, from %v to %v", name, cause, all[samples/2].Round(time.Millisecond), all[0].Round(time.Millisecond), all[samples-1].Round(time.Millisecond))
			}
		}
		assert.Less(t, medians[peerSluice], medians[peerArgo])
	})
}
