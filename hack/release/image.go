package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	ocitar "github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	binDir    = "usr/local/bin"
	rootsFile = "etc/ssl/certs/ca-certificates.crt"
	// knownHostsFile is where go-git looks.
	knownHostsFile = "etc/ssh/ssh_known_hosts"
	// user is numeric, since the kubelet can verify runAsNonRoot for no other.
	user = "65532:65532"
)

//go:embed known_hosts
var knownHosts []byte

// recipe describes an image that holds some commands, of which the first is its entrypoint.
type recipe struct {
	repository string
	commands   []string
	env        []string
	files      map[string]file
}

func (r release) images(ctx context.Context) error {
	executor := recipe{
		repository: "sluice-executor", commands: []string{"workflow-executor", "workflow-artifacts", "workflow-agent"},
		files: map[string]file{rootsFile: {content: trustedRoots()}, knownHostsFile: {content: knownHosts}},
	}
	controller := recipe{
		repository: "sluice-controller", commands: []string{"workflow-controller"},
		// Swapping this one image into Argo's Deployment then brings the matching executor.
		env:   []string{"ARGO_EXECUTOR_IMAGE=" + r.tag(executor)},
		files: map[string]file{rootsFile: {content: trustedRoots()}},
	}
	for _, image := range []recipe{executor, controller} {
		if err := r.publish(ctx, image); err != nil {
			return fmt.Errorf("%s: %w", r.tag(image), err)
		}
	}
	return nil
}

func (r release) tag(image recipe) string {
	return path.Join(r.registry, image.repository) + ":" + r.version
}

// trustedRoots returns Mozilla's roots as go.mod pins them, less those that are trusted only in part.
func trustedRoots() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

func (r release) publish(ctx context.Context, image recipe) error {
	tag, err := name.NewTag(r.tag(image))
	if err != nil {
		return err
	}
	var index v1.ImageIndex = empty.Index
	for _, b := range r.builds {
		built, err := r.assemble(image, b)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: built, Descriptor: v1.Descriptor{Platform: &b.platform}})
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	place := tag.String()
	if r.registry != "" {
		err = remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	} else {
		place = filepath.Join(r.output, image.repository)
		err = writeLayout(place, r.version, index)
	}
	if err == nil {
		fmt.Fprintln(r.log, digest, place)
	}
	return err
}

func writeLayout(dir, tag string, index v1.ImageIndex) error {
	written, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	return written.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag}))
}

func (r release) assemble(image recipe, b build) (v1.Image, error) {
	for _, command := range image.commands {
		binary, err := os.ReadFile(filepath.Join(b.dir, command))
		if err != nil {
			return nil, err
		}
		image.files[path.Join(binDir, command)] = file{content: binary, executable: true}
	}
	packed, err := tarball(image.files)
	if err != nil {
		return nil, err
	}
	layer, err := ocitar.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil },
		ocitar.WithMediaType(types.OCILayer), ocitar.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: b.platform.OS, Architecture: b.platform.Architecture, Created: v1.Time{Time: epoch},
		RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       user,
			Entrypoint: image.commands[:1],
			Env:        append([]string{"PATH=/" + binDir}, image.env...),
			Labels: map[string]string{
				"org.opencontainers.image.title":    image.repository,
				"org.opencontainers.image.version":  r.version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(base, types.OCIManifestSchema1), types.OCIConfigJSON), layer)
}
