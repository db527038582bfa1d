package harness

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/podlife"
)

// OnKubelet is New for a parallel test whose name starts with TestKubelet, which `make e2e-node` runs on a real
// kubelet. Its pods are real. The controller runs as pods too wherever the cluster has its image. Under `make test`
// the same test runs on the local node, which keeps that node true to the kubelet.
func OnKubelet(t *testing.T, options Options) *Env {
	t.Helper()
	t.Parallel()
	options.RealPods, options.deployed = true, os.Getenv(controllerImageVariable) != ""
	e := New(t, options)
	e.NeedMounts()
	e.tracePods()
	return e
}

// HasKubelet reports whether the test runs on an existing cluster, and not on the local node.
func HasKubelet() bool { return os.Getenv(KubeconfigVariable) != "" }

// NeedKubelet skips a test of what the local node does not do, such as pulling images and enforcing limits.
func NeedKubelet(t testing.TB) {
	t.Helper()
	if !HasKubelet() {
		t.Skip("this test needs a real kubelet: make e2e-node")
	}
}

// ExecutorImage returns the name of the executor's image on an existing cluster.
func ExecutorImage(t testing.TB) string {
	t.Helper()
	image := os.Getenv(executorImageVariable)
	if image == "" {
		t.Skip("this test needs " + executorImageVariable)
	}
	return image
}

// tracePods logs each state that the namespace's pods pass through.
func (e *Env) tracePods() {
	began, last := time.Now(), map[string]string{}
	var tracing sync.WaitGroup
	tracing.Go(func() {
		// The watch ends with the test.
		_, _ = localcluster.Until(e.Context(), e.Pods(), metav1.ListOptions{}, func(pods []*corev1.Pod) bool {
			for _, pod := range pods {
				if now := summary(pod); now != last[pod.Name] {
					last[pod.Name] = now
					e.t.Logf("%5.1fs %s: %s", time.Since(began).Seconds(), pod.Name, now)
				}
			}
			return false
		})
	})
	e.t.Cleanup(tracing.Wait)
}

// summary is a pod's state in one line.
func summary(pod *corev1.Pod) string {
	words := []string{string(pod.Status.Phase), pod.Status.Reason}
	if podlife.Ready(pod) {
		words = append(words, "ready")
	}
	if pod.Spec.ActiveDeadlineSeconds != nil {
		words = append(words, fmt.Sprint("deadline=", *pod.Spec.ActiveDeadlineSeconds))
	}
	if pod.DeletionGracePeriodSeconds != nil {
		words = append(words, fmt.Sprint("deleted=", *pod.DeletionGracePeriodSeconds))
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.DisruptionTarget {
			words = append(words, condition.Reason)
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		state := "running"
		if waiting := status.State.Waiting; waiting != nil {
			state = waiting.Reason
		} else if end := status.State.Terminated; end != nil {
			state = fmt.Sprint(end.Reason, "/", end.ExitCode)
		}
		if status.RestartCount > 0 {
			state += fmt.Sprintf("(%d restarts)", status.RestartCount)
		}
		words = append(words, status.Name+"="+state)
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// ReplaceLeader deletes the pod of the leading controller, or stops its process, and waits for the next leader.
func (c *Controller) ReplaceLeader() {
	c.t.Helper()
	if !c.deployed {
		c.Stop()
		c.Start()
		return
	}
	c.mustBeOwn()
	require.NoError(c.t, deployment{c.installed}.deleteLeader())
}

// Instances names the controller's containers or its process. The names change with any restart.
func (c *Controller) Instances() []string {
	c.t.Helper()
	if !c.deployed {
		return []string{fmt.Sprint(c.process.PID())}
	}
	ids, err := deployment{c.installed}.containers()
	require.NoError(c.t, err)
	return ids
}

// NeedProgram skips a test on the local node if this machine lacks a program that its pods run.
func NeedProgram(t testing.TB, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil && !HasKubelet() {
		t.Skip(err)
	}
}
