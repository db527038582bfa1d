package e2e

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
	"sluice.dev/sluice/test/internal/browser"
	"sluice.dev/sluice/test/internal/proxy"
)

// serveUI returns the page's origin. The command runs until stop is called, or the test ends.
func (e lockEnv) serveUI(args ...string) (origin string, stop func()) {
	e.t.Helper()
	command := e.command("ui", append([]string{"--port=0", "--no-browser", "--configmap", e.ControllerNamespace + "/workflow-controller-configmap"}, args...)...)
	command.Cancel = nil // It may outlive the deadline of one wait.
	stdout, err := command.StdoutPipe()
	require.NoError(e.t, err)
	require.NoError(e.t, command.Start())
	stop = sync.OnceFunc(func() {
		assert.NoError(e.t, command.Process.Signal(os.Interrupt))
		_ = command.Wait() // It reports the end of its context, if that has come.
		assert.Zero(e.t, command.ProcessState.ExitCode())
	})
	e.t.Cleanup(stop)
	address, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(e.t, err)
	origin, _, _ = strings.Cut(address, "/?")
	return origin, stop
}

// awaitPage returns the first version of a page that holds a text.
func awaitPage(t testing.TB, address, text string) string {
	t.Helper()
	return awaitVersion(t, address, func(version string) bool { return strings.Contains(version, text) })
}

// awaitVersion follows a page's versions, as its script does.
func awaitVersion(t testing.TB, address string, wanted func(string) bool) (version string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Deadline)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	require.NoError(t, err)
	request.Header.Set("Accept", "text/event-stream")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	for versions := bufio.NewReader(response.Body); !wanted(version); {
		version = readUntil(t, versions, "data: ")
	}
	return version
}

func TestUISaysWhenTheClusterIsAwayAndThenCatchesUp(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", 7)
	front, err := proxy.Start(e.Config())
	require.NoError(t, err)
	t.Cleanup(front.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, front.WriteKubeconfig(kubeconfig, e.Namespace))
	origin, _ := e.serveUI("--kubeconfig", kubeconfig)
	overview := origin + "/?namespace=" + e.Namespace
	awaitPage(t, overview, "of 7")

	front.Refuse(http.StatusBadGateway, 1, time.Hour)
	front.ExpireWatches("configmaps")
	assert.Contains(t, awaitPage(t, overview, "Disconnected from the cluster"), "of 7", "the last known state stays")
	e.SetLimit("limits", "db", 8)
	front.Refuse(0, 0, 0)
	awaitVersion(t, overview, func(version string) bool {
		return strings.Contains(version, "of 8") && !strings.Contains(version, "Disconnected from the cluster")
	})
}

// page adds to a browser what the tests of the page keep doing.
type page struct {
	*browser.Browser

	t *testing.T
}

// shows waits for an element of a kind whose text has all the parts.
func (p page) shows(element string, parts ...string) browser.Element {
	p.t.Helper()
	xpath := "//" + element
	for _, part := range parts {
		xpath += "[contains(normalize-space(), '" + part + "')]"
	}
	return p.Await(xpath)
}

// tabTo moves the focus, by keyboard alone, to the next control of that name.
func (p page) tabTo(label string) {
	p.t.Helper()
	for range 30 {
		if p.Press(browser.Tab); strings.TrimSpace(p.Focused().Label()) == label {
			return
		}
	}
	require.FailNow(p.t, "the keyboard does not reach "+label)
}

// The parts share one browser, which is costly to start, and each begins where the one before has ended.
func TestUIInChromium(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced, Config: "parallelism: 9"})
	p := page{browser.Start(t, clustertest.Deadline), t}
	origin, stop := e.serveUI()
	overview, lockPage := origin+"/?namespace="+e.Namespace, origin+"/lock?name="+e.Namespace+"/ConfigMap/limits/db"

	uiFollowsTheCluster(e, p, overview)
	assert.Equal(t, lockPage, p.URL())
	uiChangesALimitByKeyboard(e, p)
	uiOverwritesNoEdit(e, p)
	uiKeepsNamesAsText(e, p, overview)
	uiShowsTheConfig(e, p, origin)
	uiFitsAnyWindow(p, overview, lockPage, origin+"/workflows?namespace="+e.Namespace, origin+"/workflows/"+e.Namespace+"/d", origin+"/config")
	uiExplainsAWorkflow(e, p, lockPage)
	for _, message := range p.Errors() {
		assert.Regexp(t, "status of (409|503)", message, "no script fails, and nothing is loaded from elsewhere")
	}
	uiServesNoOtherSite(e, p, origin)

	p.Open(lockPage)
	p.shows("h1", "limits/db")
	stop()
	p.shows("p[@role='alert' and not(@hidden)]", "Disconnected")

	forbidden, _ := e.serveUI("--read-only", "--kubeconfig", e.kubeconfigWith(""))
	p.Open(forbidden)
	p.shows("main", "You lack a permission", "list workflows in namespace "+e.Namespace)
	p.shows("header", "Read-only")
}

func uiFollowsTheCluster(e lockEnv, p page, overview string) {
	p.Open(overview)
	p.shows("h2", "No lock matches")
	e.SetLimit("limits", "db", 1)
	e.submit(lockJob{own: lockDB}, "a", "b", "c")
	p.shows("tr[td[3]='2']", "limits/db", "1 of 1")
	p.tabTo("limits/db")
	p.Press(browser.Enter)
	p.Await("//section[@data-key='waiters']//tbody[tr[1]//a='b' and tr[2]//a='c']")
}

func uiChangesALimitByKeyboard(e lockEnv, p page) {
	p.tabTo("New limit")
	p.Press("2")
	e.submit(lockJob{step: lockDB}, "d")
	p.Await("//section[@data-key='waiters']//tbody[tr[3]//a='d']")
	require.Equal(p.t, "2", p.Focused().Value(), "an update keeps the focus and what was typed")
	p.Press(browser.Enter)
	p.shows("main", "The limit goes from 1 to 2.", "It makes room for 1 of the 3 waiting")
	e.runs("a")
	p.tabTo("Change it")
	p.Press(browser.Enter)
	e.runs("a", "b")
	p.shows("dd", "2 of 2")

	e.finish("a")
	p.Await("//section[@data-key='waiters']//tbody[count(tr)=1]/tr[th/a='d' and td[last()] != 'unknown']")
}

func uiOverwritesNoEdit(e lockEnv, p page) {
	p.shows("button", "Close").Click()
	p.shows("main", "from 2 to 0 (closed)", "2 holders run on", "Reopening restores the limit to 2")
	e.SetLimit("limits", "db", 1)
	p.shows("button", "Close it").Click()
	p.shows("main", "Somebody else has edited this limit", "from 1 to 0 (closed)")
	require.Equal(p.t, "1", e.limits().Data["db"])

	p.shows("button", "Close it").Click()
	p.shows("h1", "limits/db", "Closed")
	p.shows("button", "Reopen to 1").Click()
	p.shows("button", "Reopen it").Click()
	p.shows("dd", "2 of 1")
}

func uiExplainsAWorkflow(e lockEnv, p page, lockPage string) {
	p.Open(lockPage)
	p.Await("//a[.='d']").Click()
	_, sentence, _ := strings.Cut(e.why("d"), ": ")
	p.shows("p[@class='lead']", sentence)
	p.Await("//li/a[.='b']")
	assert.Equal(p.t, "limits/db", p.Await("//li/a[@href='"+lockPage[strings.Index(lockPage, "/lock?"):]+"']").Text())
	e.finish("b", "c")
	p.shows("p[@class='lead']", "It waits for nothing")
	p.Await("//tr[th='d']//*[@class='queued']/following-sibling::*[@class='running']")
	e.finish("d")
	p.shows("p[@class='lead']", "It has ended as Succeeded")
}

func uiKeepsNamesAsText(e lockEnv, p page, overview string) {
	const name = `<b id="x">../&?#</b>`
	own := fmt.Sprintf(`{mutexes: [{name: %q}]}`, name)
	p.Open(overview)
	e.submit(lockJob{own: own, step: own}, "odd")
	p.shows("tr[@class='danger']", name, "Deadlock")
	p.shows("a", name).Click()
	p.shows("h1[not(//b)]", name)
}

func uiShowsTheConfig(e lockEnv, p page, origin string) {
	p.Open(origin + "/config")
	p.shows("dd", "at most 9")
	e.SetConfig("paralelism: 1")
	p.shows("main", "The last good version stays in force", "at most 9")
	e.SetConfig("parallelism: 8")
	p.shows("main[not(.//*[@data-key='problem'])]", "at most 8")
	p.shows("section", "Last refused edit", "paralelism")
}

func uiFitsAnyWindow(p page, addresses ...string) {
	p.Emulate(1280, "light")
	light := p.Await("//body").Style("background-color")
	p.Emulate(360, "dark")
	assert.NotEqual(p.t, light, p.Await("//body").Style("background-color"))
	for _, address := range addresses {
		p.Open(address)
		assert.False(p.t, p.Await("/html").Overflows(), address)
		assert.False(p.t, p.Await("//section[table]").Overflows(), address)
	}
}

func uiServesNoOtherSite(e lockEnv, p page, origin string) {
	// The form is just what the page's own would send.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><object data="%[1]s/">not embedded</object><form method="post" action="%[1]s/change">
<input name="lock" value="%[2]s/ConfigMap/limits/db"><input name="action" value="close">
<input name="seen" value='{"listed":true,"text":"1","remembered":false,"earlier":""}'><button>Send</button></form>
<script>fetch("%[1]s/").then(r => r.text()).catch(() => "unreadable").then(text => document.title = text)</script>`, origin, e.Namespace)
	}))
	defer other.Close()
	p.Open(other.URL)
	p.Await("//title[.='unreadable']")
	assert.Contains(p.t, strings.Join(p.Errors(), "\n"), origin)
	p.shows("button", "Send").Click()
	p.shows("body", "cross-origin request")
	assert.Equal(p.t, "1", e.limits().Data["db"])
}
