package lockview_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/internal/database"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockstatus"
)

var (
	created = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	now     = created.Add(10 * time.Minute)
	db      = lock.SemaphoreName("ci", "limits", "db")
	mutex   = lock.MutexName("ci", "m")
)

// world is a cluster with one ConfigMap of limits, whose workflows were all created in the same second.
type world struct {
	t      testing.TB
	limits *corev1.ConfigMap
	// config and saved are nil if the user may not read them.
	config       map[string]string
	saved        *lock.Saved
	limitsHidden bool
	workflows    []*v1alpha1.Workflow
	pods         []*corev1.Pod
	namespaces   []*corev1.Namespace
	// tables is nil without a database.
	tables      *database.State
	tablesError error
}

func newWorld(t testing.TB, limit string) *world {
	meta := metav1.ObjectMeta{Namespace: "ci", Name: "limits", UID: "limits", Annotations: map[string]string{}}
	return &world{t: t, limits: &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"db": limit}}, config: map[string]string{}, saved: &lock.Saved{}}
}

func slots(name lock.Name, weight int) lock.Claim { return lock.Claim{Lock: name, Weight: weight} }

func (w *world) add(name string, phase v1alpha1.WorkflowPhase) *v1alpha1.Workflow {
	wf := &v1alpha1.Workflow{ObjectMeta: metav1.ObjectMeta{
		Namespace: "ci", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(created), ResourceVersion: strconv.Itoa(len(w.workflows) + 1),
	}}
	wf.Status.Phase = phase
	w.workflows = append(w.workflows, wf)
	return wf
}

func addNode(wf *v1alpha1.Workflow, name string, node v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if node.ID, node.Name, node.DisplayName = name, name, name; node.StartedAt.IsZero() {
		node.StartedAt = metav1.NewTime(created)
	}
	if node.Type == "" {
		node.Type = v1alpha1.NodeTypePod
	}
	if wf.Status.Nodes == nil {
		wf.Status.Nodes = v1alpha1.Nodes{}
	}
	wf.Status.Nodes[name] = &node
	return &node
}

func addWaitingNode(wf *v1alpha1.Workflow, name string, awaited lock.Name) {
	addNode(wf, name, v1alpha1.NodeStatus{Phase: v1alpha1.NodePending, SynchronizationStatus: &v1alpha1.NodeSynchronizationStatus{Waiting: string(awaited)}})
}

// record writes a workflow's requests as the controller does.
func record(wf *v1alpha1.Workflow, held, waiting []lock.Request) *v1alpha1.Workflow {
	written, _ := lockstatus.Write(wf, held, waiting)
	*wf = *written
	return wf
}

// holder adds a workflow that has held its own locks for the last four minutes.
func (w *world) holder(name string, claims ...lock.Claim) *v1alpha1.Workflow {
	wf := w.add(name, v1alpha1.WorkflowRunning)
	addNode(wf, name, v1alpha1.NodeStatus{Phase: v1alpha1.NodeRunning, StartedAt: metav1.NewTime(now.Add(-4 * time.Minute))})
	return record(wf, []lock.Request{{Claims: claims}}, nil)
}

func (w *world) waiter(name string, claims ...lock.Claim) *v1alpha1.Workflow {
	return record(w.add(name, v1alpha1.WorkflowPending), nil, []lock.Request{{Claims: claims}})
}

// stepWaiter adds a workflow whose steps each wait for one slot of db.
func (w *world) stepWaiter(name string, steps ...string) *v1alpha1.Workflow {
	wf := w.add(name, v1alpha1.WorkflowRunning)
	var waiting []lock.Request
	for _, step := range steps {
		addWaitingNode(wf, step, db)
		waiting = append(waiting, lock.Request{Node: step, Claims: []lock.Claim{slots(db, 1)}})
	}
	return record(wf, nil, waiting)
}

func (w *world) observe() lockview.Observation {
	o := lockview.Observation{Now: now, Pods: w.pods, Namespaces: w.namespaces}
	o.ConfigMap = func(lock.ConfigMap) (*corev1.ConfigMap, error) {
		if w.limitsHidden {
			return nil, errors.New("you lack the permission")
		}
		return w.limits, nil
	}
	for _, wf := range w.workflows {
		text, err := json.Marshal(wf)
		require.NoError(w.t, err)
		o.Workflows = append(o.Workflows, lockview.Summarize(lockview.Decode(text)))
	}
	if w.config != nil {
		stored := lockview.Stored{Config: &corev1.ConfigMap{Data: w.config}}
		if w.saved != nil {
			text, err := json.Marshal(w.saved)
			require.NoError(w.t, err)
			stored.Locks = &corev1.ConfigMap{Data: map[string]string{lock.SavedKey: string(text)}}
		}
		o.Installations = []*lockview.Installation{lockview.NewInstallation("argo", "config", stored)}
	}
	if w.tables != nil {
		settings := o.Installations[0].Config.Databases.Synchronization
		o.Database = &lockview.Database{
			Settings: settings, Tables: database.NewLocks(&database.DB{}, settings), Read: func() (database.State, error) { return *w.tables, w.tablesError },
		}
	}
	return o
}

func (w *world) snapshot() *lockview.Snapshot { return lockview.Build(w.observe()) }

func (w *world) db() *lockview.Lock {
	locks := w.snapshot().Named(db)
	require.Len(w.t, locks, 1)
	return locks[0]
}

// queue lists the waiters of db, each with its reason.
func (w *world) queue() (waiters []string) {
	for _, waiter := range w.db().Waiters {
		waiters = append(waiters, fmt.Sprintf("%s %s", waiter.Workflow, waiter.Reason))
	}
	return waiters
}

func (w *world) find(name string) (*lockview.Snapshot, *lockview.Workflow) {
	snapshot := w.snapshot()
	return snapshot, snapshot.Workflow(types.NamespacedName{Namespace: "ci", Name: name})
}

func (w *world) why(name string) lockview.Explanation {
	snapshot, workflow := w.find(name)
	return snapshot.Explain(workflow)
}
