package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/agent/request"
	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/agent/taskset"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/podlife"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/internal/observer"
	"sluice.dev/sluice/test/internal/testbed"
)

// requests is the lock of all http steps. Its limit never changes.
var requests = testbed.Lock{ConfigMap: labelled, Name: "requests"}

// agents runs the real agent in this process for each simulated agent pod, and is the server of their requests.
type agents struct {
	// bed is set before the first pod.
	bed    *testbed.Bed
	server *httptest.Server
	sender *request.Sender

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// calls are in the order in which they began.
	calls []*call
}

// call is a request as the server saw it. Its end is zero while it lasts.
type call struct {
	workflow, step string
	from, to       time.Time
}

func startAgents(ctx context.Context) *agents {
	a := &agents{sender: request.NewSender(nil, nil)}
	a.ctx, a.stop = context.WithCancel(context.WithoutCancel(ctx))
	a.server = httptest.NewServer(a)
	return a
}

func (a *agents) close() {
	a.stop()
	a.running.Wait()
	a.sender.Close()
	a.server.Close()
}

// ServeHTTP answers as [testbed.Job] asks.
func (a *agents) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	step, _ := io.ReadAll(r.Body)
	c := &call{workflow: query.Get("workflow"), step: string(step)}
	a.mu.Lock()
	c.from, a.calls = time.Now(), append(a.calls, c)
	a.mu.Unlock()

	runtime, _ := time.ParseDuration(query.Get("runtime"))
	_ = testbed.Sleep(r.Context(), runtime) // A cancelled request ends early.
	if fails, _ := strconv.ParseBool(query.Get("fail")); fails {
		w.WriteHeader(http.StatusInternalServerError)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	c.to = time.Now()
}

// script keeps an agent's pod running until its agent has ended, as a kubelet would.
func (a *agents) script(pod *corev1.Pod) simnode.Outcome {
	if pod.Labels[v1alpha1.LabelComponent] != "agent" {
		return testbed.Failing(pod)
	}
	a.running.Go(func() { a.run(pod) })
	return simnode.Outcome{Hold: true, HoldStop: true}
}

// run leaves any failure to the observer, which sees a workflow that does not end or a pod that does not stop.
func (a *agents) run(pod *corev1.Pod) {
	serving, terminate := context.WithCancel(a.ctx)
	var process sync.WaitGroup
	start := sync.OnceFunc(func() {
		process.Go(func() {
			_ = taskset.Serve(serving, taskset.Options{
				Client: a.bed.Argo, Workers: 16, Requests: a.sender, Log: log.New(io.Discard, "", 0),
				Workflow: task.Workflow{Name: pod.Labels[v1alpha1.LabelWorkflow], Namespace: pod.Namespace, UID: string(pod.OwnerReferences[0].UID)},
			})
		})
	})
	a.insist(func() error {
		_, err := localcluster.Until(a.ctx, a.bed.Kube.CoreV1().Pods(pod.Namespace), metav1.ListOptions{FieldSelector: "metadata.name=" + pod.Name},
			func(now []*corev1.Pod) bool {
				ending := len(now) == 0 || now[0].UID != pod.UID || now[0].DeletionTimestamp != nil || now[0].Spec.ActiveDeadlineSeconds != nil
				if !ending && now[0].Status.Phase == corev1.PodRunning {
					start()
				}
				return ending
			})
		return err
	})
	terminate()
	process.Wait()
	a.insist(func() error { return a.end(pod) })
}

// insist outlasts a restart of the API server.
func (a *agents) insist(do func() error) {
	for do() != nil {
		if testbed.Sleep(a.ctx, 200*time.Millisecond) != nil {
			return
		}
	}
}

func (a *agents) end(pod *corev1.Pod) error {
	now, err := a.bed.Kube.CoreV1().Pods(pod.Namespace).Get(a.ctx, pod.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && (now.UID != pod.UID || podlife.Ended(now)) {
		return nil
	} else if err != nil {
		return err
	}
	outcome := simnode.Outcome{}
	if now.DeletionTimestamp == nil {
		outcome.PodReason = "DeadlineExceeded"
	}
	return a.bed.Node.End(a.ctx, pod.Namespace, pod.Name, outcome)
}

// check reports a request that came twice, one too many at a time, and a workflow that succeeded without all of its own.
// A deleted workflow's request counts until the deletion: nothing records its slot, so a restart forgets that.
func (a *agents) check(h *observer.History, jobs map[string]testbed.Job) (violations []observer.Violation, count int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	add := func(rule observer.Rule, workflow, format string, args ...any) {
		violations = append(violations, observer.Violation{Rule: rule, Detail: fmt.Sprintf(format, args...), Workflows: []string{workflow}})
	}
	var open []*call
	seen, sent := map[string]bool{}, map[string]int{}
	for _, next := range a.calls {
		if seen[next.step] {
			add(observer.RanTwice, next.workflow, "the request of %s came twice", next.step)
		}
		seen[next.step] = true
		sent[next.workflow]++
		open = slices.DeleteFunc(append(open, next), func(c *call) bool {
			deleted := h.Workflows[c.workflow].Deleted
			return !c.to.IsZero() && c.to.Before(next.from) || deleted.Happened() && deleted.Time.Before(next.from)
		})
		if len(open) > limits[requests] {
			add(observer.OverLimit, next.workflow, "%s had %d requests under way when that of %s came", requests, len(open), next.step)
		}
	}
	for name, job := range jobs {
		workflow, want := h.Workflows[name], job.Steps()*(job.Failures+1)
		if job.HTTP && workflow != nil && workflow.Phase == "Succeeded" && sent[name] != want {
			add(ruleOutcome, name, "%s succeeded after %d of %d requests", name, sent[name], want)
		}
	}
	return violations, len(a.calls)
}
