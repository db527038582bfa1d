package transfer

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/stream"
)

func TestOneFailedOutputSparesTheOthers(t *testing.T) {
	f := newFixture(t)
	f.useLocalStore()
	folder := f.dir()
	f.write(filepath.Join(folder, "file"), "text", 0o644)
	require.NoError(t, syscall.Mkfifo(filepath.Join(folder, "pipe"), 0o644))
	link := filepath.Join(f.dir(), "link")
	require.NoError(t, os.Symlink(folder, link))

	saved, err := f.save(
		artifact.Artifact{Name: "missing", Path: "/no/such/file"},
		artifact.Artifact{Name: "optional", Path: "/no/such/file", Optional: true},
		artifact.Artifact{Name: "unreadable", Path: f.write(filepath.Join(f.dir(), "secret"), "x", 0), Optional: true},
		artifact.Artifact{Name: "linked", Path: link},
	)
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.Regexp(t, `^output artifact "missing": .*no such file.*\noutput artifact "unreadable": .*permission denied$`, err.Error())
	require.Len(t, saved, 1)
	loaded := f.mustLoad(saved[0])
	delete(loaded, ".")
	assert.Equal(t, map[string]string{"./file": "-rw-r--r-- text"}, loaded)
}

func TestLogIsArchivedUnderArgosKey(t *testing.T) {
	f := newFixture(t)
	f.useLocalStore()
	ctx, signal := context.WithCancel(t.Context())
	socket, wait := f.uploader(ctx)
	sender := must(stream.Connect(t.Context(), socket, "main"))
	signal() // A step that is being stopped still has its log saved.
	log := must(sender.Log())
	fmt.Fprint(log, "one, ")
	fmt.Fprint(log, "two")
	reply := must(log.Finish(t.Context()))
	assert.JSONEq(t, fmt.Sprintf(`{"name":"main-logs","s3":{"key":"%s/main.log"}}`, f.archive.S3.Key), string(reply))

	_, err := sender.Save(t.Context(), []stream.Output{{Name: "unknown", Path: f.file("x")}})
	require.ErrorContains(t, err, "the uploader's task has no such output")
	require.NoError(t, sender.Close())
	assert.Equal(t, "-rw-r--r-- one, two", f.mustLoad(wait()[0])["."])
}

func TestKilledStepKeepsItsLogAndNoPartialOutput(t *testing.T) {
	f := newFixture(t)
	server := f.useLocalStore()
	outputs := []artifact.Artifact{{Name: "packed", Path: "/out"}, {Name: "objects", Path: "/out", Archive: asNone}}
	socket, wait := f.uploader(t.Context(), outputs...)
	sender := must(stream.Connect(t.Context(), socket, "main"))
	t.Chdir(filepath.Dir(socket))
	dieAfter := func(kind stream.Kind, name, data string) {
		conn := must(net.Dial("unix", filepath.Base(socket)))
		defer conn.Close()
		must(fmt.Fprintf(conn, "{\"kind\":%q,\"name\":%q}\n%s%s", kind, name, binary.BigEndian.AppendUint32(nil, uint32(len(data))), data))
	}
	// It ends between two entries, where a tar archive may look complete.
	whole := tarOf(entry{name: "out/"}, entry{name: "out/a", content: "a"}, entry{name: "out/b", content: noise(12 * partBytes)})
	dieAfter(stream.KindOutput, "packed", whole[:len(whole)-1024])
	dieAfter(stream.KindOutput, "objects", whole[:len(whole)-1024])
	dieAfter(stream.KindLog, "main", "last words")
	require.NoError(t, sender.Close())

	saved := wait()
	require.Len(t, saved, 1)
	assert.Equal(t, "-rw-r--r-- last words", f.mustLoad(saved[0])["."])
	assert.Equal(t, []string{"main.log"}, f.keys())
	assert.Zero(t, server.Uploads(), "the parts were dropped too")
}

func TestSignalEndsTheWaitForAStepThatNeverStarted(t *testing.T) {
	ctx, signal := context.WithCancel(t.Context())
	_, wait := newFixture(t).uploader(ctx)
	signal()
	assert.Empty(t, wait())
}

func TestStalledDownloadIsResumed(t *testing.T) {
	f := newFixture(t)
	f.useHTTP()
	file := f.file("text")
	saved := f.mustSave(output(file, asNone))
	f.options.StallTimeout = 300 * time.Millisecond
	f.inject(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		f.heal()
		<-r.Context().Done()
	})
	assert.Equal(t, f.snapshot(file), f.mustLoad(saved))
}

func TestDownloadBeginsAgainWhereItCannotResume(t *testing.T) {
	f := newFixture(t)
	file := f.file(noise(200_000))
	archive := gzipOf(tarOf(entry{name: "a", content: noise(200_000)}))
	var requests atomic.Int32
	address := f.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) < 3 {
			w = &cutWriter{w, 150_000}
		}
		_, _ = io.WriteString(w, archive)
	}))
	input := artifact.Artifact{Name: "in", Mode: new(int32(0o644)), Location: artifact.Location{HTTP: &artifact.HTTP{URL: "http://" + address}}}
	assert.Equal(t, f.snapshot(file), f.mustLoad(input))
}

func TestCommandLine(t *testing.T) {
	f := newFixture(t)
	t.Setenv("GOMEMLIMIT", "off")
	message, destination := f.file(""), filepath.Join(f.dir(), "in")
	run := func(a artifact.Artifact) int {
		for _, variable := range must(artifact.Task{Artifacts: []artifact.Artifact{a}}.Environment()) {
			t.Setenv(variable.Name, variable.Value)
		}
		return Main([]string{"load", "--termination-log", message, "--", destination})
	}
	require.Zero(t, run(raw("text", nil)))
	assert.Equal(t, "-rw-r--r-- text", f.snapshot(destination)["."])

	require.Equal(t, exitError, run(artifact.Artifact{Name: "model", Location: artifact.Location{S3: &artifact.S3{Key: "key"}}}))
	assert.Equal(t, `artifacts: input artifact "model": `+artifact.ErrNoRepository.Error(), string(must(os.ReadFile(message))))

	t.Setenv("ARTIFACT_S3_UPLOAD_PART_SIZE_MIB", "16MiB")
	require.Equal(t, exitError, run(raw("text", nil)))
	assert.Contains(t, string(must(os.ReadFile(message))), `ARTIFACT_S3_UPLOAD_PART_SIZE_MIB is "16MiB"`)
}

func TestOnePartOfMemoryIsEnough(t *testing.T) {
	f := newFixture(t)
	f.useLocalStore()
	f.options.Parts = 1
	folderKeepsEverything(f)
	archivesKeepEverything(f)
}
