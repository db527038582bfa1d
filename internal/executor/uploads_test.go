package executor_test

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact/stream"
	"sluice.dev/sluice/internal/executor"
)

// uploader speaks the uploader's side of the socket. It keeps each log, and the first file of each output.
type uploader struct {
	mu    sync.Mutex
	saved map[string]string
}

func (p *pod) startUploader() *uploader {
	u := &uploader{saved: map[string]string{}}
	listener, err := stream.Listen(filepath.Join(p.dir, executor.UploadSocket))
	require.NoError(p, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() { u.serve(conn) })
		}
	})
	p.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	return u
}

func (u *uploader) serve(conn net.Conn) {
	defer conn.Close()
	request, data, _ := stream.Receive(conn)
	name, content := request.Name, data
	switch request.Kind {
	case stream.KindLog:
		name += "-logs"
	case stream.KindOutput:
		archive := tar.NewReader(data)
		_, _ = archive.Next()
		content = archive
	default:
		_ = json.NewEncoder(conn).Encode(stream.Reply{})
	}
	text, _ := io.ReadAll(content)
	if _, err := io.Copy(io.Discard, data); err != nil {
		return
	}
	reply := stream.Reply{Error: "the bucket is full"}
	if !strings.HasPrefix(name, "refused") {
		u.mu.Lock()
		u.saved[name], reply = string(text), stream.Reply{Artifact: fmt.Appendf(nil, `{"name":%q}`, name)}
		u.mu.Unlock()
	}
	_ = json.NewEncoder(conn).Encode(reply)
}

// reported returns the content of each artifact that a report lists.
func (u *uploader) reported(t *testing.T, report *v1alpha1.WorkflowTaskResult) map[string]string {
	u.mu.Lock()
	defer u.mu.Unlock()
	contents := map[string]string{}
	for _, text := range report.Outputs.Artifacts {
		var artifact struct{ Name string }
		require.NoError(t, json.Unmarshal(text, &artifact))
		contents[artifact.Name] = u.saved[artifact.Name]
	}
	return contents
}

func TestOneReportHasParametersArtifactsAndTheLog(t *testing.T) {
	p := newPod(t, file("out", nil))
	p.task.ArchiveLogs = true
	p.task.Artifacts = []stream.Output{{Name: "data", Path: "out"}, {Name: "maybe", Path: "absent", Optional: true}}
	u := p.startUploader()
	main := p.command("sh", "-c", "printf content > out; echo said; echo warned >&2")
	var stdout, stderr strings.Builder
	main.Stdout, main.Stderr = &stdout, &stderr
	require.NoError(t, main.Run())

	report := p.report()
	saved := u.reported(t, report)
	assert.Equal(t, []string{"said\n", "warned\n", "said", "content", "content"},
		[]string{stdout.String(), stderr.String(), *report.Outputs.Result, report.Outputs.Parameters[0].Value.String(), saved["data"]})
	assert.ElementsMatch(t, []string{"said", "warned"}, strings.Fields(saved["main-logs"]))
	assert.Len(t, saved, 2)
}

func TestWhatCanBeSavedIsSavedWhateverGoesWrong(t *testing.T) {
	for name, c := range map[string]struct {
		script, other string
		code          int
		message       string
	}{
		"a failed command":   {"exit 3", "absent", 3, ""},
		"a missing output":   {"true", "absent", executor.ExitError, `output artifact "absent": stat absent: no such file or directory`},
		"a refused upload":   {"touch refused", "refused", executor.ExitError, `output artifact "refused": the bucket is full`},
		"too large a result": {"head -c 250000 /dev/zero", "absent", executor.ExitError, "escaped as JSON"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			p.task.Artifacts = []stream.Output{{Name: c.other, Path: c.other}, {Name: "data", Path: "out"}}
			u := p.startUploader()
			code, _ := p.sh("printf kept > out;" + c.script)
			report := p.report()
			assert.Equal(t, c.code, code)
			assert.Equal(t, c.message != "", report.Phase == v1alpha1.NodeError)
			assert.Contains(t, report.Message, c.message)
			assert.Equal(t, map[string]string{"data": "kept"}, u.reported(t, report))
		})
	}
}

func TestAStoppedStepUploadsWhatItLeft(t *testing.T) {
	p := newPod(t)
	p.task.ArchiveLogs, p.task.Artifacts = true, []stream.Output{{Name: "data", Path: "out"}}
	u := p.startUploader()
	main := p.start("printf early > out; echo ready; exec sleep 600")
	require.NoError(t, main.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, 143, exitCode(main))
	assert.Equal(t, map[string]string{"data": "early", "main-logs": "ready\n"}, u.reported(t, p.report()))
}
