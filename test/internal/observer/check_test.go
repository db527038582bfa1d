package observer

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	pool  = "ns/ConfigMap/limits/pool"
	mutex = "ns/Mutex/m"
)

var epoch = time.Unix(1_000_000, 0)

// play records a script whose steps are separated by semicolons. Each takes one revision and one second.
//
//	limit N            sets the pool's limit
//	wf NAME PHASE      stores a workflow; a further word is a holder key that its status lists
//	start STEP [LOCKS] creates a pod; "w2" is 2 of the pool for the workflow, "s2" for the step, "m" the mutex;
//	                   a further "ahead" gives it a page of the journal
//	end STEP           finishes it; a further word leaves a finalizer
//	evict STEP         deletes it with a grace period
//	gone STEP          removes it
//	drop NAME          removes a workflow
//	idle               does nothing
func play(t *testing.T, grants bool, script string) *History {
	t.Helper()
	r := newRecorder(Options{Namespace: "ns", Grants: grants})
	for i, line := range strings.Split(script, ";") {
		words := append(strings.Fields(line), "", "", "")
		key, value := stored(t, words[0], words[1], words[2], words[3])
		require.NoError(t, r.record(key, value, Moment{int64(i + 1), epoch.Add(time.Duration(i) * time.Second)}))
	}
	return r.history
}

func stored(t *testing.T, verb, name, detail, holder string) (key string, value []byte) {
	var pod corev1.Pod
	switch verb {
	case "idle":
		return "leases/ns/lease", nil
	case "limit":
		return "configmaps/ns/limits", encode(t, &corev1.ConfigMap{Data: map[string]string{"pool": name}})
	case "wf":
		holding := ""
		if holder != "" {
			holding = fmt.Sprintf(`{"semaphore":%q,"holders":[%q]}`, pool, holder)
		}
		return "argoproj.io/workflows/ns/" + name, fmt.Appendf(nil,
			`{"kind":"Workflow","metadata":{"labels":{"workflows.argoproj.io/phase":%q}},"status":{"synchronization":{"semaphore":{"holding":[%s]}}}}`, detail, holding)
	case "drop":
		return "argoproj.io/workflows/ns/" + name, nil
	case "gone":
		return "pods/ns/" + name, nil
	case "start":
		workflow := name[:1]
		pod.Labels = map[string]string{argo + "workflow": workflow}
		pod.Annotations = map[string]string{argo + "node-name": name}
		if holder == "ahead" {
			pod.Annotations[journal] = "{}"
		}
		if weight, ok := strings.CutPrefix(detail, "w"); ok {
			pod.Annotations[WorkflowLocks] = pool + "=" + weight
		} else if weight, ok := strings.CutPrefix(detail, "s"); ok {
			pod.Annotations[StepLocks] = pool + "=" + weight
		} else if detail == "m" {
			pod.Annotations[StepLocks] = mutex + "=1"
		}
	case "end":
		pod.Status.Phase, pod.Finalizers = corev1.PodSucceeded, strings.Fields(detail)
	case "evict":
		grace, err := strconv.ParseInt(detail, 10, 64)
		require.NoError(t, err)
		pod.DeletionGracePeriodSeconds = &grace
	default:
		t.Fatalf("no such step: %q", verb)
	}
	return "pods/ns/" + name, encode(t, &pod)
}

func encode(t *testing.T, object interface{ Marshal() ([]byte, error) }) []byte {
	raw, err := object.Marshal()
	require.NoError(t, err)
	envelope, err := (&runtime.Unknown{Raw: raw}).Marshal()
	require.NoError(t, err)
	return append([]byte("k8s\x00"), envelope...)
}

func rules(violations []Violation) string {
	var names []string
	for _, violation := range violations {
		names = append(names, string(violation.Rule))
	}
	return strings.Join(names, " ")
}

func TestCheckSafety(t *testing.T) {
	grace := Tolerance{Grace: 2500 * time.Millisecond}
	outage := Tolerance{Grace: grace.Grace, Outages: []Period{{epoch.Add(time.Second), epoch.Add(4 * time.Second)}}}
	for name, c := range map[string]struct {
		script    string
		grants    bool
		tolerance Tolerance
		want      Rule
	}{
		"one after the other":           {script: "limit 1; start a w1; end a; start b w1"},
		"one too many":                  {script: "limit 1; start a w1; start b w1; end a", want: OverLimit},
		"no limit is a closed gate":     {script: "start a w1", want: OverLimit},
		"a broken limit is one too":     {script: "limit 1; limit x; idle; start a w1", want: OverLimit},
		"mutex":                         {script: "start a m; start b m", want: OverLimit},
		"weights that fit":              {script: "limit 4; start a s3; start b s1"},
		"weights that do not":           {script: "limit 4; start a s3; start b s2", want: OverLimit},
		"a workflow's pods share":       {script: "limit 1; start a.x w1; start a.y w1"},
		"steps do not":                  {script: "limit 1; start a.x(0:p) s1; start a.x(1:q) s1", want: OverLimit},
		"held between steps":            {script: "limit 1; start a.x w1; end a.x; start b w1; end b; start a.y w1", want: OverLimit},
		"held between attempts":         {script: "limit 1; start a.x(0) s1; end a.x(0); start b s1; end b; start a.x(1) s1", want: OverLimit},
		"a terminating pod still runs":  {script: "limit 1; start a w1; evict a 30; start b w1", want: OverLimit},
		"a terminated one does not":     {script: "limit 1; start a w1; evict a 0; start b w1; gone b; start c w1"},
		"a later raise is no excuse":    {script: "limit 1; start a w1; start b w1; limit 2", tolerance: grace, want: OverLimit},
		"lowering evicts nobody":        {script: "limit 2; start a w1; start b w1; limit 1; end a; end b; start c w1"},
		"just lowered":                  {script: "limit 2; start a w1; limit 1; start b w1", tolerance: grace},
		"just lowered, past both":       {script: "limit 2; start a w2; limit 1; start b w1", tolerance: grace, want: OverLimit},
		"lowered long ago":              {script: "limit 2; start a w1; limit 1; idle; idle; start b w1", tolerance: grace, want: OverLimit},
		"lowered in an outage":          {script: "limit 2; start a w1; limit 1; idle; idle; start b w1", tolerance: outage},
		"the outage is long over":       {script: "limit 2; start a w1; limit 1; idle; idle; idle; idle; start b w1", tolerance: outage, want: OverLimit},
		"granted before the lowering":   {script: "limit 1; wf a Running ns/a; limit 0; idle; idle; start a w1", grants: true},
		"granted after it":              {script: "limit 1; limit 0; wf a Running ns/a; start a w1", grants: true, want: OverLimit},
		"a step's grant":                {script: "limit 1; wf a Running ns/a/a; start a(0) s1", grants: true},
		"pod before grant":              {script: "limit 1; start a w1; wf a Running ns/a", grants: true, want: NoGrant},
		"another step's grant":          {script: "limit 1; wf a Running ns/a/a-1; start a.x s1", grants: true, want: NoGrant},
		"an inherited slot":             {script: "limit 1; wf a Running ns/a/a-1; start a.x s1 ahead", grants: true},
		"inherited across a deletion":   {script: "limit 1; wf a Running ns/a/a-1; drop a; start a.x s1 ahead", grants: true},
		"nothing to inherit":            {script: "limit 1; wf a Running; start a.x s1 ahead", grants: true, want: NoGrant},
		"inherited too early":           {script: "limit 1; wf a Running ns/a/a; start a s1; start a.x s1 ahead", grants: true, want: OverLimit},
		"a retry is another step":       {script: "start a(0); end a(0); start a(1)"},
		"a collected pod is made again": {script: "start a; end a; gone a; start a", want: RanTwice},
		"a final phase is undone":       {script: "wf a Succeeded; wf a Running", want: RanTwice},
	} {
		t.Run(name, func(t *testing.T) {
			violations, _ := play(t, c.grants, c.script).CheckSafety(c.tolerance)
			require.Equal(t, string(c.want), rules(violations), "%v", violations)
		})
	}
}

func TestCoverage(t *testing.T) {
	history := play(t, false, "limit 2; start a w1; start b w1; end b; limit 1; start c w1")
	_, coverage := history.CheckSafety(Tolerance{Grace: time.Minute})
	require.Equal(t, Coverage{Holdings: 3, Filling: 1, Excused: 1}, coverage)
}

func TestCheckEnd(t *testing.T) {
	for script, want := range map[string]Rule{
		"wf a Running ns/a; start a; end a; wf a Succeeded": "",
		"wf a Running ns/a; start a; drop a; gone a":        "",
		"wf a Running; start a":                             NotEnded,
		"wf a Failed ns/a":                                  Leaked,
		"wf a Running; start a; drop a":                     Leaked,
		"start a; end a finalizer; wf a Succeeded":          Leaked,
	} {
		require.Equal(t, string(want), rules(play(t, true, script).CheckEnd()), script)
	}
}

func TestCheckFull(t *testing.T) {
	for script, want := range map[string]Rule{
		"limit 2; start a w1; start b s1; start c m":        "",
		"limit 2; start a w1; start b s1":                   Leaked,
		"limit 2; start a w1; end a; start b w1; start c m": Leaked,
	} {
		require.Equal(t, string(want), rules(play(t, false, script).CheckFull([]string{pool, mutex})), script)
	}
}
