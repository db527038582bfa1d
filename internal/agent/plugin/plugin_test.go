package plugin

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/limits"
)

type answer struct {
	status int
	body   string
}

var (
	done    = answer{200, `{"node": {"phase": "Succeeded"}}`}
	notMine = answer{200, "{}"}
	busy    = answer{503, "busy"}
	// hangUp closes the connection.
	hangUp = answer{}
)

// start returns a client of plugins that each give some answers in turn, and then repeat the last. It counts their calls.
func start(t *testing.T, scripts ...[]answer) (*Client, []atomic.Int32) {
	dir, calls := t.TempDir(), make([]atomic.Int32, len(scripts))
	var plugins []task.Plugin
	for i, script := range scripts {
		name := fmt.Sprint("p", i)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			token, _ := os.ReadFile(filepath.Join(dir, name, "token"))
			body, _ := io.ReadAll(r.Body)
			assert.GreaterOrEqual(t, len(token), 26)
			assert.Equal(t, []string{"POST", "/api/v1/template.execute", "Bearer " + string(token)}, []string{r.Method, r.URL.Path, r.Header.Get("Authorization")})
			assert.JSONEq(t, `{"workflow": {"metadata": {"name": "w", "namespace": "n", "uid": "u"}}, "template": {"plugin": {"a": {}}}}`, string(body))
			next := script[min(int(calls[i].Add(1)), len(script))-1]
			if next == hangUp {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(next.status)
			fmt.Fprint(w, next.body)
		}))
		t.Cleanup(server.Close)
		plugins = append(plugins, task.Plugin{Name: name, Port: int32(server.Listener.Addr().(*net.TCPAddr).Port)})
	}
	require.NoError(t, WriteTokens(dir, plugins))
	client, err := NewClient(task.Workflow{Name: "w", Namespace: "n", UID: "u"}, dir, plugins)
	require.NoError(t, err)
	return client, calls
}

var template = v1alpha1.Opaque(`{"plugin": {"a": {}}}`)

func TestExecuteFindsThePluginThatAnswers(t *testing.T) {
	t.Parallel()
	client, calls := start(t, []answer{{404, ""}}, []answer{notMine}, []answer{hangUp},
		[]answer{busy, hangUp, {200, `{"node": {"phase": "Running", "message": "m"}, "requeue": "2m"}`}, done})
	reply, err := client.Execute(t.Context(), template)
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.NodeResult{Phase: v1alpha1.NodeRunning, Message: "m"}, *reply.Node)
	assert.Equal(t, 2*time.Minute, reply.Requeue.Duration)

	reply, err = client.Execute(t.Context(), template)
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.NodeSucceeded, reply.Node.Phase)
	assert.Equal(t, []int32{1, 2}, []int32{calls[0].Load(), calls[1].Load()}, "404 is for good, and {} for one template")
}

func TestExecuteFails(t *testing.T) {
	t.Parallel()
	for want, last := range map[string]answer{
		"no plugin executed the template":                   notMine,
		"plugin p0: 403 Forbidden: who":                     {403, "who"},
		"plugin p0: 503 Service Unavailable: busy":          busy,
		"plugin p0: reading its reply: ":                    {200, "<html>"},
		"plugin p0: its reply is over the limit of 512 KiB": {200, strings.Repeat(" ", limits.ReplyBytes+1)},
	} {
		client, _ := start(t, []answer{last})
		client.Patience = 0
		_, err := client.Execute(t.Context(), template)
		assert.ErrorContains(t, err, want)
	}
}
