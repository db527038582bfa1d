package transfer

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/internal/artifact"
)

// entry is a file, unless its name ends in a slash or it has a link.
type entry struct{ name, content, symlink, hardLink string }

func tarOf(entries ...entry) string {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Mode: 0o755, Size: int64(len(e.content)), Linkname: cmp.Or(e.symlink, e.hardLink)}
		if e.symlink != "" {
			header.Typeflag = tar.TypeSymlink
		} else if e.hardLink != "" {
			header.Typeflag = tar.TypeLink
		}
		must(0, archive.WriteHeader(header))
		must(io.WriteString(archive, e.content))
	}
	must(0, archive.Close())
	return data.String()
}

func zipOf(entries ...entry) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name}
		if e.symlink != "" {
			header.SetMode(fs.ModeSymlink | 0o777)
		}
		must(io.WriteString(must(archive.CreateHeader(header)), e.content+e.symlink))
	}
	must(0, archive.Close())
	return data.String()
}

func gzipOf(text string) string {
	var data bytes.Buffer
	zipper := gzip.NewWriter(&data)
	must(io.WriteString(zipper, text))
	must(0, zipper.Close())
	return data.String()
}

func raw(data string, archive *artifact.Archive) artifact.Artifact {
	return artifact.Artifact{Name: "raw", Archive: archive, Location: artifact.Location{Raw: &artifact.Raw{Data: data}}}
}

func TestArchiveStaysInItsFolder(t *testing.T) {
	f := newFixture(t)
	outside := f.dir()
	victim := f.write(filepath.Join(outside, "victim"), "untouched", 0o600)
	before, climb := f.snapshot(outside), strings.Repeat("../", 20)+outside[1:]
	for name, c := range map[string]struct {
		entries []entry
		refused bool
	}{
		"dot dot":                  {[]entry{{name: climb + "/victim", content: "x"}}, true},
		"dot dot inside":           {[]entry{{name: "a/" + climb + "/new/"}}, true},
		"absolute path":            {[]entry{{name: victim, content: "x"}}, false},
		"through an absolute link": {[]entry{{name: "a", symlink: outside}, {name: "a/victim", content: "x"}}, true},
		"through a relative link":  {[]entry{{name: "a", symlink: climb}, {name: "a/new/file", content: "x"}}, true},
		"through a chain of links": {[]entry{{name: "a", symlink: "b"}, {name: "b", symlink: outside}, {name: "a/c", symlink: "x"}}, true},
		"a folder's mode":          {[]entry{{name: "a", symlink: outside}, {name: "a/"}}, true},
		"over a link":              {[]entry{{name: "a", symlink: victim}, {name: "a", content: "x"}}, false},
		"a link beside a file":     {[]entry{{name: "a", symlink: victim}, {name: "b"}}, false},
		"nothing but a link":       {[]entry{{name: "a", symlink: victim}}, true},
	} {
		for _, input := range []artifact.Artifact{raw(gzipOf(tarOf(c.entries...)), nil), raw(zipOf(c.entries...), asZip)} {
			input.Mode, input.RecurseMode = new(int32(0o777)), true
			_, err := f.load(input)
			assert.Equal(t, c.refused, err != nil, "%s: %v", name, err)
			require.Equal(t, before, f.snapshot(outside), name)
		}
	}
	for _, target := range []string{victim, climb + "/victim", "a/victim"} {
		_, err := f.load(raw(tarOf(entry{name: "a", symlink: outside}, entry{name: "b", hardLink: target}), asTar))
		require.Error(t, err, "a hard link to %s", target)
	}

	outer := filepath.Join(f.dir(), "outer")
	err := f.job(raw("x", nil), raw(tarOf(entry{name: "a", symlink: outside}, entry{name: "b"}), asTar)).Load(t.Context(), []string{outer + "/a/victim", outer})
	require.Error(t, err, "an input inside another, through its link")
	assert.Equal(t, before, f.snapshot(outside))
}

func TestKeysStayInTheirFolder(t *testing.T) {
	f := newFixture(t)
	f.useLocalStore()
	climbing := output(f.file("x"), asNone)
	climbing.Location = must(f.archive.WithKey("folder/../../escaped"))
	f.mustSave(climbing)
	_, err := f.load(artifact.Artifact{Name: "in", Location: must(f.archive.WithKey("folder"))})
	require.ErrorContains(t, err, "leads out of the artifact")

	sent := tarOf(entry{name: "out/"}, entry{name: "out/../../other-workflow/file", content: "x"})
	_, err = f.job().saveOutput(t.Context(), output("/out", asNone), strings.NewReader(sent), 0)
	require.ErrorContains(t, err, "cannot be part of a key")
}

func TestInputsAreUnpackedAsInArgo(t *testing.T) {
	const file, program, folder = "-rw-r--r-- ", "-rwxr-xr-x ", "drwxr-xr-x"
	one, two := entry{name: "a", content: "1"}, entry{name: "b", content: "2"}
	type tree = map[string]string
	for name, c := range map[string]struct {
		input artifact.Artifact
		want  tree
	}{
		"one file":          {raw(gzipOf(tarOf(one)), nil), tree{".": program + "1"}},
		"several":           {raw(gzipOf(tarOf(one, two)), nil), tree{".": folder, "./a": program + "1", "./b": program + "2"}},
		"one folder":        {raw(gzipOf(tarOf(entry{name: "top/a", content: "1"})), nil), tree{".": folder, "./a": program + "1"}},
		"tar -C folder .":   {raw(gzipOf(tarOf(entry{name: "./"}, entry{name: "./a", content: "1"})), nil), tree{".": folder, "./a": program + "1"}},
		"a hard link":       {raw(tarOf(one, entry{name: "b", hardLink: "a"}), asTar), tree{".": folder, "./a": program + "1", "./b": program + "1"}},
		"padded with zeros": {raw(gzipOf(tarOf(one))+strings.Repeat("\x00", 512), nil), tree{".": program + "1"}},
		"a zip of no modes": {raw(zipOf(one, two), asZip), tree{".": folder, "./a": file + "1", "./b": file + "2"}},
		"text":              {raw("hello", nil), tree{".": file + "hello"}},
	} {
		assert.Equal(t, c.want, newFixture(t).mustLoad(c.input), name)
	}

	f := newFixture(t)
	for name, input := range map[string]artifact.Artifact{
		"gzip of no tar": raw(gzipOf("text"), nil), "a zip that is not declared": raw(zipOf(one), nil), "none": raw(gzipOf(tarOf(one)), asNone),
	} {
		assert.Equal(t, f.snapshot(f.file(input.Raw.Data)), f.mustLoad(input), name)
	}
}

func TestDamagedArchiveIsRefused(t *testing.T) {
	f := newFixture(t)
	whole := gzipOf(tarOf(entry{name: "a", content: noise(100_000)}, entry{name: "b", content: "2"}))
	for _, length := range []int{len(whole) / 2, len(whole) - 1} {
		_, err := f.load(raw(whole[:length], nil))
		require.ErrorIs(t, err, errTruncated)
	}
	flipped := []byte(whole)
	flipped[len(flipped)/2] ^= 1
	_, err := f.load(raw(string(flipped), nil))
	require.ErrorContains(t, err, "checksum")
}

func TestModes(t *testing.T) {
	f := newFixture(t)
	input := raw(tarOf(entry{name: "a/b", content: "1"}, entry{name: "c", symlink: "a/b"}), asTar)
	input.Mode = new(int32(0o500))
	assert.Equal(t, map[string]string{".": "dr-x------", "./a": "drwxr-xr-x", "./a/b": "-rwxr-xr-x 1", "./c": "Lrwxrwxrwx a/b"}, f.mustLoad(input))
	input.RecurseMode = true
	assert.Equal(t, map[string]string{".": "dr-x------", "./a": "dr-x------", "./a/b": "-r-x------ 1", "./c": "Lrwxrwxrwx a/b"}, f.mustLoad(input))
}

func TestInputsOnAVolumeKeepWhatIsThere(t *testing.T) {
	f := newFixture(t)
	volume := f.dir()
	f.write(filepath.Join(volume, "a/kept"), "kept", 0o644)
	f.write(filepath.Join(volume, "a/old"), "old", 0o644)
	require.NoError(t, f.job(raw("inner", nil), raw(tarOf(entry{name: "a/old", content: "new"}, entry{name: "b/c", content: "outer"}), asTar)).
		Load(t.Context(), []string{volume + "/b/c", volume}))
	got := f.snapshot(volume)
	delete(got, ".")
	assert.Equal(t, map[string]string{
		"./a": "drwxr-xr-x", "./a/kept": "-rw-r--r-- kept", "./a/old": "-rwxr-xr-x new", "./b": "drwxr-xr-x", "./b/c": "-rw-r--r-- inner",
	}, got)
}

// The standard library stands for Argo and its UI here.
func TestOutputIsAnOrdinaryTarGzip(t *testing.T) {
	f := newFixture(t)
	f.useLocalStore()
	text := strings.Repeat("compressible ", 3*gzipBlockBytes/13)
	sizes := map[int32]int{}
	for _, level := range []int32{0, 1} {
		saved := f.mustSave(output(f.file(text), &artifact.Archive{Tar: &artifact.Tar{CompressionLevel: &level}}))
		assert.Equal(t, artifact.Location{S3: &artifact.S3{Key: f.archive.S3.Key + "/result.tgz"}}, saved.Location)
		saved.Archive = asNone
		stored := must(os.ReadFile(must(f.load(saved))))
		sizes[level] = len(stored)
		plain := must(gzip.NewReader(bytes.NewReader(stored)))
		plain.Multistream(false)
		archive := tar.NewReader(plain)
		assert.Equal(t, "data.bin", must(archive.Next()).Name)
		assert.True(t, text == string(must(io.ReadAll(archive))))
	}
	assert.Greater(t, sizes[0], len(text))
	assert.Less(t, sizes[1], len(text)/10)
}

func TestFileChangesWhileItIsPacked(t *testing.T) {
	const size = 40 * partBytes // More than the buffers on the way hold, so the packing is under way at the first part.
	for name, c := range map[string]struct{ next, want int64 }{"grows": {2 * size, size}, "shrinks": {100, 100}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.useLocalStore()
			file := f.file(strings.Repeat("x", size))
			f.inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if r.URL.Query().Has("uploads") {
					assert.NoError(t, os.Truncate(file, c.next))
				}
				server.ServeHTTP(w, r)
			})
			loaded := must(f.load(f.mustSave(output(file, asNone))))
			assert.Equal(t, c.want, must(os.Stat(loaded)).Size())
		})
	}
}
