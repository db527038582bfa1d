package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockstatus"
	"sluice.dev/sluice/test/e2e/harness"
)

// BenchmarkUIWith30000Waiters times the built command against a real API server. One operation is an edit of the
// limit, until the last page of the queue shows it. No controller runs, so the queue stays as it is.
func BenchmarkUIWith30000Waiters(b *testing.B) {
	cluster, sluice := clustertest.New(b), harness.Build(b, "sluice")
	name := lock.SemaphoreName(corev1.NamespaceDefault, "limits", "db")
	configMaps := cluster.Kube.CoreV1().ConfigMaps(corev1.NamespaceDefault)
	limits, err := configMaps.Create(b.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "limits"}, Data: map[string]string{"db": "0"}}, metav1.CreateOptions{})
	require.NoError(b, err)
	storeWaiters(b, cluster, name, 30_000)

	command := exec.CommandContext(b.Context(), sluice, "ui", "--port=0", "--no-browser", "--kubeconfig", cluster.Kubeconfig)
	stdout, err := command.StdoutPipe()
	require.NoError(b, err)
	began := time.Now()
	require.NoError(b, command.Start())
	lastPage := strings.TrimSpace(readUntil(b, bufio.NewReader(stdout), "http")) + "lock?page=600&name=" + string(name)
	awaitPage(b, lastPage, "29,951–30,000 of 30,000")
	firstPage := time.Since(began)

	began = time.Now()
	awaitPage(b, lastPage, "29,951–30,000 of 30,000")
	nextPage := time.Since(began)

	for limit := 1; b.Loop(); limit++ {
		limits.Data["db"] = strconv.Itoa(limit)
		limits, err = configMaps.Update(b.Context(), limits, metav1.UpdateOptions{})
		require.NoError(b, err)
		awaitPage(b, lastPage, fmt.Sprintf(">of %d<", limit))
	}
	require.NoError(b, command.Process.Signal(os.Interrupt))
	require.NoError(b, command.Wait())
	b.ReportMetric(firstPage.Seconds(), "s/start")
	b.ReportMetric(1000*nextPage.Seconds(), "ms/page")
	b.ReportMetric((command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds(), "CPU-s")
	b.ReportMetric(float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss), "maxrss")
}

// storeWaiters creates workflows with the status that the controller gives a waiter.
func storeWaiters(b *testing.B, cluster *localcluster.Cluster, name lock.Name, count int) {
	wf := &v1alpha1.Workflow{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelPhase: string(v1alpha1.WorkflowPending)}}}
	wf.Spec.WorkflowTemplateRef = &v1alpha1.WorkflowTemplateRef{Name: "job"}
	wf.Status.Phase, wf.Status.Message = v1alpha1.WorkflowPending, fmt.Sprintf("Waiting for %s lock.", name)
	wf, _ = lockstatus.Write(wf, nil, []lock.Request{{Claims: []lock.Claim{{Lock: name, Weight: 1}}}})
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range count {
		creating.Go(func() error {
			waiter := wf.DeepCopy()
			waiter.Name = fmt.Sprintf("job-%05d", i)
			_, err := cluster.Argo.Workflows(name.Namespace()).Create(b.Context(), waiter, metav1.CreateOptions{})
			return err
		})
	}
	require.NoError(b, creating.Wait())
}
