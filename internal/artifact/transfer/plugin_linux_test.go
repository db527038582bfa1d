package transfer

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/testbed"
)

func (f *fixture) usePlugin() {
	// A test's own folder may be too long for a socket's path.
	f.options.Plugins = must(os.MkdirTemp("", "plugins-"))
	f.Cleanup(func() { os.RemoveAll(f.options.Plugins) })
	require.NoError(f, os.Mkdir(filepath.Join(f.options.Plugins, "files"), 0o755))
	listener, err := net.Listen("unix", filepath.Join(f.options.Plugins, "files", "socket"))
	require.NoError(f, err)
	server := testbed.NewPlugin()
	go func() { _ = server.Serve(listener) }()
	f.Cleanup(server.Stop)
	f.archive = artifact.Location{Plugin: &artifact.Plugin{Name: "files", Configuration: f.dir(), Key: stepKey()}}
}

func TestPluginTakesListsAndDeletesAFolder(t *testing.T) {
	f := newFixture(t)
	f.usePlugin()
	folder := filepath.Dir(f.write(filepath.Join(f.dir(), "out", "a"), "text", 0o644))
	saved := f.mustSave(output(folder, asNone))
	assert.Equal(t, f.snapshot(folder), f.mustLoad(saved))

	keys, err := f.job(saved).List(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{saved.Plugin.Key + "/a"}, keys)
	f.mustDelete(saved)
	f.requireAbsent(saved)
}

func TestPluginErrorIsNotAbsenceAndHidesTheConfiguration(t *testing.T) {
	f := newFixture(t)
	f.usePlugin()
	f.archive.Plugin.Configuration = "password: hunter2"
	_, err := f.load(f.at(artifact.Artifact{Name: "model", Optional: true}, "key"))
	require.ErrorContains(t, err, "bad configuration")
	assert.NotContains(t, err.Error(), "hunter2")
}
