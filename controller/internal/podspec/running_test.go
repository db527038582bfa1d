package podspec

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/localstore"
	"sluice.dev/sluice/internal/artifact/transfer"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/localnode"
	"sluice.dev/sluice/manifests"
)

// These tests run what Build returns on the local node, with the real helpers and a store on loopback.

func TestMain(m *testing.M) {
	localnode.Dispatch(localnode.Program{Name: artifact.Binary, Main: transfer.Main})
	m.Run()
}

type runner struct {
	*testing.T

	cluster   *localcluster.Cluster
	namespace string
	store     string
}

func newRunner(t *testing.T) *runner {
	t.Parallel()
	r := &runner{T: t, cluster: clustertest.Shared(t), namespace: clustertest.Namespace(t)}
	node, err := localnode.Start(t.Context(), r.cluster, localnode.Options{Namespace: r.namespace, HostNetwork: true})
	require.NoError(t, err)
	t.Cleanup(node.Stop)
	if !node.Sandboxed() {
		t.Skip("needs bubblewrap: ", node.Notice())
	}
	store := localstore.New(t.TempDir())
	server := httptest.NewServer(store)
	t.Cleanup(server.Close)
	r.store = server.Listener.Addr().String()
	_, err = r.cluster.Kube.CoreV1().Secrets(r.namespace).Create(t.Context(),
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: localstore.SecretName}, StringData: store.Secret()}, metav1.CreateOptions{})
	require.NoError(t, err)
	role, err := manifests.FS.ReadFile("parts/executor/rbac.yaml")
	require.NoError(t, err)
	_, err = r.cluster.Apply(t.Context(), r.namespace, role)
	require.NoError(t, err)
	// The authorizer learns of a role through a cache of its own.
	require.Eventually(t, r.mayReport, clustertest.Deadline, clustertest.Deadline/1000)
	return r
}

func (r *runner) mayReport() bool {
	review, err := authorizationclient.NewForConfigOrDie(r.cluster.Config()).SubjectAccessReviews().Create(r.Context(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + r.namespace + ":default",
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: r.namespace, Verb: "create", Group: v1alpha1.GroupVersion.Group, Resource: v1alpha1.ResourceWorkflowTaskResults,
			},
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed
}

// run returns a step's pod once it has ended. Its outputs are stored under its name.
func (r *runner) run(name, template string) *corev1.Pod {
	step := request(r, "volumes: [{name: work, emptyDir: {}}]", template)
	step.Workflow.Namespace, step.Workflow.Name, step.Node.ID, step.Node.Name, step.CaptureResult = r.namespace, name, name, name, true
	location, err := localstore.Repository(r.store).Location().WithKey(name)
	require.NoError(r, err)
	location.ArchiveLogs = new(true)
	step.Template.ArchiveLocation = artifact.Encode(&location)
	pod := build(r, step, Settings{NoFinalizer: true, Executor: &corev1.Container{Env: []corev1.EnvVar{{Name: "AWS_EC2_METADATA_DISABLED", Value: "true"}}}})
	pods := r.cluster.Kube.CoreV1().Pods(r.namespace)
	_, err = pods.Create(r.Context(), pod, metav1.CreateOptions{})
	require.NoError(r, err)
	return clustertest.WaitFor(r, "the pod's end", pods, pod.Name, func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	})
}

func (r *runner) outputs(name string) *v1alpha1.Outputs {
	report, err := r.cluster.Argo.WorkflowTaskResults(r.namespace).Get(r.Context(), name, metav1.GetOptions{})
	require.NoError(r, err)
	return report.Outputs
}

func (r *runner) keys(saved []v1alpha1.Opaque) []string {
	artifacts, err := artifact.DecodeList(saved)
	require.NoError(r, err)
	var keys []string
	for _, a := range artifacts {
		keys = append(keys, a.S3.Key)
	}
	return keys
}

func (r *runner) ending(pod *corev1.Pod, container string) *corev1.ContainerStateTerminated {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	return statuses[slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == container })].State.Terminated
}

func shell(script string) string { return fmt.Sprintf("image: x, command: [sh, -c, %q]", script) }

func TestFilesPassFromAFailedStepToASet(t *testing.T) {
	r := newRunner(t)
	pod := r.run("make", `
container: {`+shell("mkdir -p /tmp/d/e; echo deep > /tmp/d/e/f; echo single > /tmp/one; echo made; exit 3")+`}
outputs: {artifacts: [{name: folder, path: /tmp/d}, {name: file, path: /tmp/one, archive: {none: {}}}]}`)
	require.EqualValues(t, 3, r.ending(pod, "main").ExitCode, pod.Status)
	assert.Equal(t, []string{"make/folder.tgz", "make/one", "make/main.log"}, r.keys(r.outputs("make").Artifacts))

	pod = r.run("use", `
inputs:
  artifacts:
    - {name: folder, path: /in/folder, s3: {key: make/folder.tgz}}
    - {name: file, path: /work/a/file, s3: {key: make/one}}
    - {name: log, path: /in/log, s3: {key: make/main.log}}
containerSet:
  volumeMounts: [{name: work, mountPath: /work}]
  containers:
    - {name: main, `+shell("test ! -e "+credentialsDir+" && cat /in/folder/e/f /work/copy /in/log")+`, dependencies: [before]}
    - {name: before, `+shell("cp /work/a/file /work/copy")+`}
    - {name: after, `+shell("echo late > /work/late")+`, dependencies: [main]}
outputs: {parameters: [{name: late, valueFrom: {path: /work/late}}]}`)
	require.Equal(t, corev1.PodSucceeded, pod.Status.Phase, pod.Status)
	outputs := r.outputs("use")
	assert.Equal(t, []string{"deep\nsingle\nmade", "late"}, []string{*outputs.Result, outputs.Parameters[0].Value.String()})
	assert.Equal(t, []string{"use/main.log", "use/before.log", "use/after.log"}, r.keys(outputs.Artifacts))
}

func TestAMissingInputIsNamed(t *testing.T) {
	r := newRunner(t)
	pod := r.run("use", "container: {"+shell("true")+"}\ninputs: {artifacts: [{name: data, path: /in, s3: {key: absent}}]}")
	message, ok := ExecutorError(r.ending(pod, LoaderName))
	assert.True(t, ok)
	assert.Regexp(t, `"data".*absent`, message)
}

func TestTheLogOfAKilledStepIsStillArchived(t *testing.T) {
	r := newRunner(t)
	// The wrapper is PID 1, which its own container cannot send SIGKILL. An abort ends it as abruptly.
	pod := r.run("killed", "container: {"+shell("kill -ABRT $PPID; sleep 600")+"}")
	_, err := r.cluster.Argo.WorkflowTaskResults(r.namespace).Get(t.Context(), "killed", metav1.GetOptions{})
	require.ErrorContains(t, err, "not found")
	assert.Equal(t, []string{"killed/main.log"}, r.keys(SavedByUploader(r.ending(pod, UploaderName))))
}
