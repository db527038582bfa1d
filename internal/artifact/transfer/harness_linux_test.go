package transfer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/store"
	"sluice.dev/sluice/internal/artifact/stream"
	"sluice.dev/sluice/internal/artifact/testbed"
)

// partBytes is the least that GCS allows, so that a few megabytes make a large object.
const partBytes = 256 << 10

func TestMain(m *testing.M) {
	// Not as root, whom no permission would hinder.
	if err := testbed.Isolate(1000); err != nil {
		fmt.Fprintln(os.Stderr, "These tests run only in a network namespace of their own:", err)
		os.Exit(1)
	}
	roots := must(os.CreateTemp("", "roots-"))
	must(roots.WriteString(certificatePEM(trustedCertificate().Certificate[0])))
	os.Setenv("SSL_CERT_FILE", roots.Name())
	defer os.Remove(roots.Name())
	m.Run()
}

// fault stands between a client and its server.
type fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// fixture is a pod's view of one store.
type fixture struct {
	*testing.T

	options  store.Options
	archive  artifact.Location
	workflow artifact.Owner
	fault    atomic.Pointer[fault]
	// secret names the credential that a test may spoil.
	secret *artifact.KeySelector
	// otherBucket is the archive location with a bucket that does not exist.
	otherBucket artifact.Location
	// bareFolders marks a store that drops the metadata of a folder's own object.
	bareFolders bool
}

func newFixture(t *testing.T) *fixture {
	return &fixture{T: t, workflow: artifact.Owner{UID: "uid-1"}, options: store.Options{
		Credentials: t.TempDir(), Scratch: t.TempDir(), RetryDelay: time.Microsecond, PartBytes: partBytes,
	}}
}

// serve returns the host and port at which server stands behind the fixture's fault.
func (f *fixture) serve(server http.Handler) string {
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := f.fault.Load(); fault != nil {
			(*fault)(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}))
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.Start()
	f.Cleanup(front.Close)
	return front.Listener.Addr().String()
}

func (f *fixture) partBytes() int { return int(f.options.PartBytes) }

func (f *fixture) inject(fault fault) { f.fault.Store(&fault) }
func (f *fixture) heal()              { f.fault.Store(nil) }

func (f *fixture) setSecret(key, value string) *artifact.KeySelector {
	selector := &artifact.KeySelector{Name: "creds", Key: key}
	f.write(filepath.Join(f.options.Credentials, selector.Secret().File()), value, 0o600)
	return selector
}

func (f *fixture) write(name, content string, mode fs.FileMode) string {
	require.NoError(f, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(f, os.WriteFile(name, []byte(content), mode))
	require.NoError(f, os.Chmod(name, mode))
	return name
}

func (f *fixture) dir() string {
	dir := f.TempDir()
	f.Cleanup(func() { removeAll(dir) })
	return dir
}

func (f *fixture) file(content string) string {
	return f.write(filepath.Join(f.dir(), "data.bin"), content, 0o644)
}

func (f *fixture) job(artifacts ...artifact.Artifact) *Job {
	job := NewJob(artifact.Task{Workflow: f.workflow, Archive: &f.archive, Artifacts: artifacts, Logs: []string{"main"}}, f.options, log.New(io.Discard, "", 0))
	f.Cleanup(job.Close)
	return job
}

// uploader starts the container beside main, and returns its socket and a function that waits for its end.
func (f *fixture) uploader(ctx context.Context, outputs ...artifact.Artifact) (string, func() []artifact.Artifact) {
	socket := filepath.Join(f.TempDir(), strings.Repeat("long", 20), "upload.sock")
	require.NoError(f, os.Mkdir(filepath.Dir(socket), 0o755))
	listener, err := stream.Listen(socket)
	require.NoError(f, err)
	var serving sync.WaitGroup
	var saved []artifact.Artifact
	job := f.job(outputs...)
	serving.Go(func() { saved, err = job.Serve(ctx, listener, 1) })
	return socket, func() []artifact.Artifact {
		serving.Wait()
		require.NoError(f, err)
		return saved
	}
}

// save sends outputs as the wrapper does.
func (f *fixture) save(outputs ...artifact.Artifact) ([]artifact.Artifact, error) {
	socket, wait := f.uploader(f.Context(), outputs...)
	sender, err := stream.Connect(f.Context(), socket, "main")
	require.NoError(f, err)
	var paths []stream.Output
	for _, a := range outputs {
		paths = append(paths, stream.Output{Name: a.Name, Path: a.Path, Optional: a.Optional})
	}
	replies, saveErr := sender.Save(f.Context(), paths)
	require.NoError(f, sender.Close())
	saved, err := artifact.DecodeList(replies)
	require.NoError(f, err)
	require.ElementsMatch(f, saved, wait())
	return saved, saveErr
}

func (f *fixture) mustSave(output artifact.Artifact) artifact.Artifact {
	f.Helper()
	saved, err := f.save(output)
	require.NoError(f, err)
	require.Len(f, saved, 1)
	return saved[0]
}

// load also checks that nothing is left beside the destination, and nothing at it after a failure.
func (f *fixture) load(input artifact.Artifact) (string, error) {
	f.Helper()
	dir := f.dir()
	err := f.job(input).Load(f.Context(), []string{filepath.Join(dir, "in")})
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		require.True(f, err == nil && entry.Name() == "in", "%s was left after %v", entry.Name(), err)
	}
	return filepath.Join(dir, "in"), err
}

func (f *fixture) mustLoad(input artifact.Artifact) map[string]string {
	f.Helper()
	loaded, err := f.load(input)
	require.NoError(f, err)
	return f.snapshot(loaded)
}

func (f *fixture) requireAbsent(a artifact.Artifact) {
	f.Helper()
	a, err := a.Placed(&f.archive)
	require.NoError(f, err)
	_, err = f.load(a)
	require.ErrorIs(f, err, store.ErrNotFound)
}

// snapshot describes each entry of a file or folder by its mode and content.
func (f *fixture) snapshot(root string) map[string]string {
	f.Helper()
	entries := map[string]string{}
	require.NoError(f, filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.Readlink(name)
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(name)
			if err != nil {
				return err
			}
			if content = string(data); len(data) > 64 {
				content = fmt.Sprintf("%x", sha256.Sum256(data))
			}
		}
		entries["."+strings.TrimPrefix(name, root)] = strings.TrimSpace(info.Mode().String() + " " + content)
		return nil
	}))
	return entries
}

// oddFolder has everything that an artifact must keep.
func (f *fixture) oddFolder() string {
	root := filepath.Join(f.dir(), "out")
	for name, mode := range map[string]fs.FileMode{
		"plain.txt": 0o644, "bin/run": 0o755, "private": 0o600, ".hidden": 0o444, "a/b/c/deep": 0o640, "sealed/inside": 0o644,
		"with space & plus+percent%20?#=.txt": 0o644, "ünï/日本語": 0o644, `quote'"<x>`: 0o644, "-dash": 0o644, strings.Repeat("n", 150): 0o644,
	} {
		f.write(filepath.Join(root, name), name, mode)
	}
	f.write(filepath.Join(root, "nothing"), "", 0o644)
	f.write(filepath.Join(root, "large"), noise(2*f.partBytes()+1), 0o750)
	for _, name := range []string{"empty", "a/empty/too", "zz-last"} {
		require.NoError(f, os.MkdirAll(filepath.Join(root, name), 0o755))
	}
	for name, target := range map[string]string{"link": "bin/run", "a/up": "../bin", "absolute": "/usr/bin/python3", "dangling": "nowhere"} {
		require.NoError(f, os.Symlink(target, filepath.Join(root, name)))
	}
	if !f.bareFolders {
		require.NoError(f, os.Chmod(filepath.Join(root, "sealed"), 0o555))
		require.NoError(f, os.Chmod(root, 0o750))
	}
	return root
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

var (
	asNone = &artifact.Archive{None: &struct{}{}}
	asZip  = &artifact.Archive{Zip: &struct{}{}}
	asTar  = &artifact.Archive{Tar: &artifact.Tar{}}
)

func output(path string, archive *artifact.Archive) artifact.Artifact {
	return artifact.Artifact{Name: "result", Path: path, Archive: archive}
}

// at returns an artifact whose key lies under that of the archive location.
func (f *fixture) at(a artifact.Artifact, name string) artifact.Artifact {
	var err error
	a.Location, err = f.archive.AppendKey(name)
	require.NoError(f, err)
	return a
}

// cutWriter drops the connection after so many bytes of a response.
type cutWriter struct {
	http.ResponseWriter

	left int
}

func (w *cutWriter) Write(data []byte) (int, error) {
	if len(data) <= w.left {
		w.left -= len(data)
		return w.ResponseWriter.Write(data)
	}
	_, _ = w.ResponseWriter.Write(data[:w.left])
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	panic(http.ErrAbortHandler)
}

// cutUpload lets the server have the start of a request, and then drops both connections.
func cutUpload(r *http.Request, server http.Handler) {
	r.Body = io.NopCloser(io.MultiReader(io.LimitReader(r.Body, 1000), failingReader{}))
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

type failingReader struct{}

func (failingReader) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }

func carriesData(r *http.Request) bool { return r.ContentLength < 0 || r.ContentLength > 4000 }
