//go:build peer

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/internal/browser"
)

func TestPeerServerUIShowsAGraph(t *testing.T) {
	s := newServerWithPods(t)
	b := browser.Start(t, clustertest.Deadline)
	b.Emulate(1400, "light")
	node := func(name string, phase v1alpha1.NodePhase) browser.Element {
		t.Helper()
		return b.Await(fmt.Sprintf(`//*[*[local-name()='title' and contains(., '(%s)')]]/*[contains(@class, 'node') and contains(@class, '%s')]`, name, phase))
	}
	shows := func(text string) {
		t.Helper()
		b.Await(fmt.Sprintf(`//*[text()[contains(., '%s')]]`, text))
	}

	t.Log("the list leads to a workflow that waits, whose graph then grows without a reload")
	s.post("name: holder", "{entrypoint: main, synchronization: "+lockMutex+", templates: [{name: main, suspend: {}}]}")
	s.WaitNode("holder", "holder", v1alpha1.NodeRunning)
	s.post("name: drawn", fmt.Sprintf(serverSpec, 1))
	b.Open(s.origin + "/workflows/" + s.Namespace)
	b.Await(`//a[contains(@href, '/drawn')]`).Click()
	b.Await(`//*[contains(@class, 'workflow-details')]//*[text()[contains(., 'Waiting for')]]`)
	s.DeleteWorkflow("holder")
	graph := func() {
		t.Helper()
		node("drawn", v1alpha1.NodeFailed)
		node("produce", v1alpha1.NodeSucceeded)
		node("skipped", v1alpha1.NodeOmitted)
		shows("packed.tgz")
		node("consume", v1alpha1.NodeFailed).Click()
		shows("main: Error (exit code 1)")
	}
	graph()
	w := s.ends("drawn", v1alpha1.WorkflowFailed)
	shows(w.PodName(s.Node(w, "consume")))
	assert.Empty(t, b.Errors())

	t.Log("the archive has the same graph")
	b.Open("about:blank")
	s.remove("drawn")
	b.Open(s.origin + "/workflows/" + s.Namespace)
	b.Await(`//a[contains(@href, '/drawn')]`).Click()
	graph()
	shows(w.PodName(s.Node(w, "consume")))
	assert.Empty(t, b.Errors())
}
