//go:build peer

package e2e

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/database/dbtest"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

var peerPython = flag.String("peer-python", "", "a Python that has Hera")

func TestPeerServerListsAndGetsLiveAndArchivedWorkflows(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, db *dbtest.Database) {
		const live, archive = "/api/v1/workflows/{ns}?", "/api/v1/archived-workflows?namespace={ns}&"
		s := newArgoServer(t, db, harness.Options{})
		s.post("name: kept, labels: {team: blue}", "{entrypoint: main, "+peerOneStep+"}")
		s.post("name: gone, labels: {team: red}", "{entrypoint: main, "+peerOneStep+"}")
		s.post("name: holder, labels: {team: red}", "{entrypoint: main, synchronization: "+lockMutex+", "+peerOneStep+"}")
		s.WaitNode("holder", "holder", v1alpha1.NodeRunning)
		s.post("name: waiter", "{entrypoint: main, synchronization: "+lockMutex+", "+peerOneStep+"}")
		s.EndPod(s.WaitPodOf("kept").Name, 0)
		s.EndPod(s.WaitPodOf("gone").Name, 1)
		kept, gone := s.ends("kept", v1alpha1.WorkflowSucceeded), s.ends("gone", v1alpha1.WorkflowFailed)
		s.remove("gone")

		s.lists(live, "kept Succeeded 1/1", "gone Failed 0/1", "holder Running 0/1", "waiter Pending 0/0")
		s.lists(live+"listOptions.labelSelector=team=red", "gone Failed 0/1", "holder Running 0/1")
		s.lists(archive, "kept Succeeded 1/1", "gone Failed 0/1")
		s.lists(archive+"listOptions.labelSelector="+v1alpha1.LabelPhase+"=Failed", "gone Failed 0/1")
		s.lists(archive+"namePrefix=ke", "kept Succeeded 1/1")
		assert.Regexp(t, `\["(blue","red|red","blue)"\]`, s.text("/api/v1/archived-workflows-label-values?listOptions.labelSelector=team"))

		for _, want := range []*v1alpha1.Workflow{kept, gone, s.WaitPhase("holder", v1alpha1.WorkflowRunning), s.WaitMessage("waiter", "Waiting for")} {
			assert.Equal(t, want.Status, s.get(want.Name).Status, want.Name)
		}
		assert.Equal(t, gone.Status, s.workflow(http.MethodGet, archivePath(gone), "").Status)
		s.call(http.MethodDelete, archivePath(gone), "")
		s.lists(archive, "kept Succeeded 1/1")
	})
}

// serverSpec passes artifacts from a step of a WorkflowTemplate to one that fails unless it is told otherwise.
const serverSpec = `{entrypoint: main, archiveLogs: true, synchronization: ` + lockMutex + `,
arguments: {parameters: [{name: code, value: "%d"}, {name: verb, valueFrom: {configMapKeyRef: {name: words, key: verb}}}]}, templates: [
  {name: main, dag: {tasks: [
    {name: produce, templateRef: {name: library, template: produce}},
    {name: consume, template: consume, depends: produce, arguments: {artifacts: [{name: given, from: "{{tasks.produce.outputs.artifacts.plain}}"}]}},
    {name: skipped, template: consume, depends: produce.Failed, arguments: {artifacts: [{name: given, raw: {data: x}}]}}]}},
  {name: consume, inputs: {artifacts: [{name: given, path: /tmp/given}]},
   container: {image: busybox, command: [sh, -c, "echo {{workflow.parameters.verb}} $(cat /tmp/given); exit {{workflow.parameters.code}}"]}}]}`

// newServerWithPods can run serverSpec.
func newServerWithPods(t *testing.T) argoServer {
	t.Parallel()
	s := newArgoServer(t, dbtest.New(t, dbtest.PostgreSQL), harness.Options{RealPods: true})
	s.SetConfigMap("words", "Parameter", map[string]string{"verb": "got"})
	s.Apply(cliManifest("WorkflowTemplate", "library", `{templates: [{name: produce,
  container: {image: busybox, command: [sh, -c, "mkdir /tmp/out; echo from {{workflow.uid}} > /tmp/out/file; echo produced"]},
  outputs: {artifacts: [{name: packed, path: /tmp/out/file}, {name: plain, path: /tmp/out/file, archive: {none: {}}},
    {name: folder, path: /tmp/out, archive: {none: {}}}]}}]}`))
	// The server validates against its cache of templates.
	s.awaitSuccess(http.MethodPost, "/api/v1/workflows/{ns}/lint", "{workflow: {metadata: {name: w}, spec: "+fmt.Sprintf(serverSpec, 0)+"}}")
	return s
}

func (s argoServer) logs(workflow string) string {
	s.t.Helper()
	return s.text("/api/v1/workflows/{ns}/" + workflow + "/log?logOptions.container=main")
}

func TestPeerServerServesLogsAndArtifacts(t *testing.T) {
	t.Run("in the namespace's repository", func(t *testing.T) { newServerWithPods(t).servesLogsAndArtifacts() })
	t.Run("in the controller's repository", func(t *testing.T) {
		s := newServerWithPods(t)
		s.DeleteConfigMap(artifact.RepositoriesConfigMap)
		s.Controller.Restart() // So that it has seen the deletion.
		s.servesLogsAndArtifacts()
	})
}

func (s argoServer) servesLogsAndArtifacts() {
	t := s.t
	s.post("name: w", fmt.Sprintf(serverSpec, 0))
	w := s.ends("w", v1alpha1.WorkflowSucceeded)
	produce, consume, content := s.Node(w, "produce"), s.Node(w, "consume"), "from "+string(w.UID)+"\n"
	const line = `{"result":{"content":%q,"podName":%q}}` + "\n"
	assert.Equal(t, fmt.Sprintf(line+line, "produced", w.PodName(produce), "got from "+w.UID, w.PodName(consume)), s.logs("w"))

	download := func(files, outputs string) {
		assert.Equal(t, content, s.text(files+produce.ID+"/outputs/plain"))
		assert.Contains(t, s.text(files+produce.ID+"/outputs/folder"), `href="./file"`)
		assert.Equal(t, content, s.text(files+produce.ID+"/outputs/folder/file"))
		assert.Equal(t, content, s.text(files+consume.ID+"/inputs/given"))
		assert.Equal(t, "got "+content, s.text(files+consume.ID+"/outputs/main-logs"))

		unzipped, err := gzip.NewReader(strings.NewReader(s.text(outputs + produce.ID + "/packed")))
		require.NoError(t, err)
		packed := tar.NewReader(unzipped)
		header, err := packed.Next()
		require.NoError(t, err)
		file, err := io.ReadAll(packed)
		require.NoError(t, err)
		assert.Equal(t, "file: "+content, header.Name+": "+string(file))
	}
	download("/artifact-files/{ns}/workflows/w/", "/artifacts/{ns}/w/")
	s.remove("w")
	download("/artifact-files/{ns}/archived-workflows/"+string(w.UID)+"/", "/artifacts-by-uid/"+string(w.UID)+"/")
}

func TestPeerServerRetriesAndResubmitsFromTheArchive(t *testing.T) {
	s := newServerWithPods(t)
	s.post("name: w", fmt.Sprintf(serverSpec, 1))
	failed := s.ends("w", v1alpha1.WorkflowFailed)
	s.remove("w")
	again := func(action, fields string) *v1alpha1.Workflow {
		created := s.workflow(http.MethodPut, archivePath(failed)+"/"+action, fmt.Sprintf("{namespace: %s, parameters: [code=0], %s}", s.Namespace, fields))
		return s.ends(created.Name, v1alpha1.WorkflowSucceeded)
	}

	retried := again("retry", "")
	assert.NotEqual(t, failed.UID, retried.UID)
	assert.Equal(t, s.Node(failed, "produce").Outputs, s.Node(retried, "produce").Outputs)
	assert.Contains(t, s.logs("w"), "got from "+failed.UID)
	assert.NotContains(t, s.logs("w"), "produced")

	memoized := again("resubmit", "memoized: true")
	assert.Contains(t, s.logs(memoized.Name), "got from "+failed.UID)
	assert.NotContains(t, s.logs(memoized.Name), "produced")

	fresh := again("resubmit", "")
	assert.Contains(t, s.logs(fresh.Name), "got from "+fresh.UID)
	s.lists("/api/v1/archived-workflows?namespace={ns}",
		"w Failed 1/2", "w Succeeded 2/2", memoized.Name+" Succeeded 1/1", fresh.Name+" Succeeded 2/2")
}

func TestPeerServerReadsAndWritesTheNodesOfLargeWorkflows(t *testing.T) {
	const steps = 60
	for form, size := range map[string]int{"compressed": 12000, "offloaded": 2600} {
		t.Run(form, func(t *testing.T) {
			dbtest.OnEach(t, func(t *testing.T, db *dbtest.Database) {
				s := newArgoServer(t, db, harness.Options{Env: []string{fmt.Sprint("MAX_WORKFLOW_SIZE=", size)}})
				inForm := func(w *v1alpha1.Workflow) {
					t.Helper()
					require.Empty(t, w.Status.Nodes)
					require.Equal(t, form == "offloaded", w.Status.OffloadNodeStatusVersion != "")
				}
				s.post("name: w", fmt.Sprintf(`{entrypoint: main, templates: [
  {name: main, steps: [[{name: step, template: pause, withSequence: {count: "%d"}}], [{name: first, template: work}, {name: gate, template: gate}], [{name: last, template: work}]]},
  {name: pause, suspend: {duration: "0"}}, {name: gate, suspend: {}}, {name: work, %s}]}`, steps, lockWork))
				first := s.WaitPodOf("w")
				inForm(s.WaitPhase("w", v1alpha1.WorkflowRunning))
				running := s.get("w")
				assert.Len(t, running.Status.Nodes, steps+5)
				assert.Equal(t, v1alpha1.NodeRunning, s.Node(running, "gate").Phase)

				s.call(http.MethodPut, "/api/v1/workflows/{ns}/w/resume", "{}")
				s.EndPod(first.Name, 0)
				s.EndPod(s.WaitPodOf("w").Name, 1)
				s.ends("w", v1alpha1.WorkflowFailed)
				inForm(s.workflow(http.MethodPut, "/api/v1/workflows/{ns}/w/retry", "{}"))
				s.EndPod(s.WaitPodOf("w").Name, 2)
				failed := s.ends("w", v1alpha1.WorkflowFailed)
				inForm(failed)
				nodes := s.get("w").Status.Nodes
				assert.Len(t, nodes, steps+7)
				assert.Contains(t, s.Node(s.get("w"), "last").Message, "exit code 2")
				s.remove("w")
				assert.Equal(t, nodes, s.get("w").Status.Nodes)

				// The server creates the workflow, and then fails if it has compressed the nodes: it looks for them among the offloaded.
				status, answer, err := s.try(http.MethodPut, archivePath(failed)+"/retry", "namespace: "+s.Namespace)
				require.NoError(t, err)
				require.Equal(t, form == "offloaded", status == http.StatusOK, "%s", answer)
				s.EndPod(s.WaitPodOf("w").Name, 0)
				s.ends("w", v1alpha1.WorkflowSucceeded)
				assert.Equal(t, s.Node(running, "step(0:0)"), s.Node(s.get("w"), "step(0:0)"))
			})
		})
	}
}

func TestPeerServerRunsAWorkflowForHera(t *testing.T) {
	if *peerPython == "" {
		t.Skip("needs Hera: -peer-python is not set")
	}
	s := newServerWithPods(t)
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Deadline)
	defer cancel()
	command := exec.CommandContext(ctx, *peerPython, "testdata/hera_client.py", s.origin, s.Namespace)
	command.Env = []string{"HOME=" + t.TempDir()}
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(output), "Succeeded hello!!")
}
