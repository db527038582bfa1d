package transfer

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/pgzip"
	"golang.org/x/sync/errgroup"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/store"
)

// save gives an output its key, has write store it, and returns it as a status records it.
func (j *Job) save(ctx context.Context, a artifact.Artifact, write func(target) error) (artifact.Artifact, error) {
	start := time.Now()
	a, err := a.Placed(j.task.Archive)
	if err != nil {
		return a, err
	}
	if faults := a.ValidateOutput(); len(faults) > 0 && a.IsComplete() {
		return a, faults[0]
	}
	err = j.at(ctx, "save to", a, func(t target) error {
		if preparer, ok := t.store.(store.Preparer); ok {
			if err := j.client.Retry(ctx, func() error { return preparer.Prepare(ctx, t.key) }); err != nil {
				return err
			}
		}
		return write(t)
	})
	if err == nil {
		j.log.Printf("saved %q in %v", a.Name, time.Since(start).Round(time.Millisecond))
	}
	return a, err
}

func (j *Job) attributes(mode fs.FileMode) store.Attributes {
	return store.Attributes{Mode: mode, Workflow: j.task.Workflow.UID}
}

// saveLog keeps a log on disk until it ends, so that a slow or absent store never holds up the command that writes
// it. A log that was cut short, as by a kill, is saved as far as it came.
func (j *Job) saveLog(ctx context.Context, container string, log io.Reader) (artifact.Artifact, error) {
	file, err := os.CreateTemp(j.client.Scratch(), "log-")
	if err != nil {
		return artifact.Artifact{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	from := &source{Reader: log}
	size, err := io.Copy(file, from)
	if err != nil && from.err == nil {
		return artifact.Artifact{}, err
	}
	saved, err := j.save(ctx, artifact.Log(container), func(t target) error {
		return j.client.Retry(ctx, func() error {
			return j.client.Write(ctx, t.store, t.key, io.NewSectionReader(file, 0, size), size, j.attributes(0))
		})
	})
	return artifact.Artifact{Name: saved.Name, Location: saved.Location}, err
}

// saveOutput stores an output that arrives as a tar archive of roughly the given size.
func (j *Job) saveOutput(ctx context.Context, a artifact.Artifact, archive io.Reader, size int64) (artifact.Artifact, error) {
	return j.save(ctx, a, func(t target) error {
		switch a.Format() {
		case artifact.FormatNone:
			return j.saveUnpacked(ctx, t, archive)
		case artifact.FormatZip:
			return j.saveCompressed(ctx, t, size, func(w io.Writer) error { return writeZip(w, archive) })
		default:
			level := pgzip.DefaultCompression
			if a.Format() == artifact.FormatTar && a.Archive.Tar.CompressionLevel != nil {
				level = int(*a.Archive.Tar.CompressionLevel)
			}
			return j.saveCompressed(ctx, t, size, func(w io.Writer) error { return writeGzip(w, archive, level) })
		}
	})
}

func (j *Job) saveCompressed(ctx context.Context, t target, size int64, compress func(io.Writer) error) error {
	j.compressing <- struct{}{}
	defer func() { <-j.compressing }()
	compressed, pipe := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		pipe.CloseWithError(compress(pipe))
	}()
	err := j.client.Write(ctx, t.store, t.key, compressed, size, j.attributes(0))
	compressed.Close()
	<-done
	return err
}

// saveUnpacked stores a file as one object, and a folder as an object for each file in it.
func (j *Job) saveUnpacked(ctx context.Context, t target, data io.Reader) error {
	if plugin, ok := t.store.(*store.Plugin); ok {
		return j.saveThroughPlugin(ctx, plugin, t.key, data)
	}
	var folder *folderUpload
	var isFile bool
	err := eachEntry(data, func(header *tar.Header, content io.Reader) error {
		bucket, isBucket := t.store.(store.Bucket)
		switch {
		case isFile:
			return errors.New("the step's container sent more than the file")
		case folder != nil:
		case header.Typeflag == tar.TypeReg:
			isFile = true
			return j.client.Write(ctx, t.store, t.key, content, header.Size, j.attributes(fs.FileMode(header.Mode).Perm()))
		case !isBucket:
			return errors.New("this kind of store takes a folder only as an archive: use tar or zip instead of none")
		default:
			folder = j.newFolderUpload(ctx, bucket, t.key, header.Name)
		}
		return folder.add(header, content)
	})
	if folder != nil {
		return folder.finish(ctx, err)
	}
	if err == nil && !isFile {
		return errors.New("the step's container sent an empty archive")
	}
	return err
}

// saveThroughPlugin stages the output, since a plugin takes a path.
func (j *Job) saveThroughPlugin(ctx context.Context, plugin *store.Plugin, key string, archive io.Reader) error {
	staging, err := os.MkdirTemp(j.client.Scratch(), "output-")
	if err != nil {
		return err
	}
	defer removeAll(staging)
	staged, err := unpackInto(filepath.Join(staging, "unpacked"), func(t *tree) error { return untar(t, archive) })
	if err := errors.Join(err, os.Chmod(staging, defaultFolderMode)); err != nil {
		return err
	}
	return plugin.PutPath(ctx, key, staged)
}

// folderUpload stores the entries of a folder, many at once.
type folderUpload struct {
	job     *Job
	bucket  store.Bucket
	sending *errgroup.Group
	ctx     context.Context
	// top is the folder's name in the archive, and prefix what takes its place in the keys.
	top, prefix string
	// empty is the key of the last folder, as long as nothing has been found in it.
	empty string
	keys  []string
}

func (j *Job) newFolderUpload(ctx context.Context, bucket store.Bucket, key, top string) *folderUpload {
	u := &folderUpload{job: j, bucket: bucket, top: top, prefix: folderPrefix(key)}
	u.sending, u.ctx = errgroup.WithContext(ctx)
	u.sending.SetLimit(store.Concurrency)
	return u
}

func (u *folderUpload) add(header *tar.Header, content io.Reader) error {
	name, inside := strings.CutPrefix(header.Name, u.top)
	if !inside || name != "" && !fs.ValidPath(strings.TrimSuffix(name, "/")) {
		return fmt.Errorf("the name %q cannot be part of a key; an archive would keep it", header.Name)
	}
	key, mode := u.prefix+name, header.FileInfo().Mode()&(fs.ModeType|fs.ModePerm)
	if err := u.markEmpty(key); err != nil {
		return err
	}
	switch {
	case mode == fs.ModeDir|defaultFolderMode:
		u.empty = key // The keys in it will say all that there is to say of it.
		return nil
	case mode.Type() == fs.ModeSymlink:
		return u.put(key, strings.NewReader(header.Linkname), int64(len(header.Linkname)), mode)
	}
	return u.put(key, content, header.Size, mode)
}

// markEmpty stores the last folder if the next key is not in it.
func (u *folderUpload) markEmpty(next string) error {
	folder := u.empty
	if u.empty = ""; strings.HasPrefix(next, folder) {
		return nil
	}
	return u.put(folder, strings.NewReader(""), 0, fs.ModeDir|defaultFolderMode)
}

func (u *folderUpload) put(key string, content io.Reader, size int64, mode fs.FileMode) error {
	if key == "" {
		return nil // The top of the bucket has no key.
	}
	u.keys = append(u.keys, key)
	return u.job.client.WriteAhead(u.ctx, u.sending, u.bucket, key, content, size, u.job.attributes(mode))
}

// finish waits for the uploads. If one failed, or the folder did not arrive whole, it deletes the others.
func (u *folderUpload) finish(ctx context.Context, err error) error {
	if err == nil {
		err = u.markEmpty("")
	}
	if err = cmp.Or(u.sending.Wait(), err); err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), store.CleanupTimeout)
	defer cancel()
	ours := func(object *store.Object) bool { return object.Mode != 0 && object.Workflow == u.job.task.Workflow.UID }
	if _, cleanupErr := u.job.deleteKeys(ctx, u.bucket, u.keys, ours); cleanupErr != nil {
		u.job.log.Printf("part of a failed upload may remain under %q: %s", u.prefix, u.job.client.Redact(cleanupErr))
	}
	return err
}
