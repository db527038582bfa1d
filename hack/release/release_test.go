package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var architectures = []string{"amd64", "arm64"}

// pack runs the command on small stand-ins for the binaries, last changed at that time. It returns what it printed.
func pack(t *testing.T, changed time.Time, args ...string) string {
	t.Helper()
	source, text := t.TempDir(), &fstest.MapFile{Data: []byte("text")}
	require.NoError(t, os.CopyFS(source, fstest.MapFS{
		"LICENSE": text, "README.md": text, "docs/a.md": text, "examples/a.yaml": text, "charts/a.yaml": text,
		"manifests/cluster/kustomization.yaml": text, "manifests/manifests.go": text,
	}))
	args = append([]string{"-version", "v1.2.3", "-source", source}, args...)
	for _, architecture := range architectures {
		dir := filepath.Join(t.TempDir(), "linux_"+architecture)
		require.NoError(t, os.Mkdir(dir, 0o700))
		for _, command := range commands {
			require.NoError(t, os.WriteFile(filepath.Join(dir, command), []byte(command+" "+architecture), 0o600))
			require.NoError(t, os.Chtimes(filepath.Join(dir, command), changed, changed))
		}
		args = append(args, dir)
	}
	var printed strings.Builder
	require.NoError(t, run(t.Context(), args, &printed))
	return printed.String()
}

func unpack(t *testing.T, packed io.Reader) map[string]file {
	t.Helper()
	files, reader := map[string]file{}, tar.NewReader(packed)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		content, err := io.ReadAll(reader)
		require.NoError(t, err)
		files[header.Name] = file{content: content, executable: header.Mode&0o001 != 0}
	}
}

func TestImagesArePushed(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	host := server.Listener.Addr().String() + "/team"
	pack(t, time.Now(), "-registry", host, "image")

	for repository, command := range map[string]string{"sluice-controller": "workflow-controller", "sluice-executor": "workflow-executor"} {
		tag, err := name.NewTag(host + "/" + repository + ":v1.2.3")
		require.NoError(t, err)
		for _, architecture := range architectures {
			image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
			require.NoError(t, err)
			require.NoError(t, validate.Image(image))
			config, err := image.ConfigFile()
			require.NoError(t, err)
			assert.Equal(t, []string{architecture, "65532:65532", command}, append([]string{config.Architecture, config.Config.User}, config.Config.Entrypoint...))
			files := unpack(t, mutate.Extract(image))
			assert.Equal(t, file{[]byte(command + " " + architecture), true}, files["usr/local/bin/"+command])
			assert.True(t, x509.NewCertPool().AppendCertsFromPEM(files[rootsFile].content))
			if repository == "sluice-controller" {
				assert.Equal(t, []string{"PATH=/usr/local/bin", "ARGO_EXECUTOR_IMAGE=" + host + "/sluice-executor:v1.2.3"}, config.Config.Env)
			} else {
				assert.Contains(t, string(files[knownHostsFile].content), "\ngithub.com ssh-ed25519 ")
				assert.Equal(t, file{[]byte("workflow-artifacts " + architecture), true}, files["usr/local/bin/workflow-artifacts"])
				assert.Equal(t, file{[]byte("workflow-agent " + architecture), true}, files["usr/local/bin/workflow-agent"])
			}
		}
	}
}

func TestLayoutsAreReproducible(t *testing.T) {
	output := t.TempDir()
	first := pack(t, time.Now(), "-output", output, "image")
	assert.Equal(t, first, pack(t, time.Now().Add(-time.Hour), "-output", output, "image"))
	index, err := layout.ImageIndexFromPath(filepath.Join(output, "sluice-controller"))
	require.NoError(t, err)
	require.NoError(t, validate.Index(index))
	manifest, err := index.IndexManifest()
	require.NoError(t, err)
	require.Len(t, manifest.Manifests, 1)
	assert.Contains(t, first, manifest.Manifests[0].Digest.String())
}

func TestArchives(t *testing.T) {
	output := t.TempDir()
	assert.Equal(t, pack(t, time.Now(), "-output", output, "dist"), pack(t, time.Now().Add(-time.Hour), "-output", output, "dist"))
	sums, err := os.ReadFile(filepath.Join(output, "SHA256SUMS"))
	require.NoError(t, err)
	for _, architecture := range architectures {
		root := "sluice_v1.2.3_linux_" + architecture
		archive, err := os.ReadFile(filepath.Join(output, root+".tar.gz"))
		require.NoError(t, err)
		assert.Contains(t, string(sums), fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), root))
		packed, err := gzip.NewReader(bytes.NewReader(archive))
		require.NoError(t, err)
		files := unpack(t, packed)
		assert.Equal(t, file{[]byte("sluice " + architecture), true}, files[root+"/sluice"])
		assert.NotEmpty(t, files[root+"/manifests/cluster/kustomization.yaml"].content)
		assert.NotContains(t, files, root+"/manifests/manifests.go")
	}
}
