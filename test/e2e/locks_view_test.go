package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

// lockReport is the output of `sluice locks -o json`.
type lockReport struct {
	Locks   []reportedLock
	Partial bool
	Notes   []string
}

type reportedLock struct {
	Limit                        *int
	Problem                      string
	Rate                         string
	RateUsed                     *int
	Holders, Waiters, PassedOver []reportedUser
}

type reportedUser struct {
	Workflow, Reason string
	Orphaned         bool
	Since, NotBefore time.Time
}

func locksCommand(ctx context.Context, t *testing.T, kubeconfig, namespace string, args ...string) *exec.Cmd {
	args = append([]string{"locks", "--kubeconfig", kubeconfig, "-n", namespace}, args...)
	return exec.CommandContext(ctx, harness.Build(t, "sluice"), args...)
}

func readLockReport(t *testing.T, kubeconfig, namespace string, args ...string) (report lockReport) {
	t.Helper()
	text, err := locksCommand(t.Context(), t, kubeconfig, namespace, append(args, "-o", "json")...).Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &report))
	return report
}

func lockQueue(lock reportedLock) (names []string) {
	for _, waiter := range lock.Waiters {
		names = append(names, waiter.Workflow)
	}
	return names
}

// kubeconfigWith returns the kubeconfig of a user who has only these rules, and only in the test's namespace.
func (e lockEnv) kubeconfigWith(rules string) string {
	e.t.Helper()
	e.Apply(fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, rules: [%s]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader},
  roleRef: {kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: reader, namespace: %s}]}`, rules, e.Namespace))
	config, err := e.ServiceAccountConfig(e.Context(), e.Namespace, "reader")
	require.NoError(e.t, err)
	kubeconfig, err := localcluster.WriteKubeconfig(e.t.TempDir(), config, e.Namespace)
	require.NoError(e.t, err)
	return kubeconfig
}

func TestLocksCommand(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetConfigMap("limits", "Semaphore", map[string]string{"db": "3", "idle": "7"})
	e.submit(lockJob{own: lockBoth, metadata: lockAnnotated("lock-weight", "2")}, "holder")
	e.submit(lockJob{step: lockBoth}, "z", "y")
	e.submit(lockJob{own: lockDB, metadata: lockAnnotated("lock-weight", "2"), spec: "priority: 5"}, "urgent")
	locks := func(args ...string) ([]byte, error) {
		return locksCommand(e.Context(), t, e.Kubeconfig, e.Namespace, args...).Output()
	}

	text, err := locks()
	require.NoError(t, err)
	tidy := regexp.MustCompile(` +`).ReplaceAllString(regexp.MustCompile(`\b(\d+[ms])+\b`).ReplaceAllString(string(text), "Ns"), " ")
	assert.Equal(t, fmt.Sprintf(`%[1]s/ConfigMap/limits/db: 2 of 3 in use, 3 waiting, instance %[2]s
 PLACE WORKFLOW STEP SLOTS PRIORITY TIME WAITS FOR
 holds %[1]s/holder - 2 0 Ns -
 1 %[1]s/urgent - 2 5 Ns this lock
 2 %[1]s/z z 1 0 Ns this lock
 3 %[1]s/y y 1 0 Ns this lock

%[1]s/ConfigMap/limits/idle: 0 of 7 in use, 0 waiting

%[1]s/Mutex/m: 1 of 1 in use, 2 waiting, instance %[2]s
 PLACE WORKFLOW STEP SLOTS PRIORITY TIME WAITS FOR
 holds %[1]s/holder - 1 0 Ns -
 1 %[1]s/z z 1 0 Ns %[1]s/ConfigMap/limits/db
 2 %[1]s/y y 1 0 Ns %[1]s/ConfigMap/limits/db
`, e.Namespace, e.InstanceID), tidy)

	report := readLockReport(t, e.Kubeconfig, e.Namespace, "m")
	require.Len(t, report.Locks, 1)
	assert.Equal(t, []string{"z", "y"}, lockQueue(report.Locks[0]))

	_, err = locks("nothing")
	assert.EqualError(t, err, "exit status 1")
}

func TestLocksViewSaysWhatItsUserCannotSee(t *testing.T) {
	home := newLockEnv(t, harness.Options{})
	away := home.neighbour()
	home.SetLimit("limits", "db", 1)
	home.submit(lockJob{own: lockDB}, "holder")
	away.submit(lockJob{own: lockIn(home.Namespace)}, "guest")
	kubeconfig := away.kubeconfigWith(`{apiGroups: [argoproj.io], resources: [workflows], verbs: [list]}`)

	report := readLockReport(t, kubeconfig, away.Namespace)
	assert.True(t, report.Partial)
	assert.Contains(t, report.Notes[0], "a queue may be longer than it looks")
	require.Len(t, report.Locks, 1)
	assert.Equal(t, []string{"guest"}, lockQueue(report.Locks[0]))
	assert.Empty(t, report.Locks[0].Holders)
	assert.Contains(t, report.Locks[0].Problem, "you lack the permission")
}

func TestLocksViewFollowsChanges(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetConfigMap("limits", "", map[string]string{"db": "0"})
	e.submit(lockJob{own: lockDB}, "a", "b")
	harness.Build(t, "sluice") // Before the deadline starts.
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Deadline)
	defer cancel()
	watch := locksCommand(ctx, t, e.Kubeconfig, e.Namespace, "--watch", "-o", "json")
	out, err := watch.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, watch.Start())
	t.Cleanup(func() { _ = watch.Wait() }) // It is killed when ctx ends.

	for reports := json.NewDecoder(out); ; {
		var report lockReport
		require.NoError(t, reports.Decode(&report))
		require.Len(t, report.Locks, 1)
		switch lock := report.Locks[0]; {
		case *lock.Limit == 0 && slices.Equal(lockQueue(lock), []string{"a", "b"}):
			e.SetConfigMap("limits", "", map[string]string{"db": "1"})
		case *lock.Limit == 1 && slices.Equal(lockQueue(lock), []string{"b"}):
			return
		}
	}
}

func TestLockMetrics(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced, Config: metricsScanOften})
	e.SetLimit("limits", "db", 2)
	job := lockJob{own: lockDB, metadata: lockAnnotated("lock-weight", "2")}
	e.submit(job, "a", "b", "c", "d", "e")
	e.finish("a")
	lock := `{lock_name="limits/db",namespace="` + e.Namespace + `",storage="configmap",type="semaphore"} `
	metricsShow(t, e.Env, "sluice_lock_limit"+lock+"2", "sluice_lock_slots_used"+lock+"2", "sluice_lock_wait_seconds_count"+lock+"2",
		"argo_workflows_locks_held"+lock+"1", "argo_workflows_locks_pending"+lock+"3", "argo_workflows_locks_taken_total"+lock+"2")
}
