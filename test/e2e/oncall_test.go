package e2e

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/e2e/harness"
)

// command returns a subcommand of sluice that works in the test's namespace. Later flags win.
func (e lockEnv) command(subcommand string, args ...string) *exec.Cmd {
	return sluiceCommand(e.t, "", append([]string{subcommand, "--kubeconfig", e.Kubeconfig, "-n", e.Namespace}, args...)...)
}

// sluice requires an exit code, and returns all that was printed.
func (e lockEnv) sluice(exitCode int, subcommand string, args ...string) string {
	e.t.Helper()
	command := e.command(subcommand, args...)
	printed, _ := command.CombinedOutput()
	require.Equal(e.t, exitCode, command.ProcessState.ExitCode(), "%s", printed)
	return string(printed)
}

// why returns the reason and the sentence of a workflow's first cause.
func (e lockEnv) why(workflow string) string {
	e.t.Helper()
	var explanation struct {
		Causes []struct{ Reason, Sentence string }
	}
	printed := e.sluice(0, "why", workflow, "-o", "json")
	require.NoError(e.t, json.Unmarshal([]byte(printed), &explanation))
	require.NotEmpty(e.t, explanation.Causes, printed)
	return explanation.Causes[0].Reason + ": " + explanation.Causes[0].Sentence
}

func (e lockEnv) lock(name string) reportedLock {
	e.t.Helper()
	report := readLockReport(e.t, e.Kubeconfig, e.Namespace, name)
	require.Len(e.t, report.Locks, 1)
	return report.Locks[0]
}

func (e lockEnv) limits() *corev1.ConfigMap {
	e.t.Helper()
	configMap, err := e.Kube.CoreV1().ConfigMaps(e.Namespace).Get(e.Context(), "limits", metav1.GetOptions{})
	require.NoError(e.t, err)
	return configMap
}

func TestOnCallSeesWhyStepsWait(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced, Config: "parallelism: 1"})
	e.SetLimit("limits", "db", 0)
	e.submit(lockJob{step: lockDB}, "stepped")
	waiting := e.parked("stepped", 1)
	assert.Equal(t, "A step is waiting for "+e.Namespace+"/ConfigMap/limits/db lock.", waiting.Status.Message)
	assert.Equal(t, "Closed: It is number 1 of 1 in the queue for semaphore limits/db, which is closed.", e.why("stepped"))

	// The cause changes, and nothing is written: so the status says nothing that would now be wrong.
	e.submit(lockJob{}, "lockless")
	e.runs("lockless")
	e.SetLimit("limits", "db", 3)
	assert.Equal(t, "Parallelism: It waits for parallelism, though semaphore limits/db has room: 1 workflow runs, and the config's parallelism is 1.", e.why("stepped"))
	assert.Equal(t, "Waiting for "+e.Namespace+"/ConfigMap/limits/db lock.", waiting.Status.Nodes["stepped"].Message)

	e.submit(lockJob{own: lockDB}, "paused")
	e.PatchWorkflow("paused", `{"spec": {"suspend": true}}`)
	e.WaitMessage("paused", "Suspended")
	assert.Equal(t, "Suspended", e.lock("paused").PassedOver[0].Reason)
	assert.Equal(t, []string{"stepped"}, lockQueue(e.lock("stepped")))

	beforeGrant := time.Now().Truncate(time.Second)
	e.finish("lockless")
	e.runs("stepped")
	assert.Empty(t, e.WaitPhase("stepped", v1alpha1.WorkflowRunning).Status.Message)
	assert.WithinRange(t, e.lock("db").Holders[0].Since, beforeGrant, time.Now())
	assert.False(t, e.WaitPhase("stepped", v1alpha1.WorkflowRunning).Status.Nodes["stepped"].LockAcquiredAt.IsZero())
}

func TestWhyNamesCausesOtherThanLocks(t *testing.T) {
	e := newLockEnv(t, harness.Options{Script: func(*corev1.Pod) simnode.Outcome { return simnode.Outcome{Pending: "ImagePullBackOff"} }})
	e.SubmitAs("parameter", parameterSpec(asArgument, ""))
	e.WaitMessage("parameter", "colour")
	assert.Regexp(t, `^Parameter: It waits for a parameter from a ConfigMap: .*colour`, e.why("parameter"))

	e.submit(lockJob{}, "image")
	e.WaitMessage("image", "ImagePullBackOff")
	assert.Regexp(t, `^Container: It waits for its containers to start: ImagePullBackOff`, e.why(e.Namespace+"/image"))

	full, guarded := e.neighbour(), e.neighbour()
	full.FillQuota()
	full.submit(lockJob{}, "job")
	full.WaitMessage("job", "exceeded quota")
	assert.Regexp(t, `^Quota: It waits for room in a resource quota: .*exceeded quota`, full.why("job"))

	guarded.Webhook(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "out of order", http.StatusInternalServerError)
	})
	guarded.AwaitAdmission("the webhook", func() bool { _, err := guarded.TryPod(); return err != nil })
	guarded.submit(lockJob{}, "job")
	guarded.WaitMessage("job", harness.WebhookName)
	assert.Regexp(t, `^Admission: It waits for an admission webhook or policy: .*`+harness.WebhookName, guarded.why("job"))

	e.PatchWorkflow("parameter", `{"spec": {"shutdown": "Terminate"}}`)
	e.WaitPhase("parameter", v1alpha1.WorkflowFailed)
	assert.Contains(t, e.sluice(0, "why", "parameter"), "It has ended as Failed")
	assert.Contains(t, e.sluice(2, "why", "absent"), `has no workflow "absent"`)
}

func TestLimitCommandChangesClosesAndReopens(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetConfigMap("limits", "Semaphore", map[string]string{"db": "1\r\n", "other": "7"})
	e.submit(lockJob{own: lockDB}, "a", "b", "c")
	assert.Equal(t, "1\n", e.sluice(0, "limit", "get", "limits/db"))
	assert.Contains(t, e.sluice(0, "limit", "set", "limits/db", "9", "--dry-run"), "Would change")
	assert.Contains(t, e.sluice(2, "limit", "set", "limits/db", "1O"), "not a whole number")
	assert.Contains(t, e.sluice(2, "limit", "close", "limits/othre"), `did you mean "other"?`)
	assert.Contains(t, e.sluice(0, "limit", "set", "limits/db", "2"), "from 1 to 2")
	e.runs("a", "b")

	assert.Contains(t, e.sluice(1, "limit", "close", "limits/db", "--wait", "--timeout=1ms"), "The lock stays closed")
	assert.JSONEq(t, `{"lock": "`+e.Namespace+`/ConfigMap/limits/db", "limit": 0, "reopensTo": 2, "changed": false}`, e.sluice(0, "limit", "get", "limits/db", "-o", "json"))
	e.finish("a", "b")
	assert.Equal(t, []string{"c"}, lockQueue(e.lock("db")))
	assert.Contains(t, e.sluice(0, "limit", "open", "limits/db"), "from 0 (closed) to 2")
	e.runs("c")
	assert.Equal(t, map[string]string{"db": "2", "other": "7"}, e.limits().Data)
	assert.NotContains(t, e.limits().Annotations, "sluice.dev/closed-limits")

	e.sluice(0, "limit", "set", "fresh/key", "4", "--create")
	assert.Regexp(t, `^fresh/key\nlimits/db\nlimits/other\n:4\n`, e.complete("limit", "open", ""))
}

func (e lockEnv) complete(words ...string) string {
	e.t.Helper()
	args := append([]string{"__complete", words[0], "--kubeconfig", e.Kubeconfig, "-n", e.Namespace}, words[1:]...)
	printed, err := sluiceCommand(e.t, "", args...).Output()
	require.NoError(e.t, err)
	return string(printed)
}

// readUntil returns the next line that holds a text.
func readUntil(t testing.TB, lines *bufio.Reader, text string) string {
	t.Helper()
	for {
		line, err := lines.ReadString('\n')
		require.NoError(t, err, "it ended without saying %q", text)
		if strings.Contains(line, text) {
			return line
		}
	}
}

func TestCloseWaitsEvenForThePodOfADeletedWorkflow(t *testing.T) {
	e := newLockEnv(t, harness.Options{Script: func(*corev1.Pod) simnode.Outcome { return simnode.Outcome{Hold: true, HoldStop: true} }})
	e.SetLimit("limits", "db", 2)
	e.submit(lockJob{own: lockDB}, "deleted", "finishing", "waiter")
	pods := e.runs("deleted", "finishing")
	e.DeleteWorkflow("deleted")

	closing := e.command("limit", "close", "limits/db", "--wait")
	stderr, err := closing.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, closing.Start())
	progress := bufio.NewReader(stderr)
	readUntil(t, progress, "Waiting for 2 holders")
	e.finish("finishing")
	readUntil(t, progress, "Waiting for 1 holder; "+e.Namespace+"/deleted")
	assert.True(t, e.lock("db").Holders[0].Orphaned)
	e.EndPod(pods[0].Name, 143)
	rest, err := io.ReadAll(progress)
	require.NoError(t, err)
	assert.Contains(t, string(rest), "No holder is left.")
	require.NoError(t, closing.Wait())

	restricted := e.kubeconfigWith(`{apiGroups: ["", argoproj.io], resources: [configmaps, workflows], verbs: [get, list, watch]}`)
	assert.Contains(t, e.sluice(2, "limit", "close", "limits/db", "--wait", "--kubeconfig", restricted), "some may be hidden from you")
	assert.Contains(t, e.sluice(2, "limit", "open", "limits/db", "--kubeconfig", restricted), "forbidden")
}

func TestPromoteSendsAWaiterToTheFront(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", 1)
	e.submit(lockJob{own: lockDB}, "holder")
	e.submit(lockJob{own: lockDB, spec: "priority: 5"}, "important")
	e.submit(lockJob{own: lockDB}, "plain")
	e.submit(lockJob{step: lockDB}, "urgent")
	e.parked("urgent", 1)
	assert.Equal(t, "urgent\n:4\n", e.complete("promote", "u"))

	assert.Contains(t, e.sluice(0, "promote", "urgent"), "from 0 to 6, ahead of 2 other workflows")
	assert.Contains(t, e.sluice(0, "promote", "urgent"), "at the front already")
	assert.Contains(t, e.sluice(1, "promote", "holder"), "is in no queue")
	for _, name := range []string{"holder", "urgent", "important"} {
		e.runs(name)
		e.finish(name)
	}
}

func TestARateAndAMistypedLimitAreShownEverywhere(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced, Config: metricsScanOften})
	e.setAnnotatedLimit("rate", "db=2/1h", `{db: "10"}`)
	e.submit(lockJob{own: lockDB}, "a", "b", "c")
	message := e.WaitMessage("c", "Its rate allows a start at").Status.Message
	told, err := time.Parse(time.RFC3339, message[strings.LastIndex(message, " ")+1:])
	require.NoError(t, err)

	shown := e.lock("db")
	assert.Equal(t, "2/1h", shown.Rate)
	assert.Equal(t, new(2), shown.RateUsed)
	assert.WithinDuration(t, told, shown.Waiters[0].NotBefore, time.Minute)
	origin, _ := e.serveUI()
	awaitPage(t, origin+"/?namespace="+e.Namespace, "2 used, next in 59m")
	lock := `{lock_name="limits/db",namespace="` + e.Namespace + `",storage="configmap",type="semaphore"} `
	metricsShow(t, e.Env, "sluice_lock_rate_limit"+lock+"2", "sluice_lock_rate_used"+lock+"2", "sluice_lock_rate_window_seconds"+lock+"3600")

	e.waitSaved(`"db":"10"`)
	e.setAnnotatedLimit("rate", "db=2/1h", `{db: "1O"}`)
	assert.Equal(t, corev1.EventTypeWarning, e.WaitEvent(e.Namespace, "LimitUnreadable", "1O").Type)
	metricsShow(t, e.Env, "sluice_lock_limit_unreadable"+lock+"1", "sluice_lock_limit"+lock+"10")
	shown = e.lock("db")
	assert.Equal(t, new(10), shown.Limit)
	assert.Contains(t, shown.Problem, "the last good value, 10, stays in force")
}
