package transfer

import (
	"fmt"
	"io"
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

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/store"
)

// TestConformance runs every case on every store, from the step's files to the next step's.
func TestConformance(t *testing.T) {
	type check struct {
		name  string
		run   func(*fixture)
		needs ability
	}
	checks := []check{
		{"archives keep everything", archivesKeepEverything, anyStore},
		{"sizes around a part", sizesAroundAPart, anyStore},
		{"odd keys", oddKeys, anyStore},
		{"absence", absence, anyStore},
		{"an outage is not absence", outageIsNotAbsence, overHTTP},
		{"a wrong credential", wrongCredential, overHTTP},
		{"a cut download resumes", cutDownloadResumes, overHTTP},
		{"a replaced object is not spliced", replacedObjectIsNotSpliced, overHTTP},
		{"a cut upload is repeated", cutUploadIsRepeated, overHTTP},
		{"an interrupted upload leaves nothing", interruptedUploadLeavesNothing, anyStore},
		{"a folder of objects keeps everything", folderKeepsEverything, asBucket},
		{"a failed folder leaves nothing", failedFolderLeavesNothing, asBucket},
		{"a lost answer is survived", lostAnswersAreSurvived, asBucket},
		{"a wrong bucket", wrongBucket, asBucket},
		{"list", list, asBucket},
		{"delete takes only the workflow's own", deleteTakesOnlyItsOwn, asBucket},
		{"delete after a takeover", deleteAfterTakeover, asBucket},
	}
	for _, s := range subjects(t) {
		for _, c := range checks {
			if s.kind >= c.needs {
				t.Run(s.name+"/"+c.name, func(t *testing.T) {
					f := newFixture(t)
					s.set(f)
					c.run(f)
				})
			}
		}
	}
}

func archivesKeepEverything(f *fixture) {
	folder := f.oddFolder()
	f.write(filepath.Join(folder, "not utf-8 \xff\nnewline"), "odd", 0o644)
	for _, archive := range []*artifact.Archive{nil, asZip} {
		assert.Equal(f, f.snapshot(folder), f.mustLoad(f.mustSave(output(folder, archive))))
	}
}

func sizesAroundAPart(f *fixture) {
	for _, size := range []int{0, 1, f.partBytes() - 1, f.partBytes(), 2 * f.partBytes(), 8*f.partBytes() + 1} {
		file := f.file(noise(size))
		assert.Equal(f, f.snapshot(file), f.mustLoad(f.mustSave(output(file, asNone))), "%d bytes", size)
	}
}

func oddKeys(f *fixture) {
	for _, key := range []string{"a b+c", "100%25 ?x=1#y&z", "ünï/日本語", `'"<>;,:@$~*()`} {
		assert.Equal(f, "-rw-r--r-- "+key, f.mustLoad(f.mustSave(f.at(output(f.file(key), asNone), key)))["."])
	}
}

func absence(f *fixture) {
	f.mustSave(f.at(output(f.file("sibling"), asNone), "missing-not"))
	missing := f.at(artifact.Artifact{Name: "model"}, "missing")
	_, err := f.load(missing)
	require.EqualError(f, err, `input artifact "model": load `+missing.Describe()+": it does not exist")

	missing.Optional = true
	loaded, err := f.load(missing)
	require.NoError(f, err)
	assert.NoFileExists(f, loaded)
}

func outageIsNotAbsence(f *fixture) {
	input := f.at(artifact.Artifact{Name: "model", Optional: true}, "missing")
	f.inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	_, err := f.load(input)
	require.ErrorContains(f, err, "503")
	require.ErrorContains(f, err, "gave up after 9 attempts")
}

func wrongCredential(f *fixture) {
	saved := f.mustSave(f.at(output(f.file("text"), nil), "key"))
	saved.Optional = true
	for _, wrong := range []string{"d3Jvbmctc2VjcmV0", "sv=1&sig=d3Jvbmctc2VjcmV0"} {
		f.setSecret(f.secret.Key, wrong)
		_, loadErr := f.load(saved)
		_, saveErr := f.save(saved)
		for _, err := range []error{loadErr, saveErr} {
			require.ErrorContains(f, err, `artifact "result"`)
			require.ErrorContains(f, err, saved.Describe())
			assert.Regexp(f, `40[013] |holds no service account's key`, err.Error())
			assert.NotContains(f, err.Error(), "d3Jvbmctc2VjcmV0")
			assert.NotContains(f, err.Error(), "gave up")
		}
	}
	require.NoError(f, os.Remove(filepath.Join(f.options.Credentials, f.secret.Secret().File())))
	_, err := f.load(saved)
	require.ErrorContains(f, err, fmt.Sprintf(`the Secret "creds" does not exist or has no key %q`, f.secret.Key))
}

func wrongBucket(f *fixture) {
	f.archive = f.otherBucket
	_, err := f.load(f.at(artifact.Artifact{Name: "model", Optional: true}, "key"))
	require.ErrorContains(f, err, "://other/")
	assert.Regexp(f, `NoSuchBucket|ContainerNotFound`, err.Error())
}

func cutDownloadResumes(f *fixture) {
	file := f.file(noise(5 * f.partBytes()))
	saved := f.mustSave(output(file, nil))
	// No response gets further than this, so only resuming can finish; and it takes more cuts than there are attempts.
	f.inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		server.ServeHTTP(&cutWriter{w, 100_000}, r)
	})
	assert.Equal(f, f.snapshot(file), f.mustLoad(saved))
}

func replacedObjectIsNotSpliced(f *fixture) {
	saved := f.mustSave(output(f.file(noise(f.partBytes())), asNone))
	replacement := output(f.file(strings.Repeat("x", f.partBytes())), asNone)
	f.inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("Range") != "" {
			f.heal()
			_, err := f.save(replacement)
			assert.NoError(f, err)
		}
		server.ServeHTTP(&cutWriter{w, 100_000}, r)
	})
	_, err := f.load(saved)
	require.ErrorContains(f, err, "it changed while it was read")
}

func cutUploadIsRepeated(f *fixture) {
	var requests atomic.Int32
	f.inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if carriesData(r) && requests.Add(1) == 1 {
			cutUpload(r, server)
		}
		server.ServeHTTP(w, r)
	})
	file := f.file(noise(4 * f.partBytes()))
	assert.Equal(f, f.snapshot(file), f.mustLoad(f.mustSave(output(file, asNone))))
	assert.Contains(f, []int32{2, 5}, requests.Load(), "only what was cut is sent again: the one part, or the one request")
}

func lostAnswersAreSurvived(f *fixture) {
	var requests atomic.Int32
	f.inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		completes := r.Method == http.MethodPost && r.URL.Query().Has("uploadId") || r.URL.Query().Get("comp") == "blocklist"
		if (carriesData(r) || completes) && requests.Add(1)%5 == 1 && requests.Load() < 10 {
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	})
	file := f.file(noise(4 * f.partBytes()))
	assert.Equal(f, f.snapshot(file), f.mustLoad(f.mustSave(output(file, asNone))))
}

func interruptedUploadLeavesNothing(f *fixture) {
	for _, archive := range []*artifact.Archive{nil, asZip, asNone} {
		a := output("/data.bin", archive)
		whole := tarOf(entry{name: "data.bin", content: noise(6 * f.partBytes())})
		_, err := f.job().saveOutput(f.Context(), a, io.MultiReader(strings.NewReader(whole[:5*f.partBytes()]), failingReader{}), int64(6*f.partBytes()))
		require.Error(f, err)
		f.requireAbsent(a)
	}
}

func folderKeepsEverything(f *fixture) {
	folder := f.oddFolder()
	saved := f.mustSave(output(folder, asNone))
	f.mustSave(f.at(output(f.file("sibling"), asNone), "output"))
	assert.Equal(f, f.snapshot(folder), f.mustLoad(saved))

	for _, subPath := range []string{"bin/run", "a/b", "empty", "sealed/"} {
		below, err := saved.Below(subPath)
		require.NoError(f, err)
		assert.Equal(f, f.snapshot(filepath.Join(folder, subPath)), f.mustLoad(below), subPath)
	}
}

func failedFolderLeavesNothing(f *fixture) {
	a := output(f.oddFolder(), asNone)
	f.inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if carriesData(r) {
			_, _ = io.Copy(io.Discard, r.Body)
			refuse(w, http.StatusForbidden, "QuotaExceeded", "The bucket is full.")
			return
		}
		server.ServeHTTP(w, r)
	})
	saved, err := f.save(a)
	require.ErrorContains(f, err, "QuotaExceeded")
	assert.Empty(f, saved)
	placed, err := a.Placed(&f.archive)
	require.NoError(f, err)
	placed.Optional = true
	keys, err := f.job(placed).List(f.Context())
	require.NoError(f, err)
	assert.Empty(f, keys)
}

func list(f *fixture) {
	folder, prefix := filepath.Join(f.dir(), "out"), must(f.archive.Key())+"/out/"
	var want []string
	for i := range 2*mockPageKeys + 1 {
		name := fmt.Sprintf("sub %d/file+%d", i%2, i)
		f.write(filepath.Join(folder, name), "", 0o644)
		want = append(want, prefix+name)
	}
	require.NoError(f, os.Mkdir(filepath.Join(folder, "empty"), 0o755))
	saved := f.mustSave(output(folder, asNone))
	f.mustSave(f.at(output(f.file("sibling"), asNone), "output"))

	keys, err := f.job(saved).List(f.Context())
	require.NoError(f, err)
	assert.ElementsMatch(f, want, keys)
	_, err = f.job(f.at(saved, "missing")).List(f.Context())
	require.ErrorIs(f, err, store.ErrNotFound)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) mustDelete(artifacts ...artifact.Artifact) {
	f.Helper()
	failed, err := f.job(artifacts...).Delete(f.Context())
	require.NoError(f, err)
	require.Empty(f, failed)
}

// keys lists the files under the archive location.
func (f *fixture) keys() []string {
	f.Helper()
	keys, err := f.job(artifact.Artifact{Name: "all", Location: f.archive, Optional: true}).List(f.Context())
	require.NoError(f, err)
	for i := range keys {
		keys[i] = strings.TrimPrefix(keys[i], must(f.archive.Key())+"/")
	}
	return keys
}

// saveAs saves a file as another workflow, or with no UID as another program.
func (f *fixture) saveAs(uid, key string) artifact.Artifact {
	defer func(own artifact.Owner) { f.workflow = own }(f.workflow)
	f.workflow = artifact.Owner{UID: uid}
	return f.mustSave(f.at(output(f.file(key), asNone), key))
}

func deleteTakesOnlyItsOwn(f *fixture) {
	folder, packed := f.mustSave(output(f.oddFolder(), asNone)), f.mustSave(output(f.file("packed"), nil))
	overwritten := f.saveAs("uid-1", "overwritten")
	f.saveAs("uid-2", "overwritten")
	f.saveAs("uid-2", "out/sealed/theirs")
	f.saveAs("", "out/foreign")
	f.saveAs("uid-1", "output")
	f.saveAs("uid-1", "result.tgz.bak")

	for range 2 {
		f.mustDelete(folder, packed, overwritten)
		assert.ElementsMatch(f, []string{"overwritten", "out/sealed/theirs", "out/foreign", "output", "result.tgz.bak"}, f.keys())
	}

	keyless := folder
	keyless.Location = must(folder.WithKey("/"))
	failed, err := f.job(packed, keyless).Delete(f.Context())
	require.ErrorContains(f, err, "the artifact has no key")
	assert.Equal(f, []int{1}, failed)
}

func deleteAfterTakeover(f *fixture) {
	file, folder := f.saveAs("", "file"), f.at(output("", asNone), "folder")
	f.saveAs("", "folder/a")
	f.saveAs("", "folder-b/a")
	now := time.Now()
	for _, from := range []time.Time{now.Add(-2 * time.Hour), now.Add(time.Hour)} {
		f.workflow.Created, f.workflow.Finished = from, from.Add(time.Hour)
		f.mustDelete(file, folder)
		assert.Len(f, f.keys(), 3, "they were not written while the workflow ran")
	}
	f.workflow.Created, f.workflow.Finished = now.Add(-time.Hour), now
	f.mustDelete(file, folder)
	assert.Equal(f, []string{"folder-b/a"}, f.keys())
}
