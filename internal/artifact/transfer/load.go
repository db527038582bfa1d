package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/store"
)

// concurrentInputs bounds the memory and connections of a step that has very many.
const concurrentInputs = 16

// Load puts each of the task's artifacts at its destination, all at once. An input is staged beside its destination
// and moved there when it is whole.
func (j *Job) Load(ctx context.Context, destinations []string) error {
	if len(destinations) != len(j.task.Artifacts) {
		return fmt.Errorf("the task has %d artifacts, and there are %d destinations", len(j.task.Artifacts), len(destinations))
	}
	loaded := make([]chan struct{}, len(destinations))
	for i, a := range j.task.Artifacts {
		loaded[i] = make(chan struct{})
		if a.Git != nil {
			store.PrepareGit(*a.Git)
		}
	}
	slots := make(chan struct{}, concurrentInputs)
	loading, ctx := errgroup.WithContext(ctx)
	for i, a := range j.task.Artifacts {
		loading.Go(func() error {
			err := waitForOuter(ctx, destinations[i], destinations, loaded)
			if err == nil {
				slots <- struct{}{}
				err = j.load(ctx, a, filepath.Clean(destinations[i]))
				<-slots
			}
			if err != nil {
				return fmt.Errorf("input artifact %q: %w", a.Name, err)
			}
			close(loaded[i])
			return nil
		})
	}
	return loading.Wait()
}

// waitForOuter waits for the inputs that destination lies in, and refuses to follow a link of theirs that leads out.
func waitForOuter(ctx context.Context, destination string, all []string, loaded []chan struct{}) error {
	inside := map[string]string{}
	for i, outer := range all {
		if below, ok := strings.CutPrefix(filepath.Clean(destination), filepath.Clean(outer)+"/"); ok {
			inside[outer] = filepath.Dir(below)
			select {
			case <-loaded[i]:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	for outer, parent := range inside {
		root, err := os.OpenRoot(outer)
		if err == nil {
			err = errors.Join(root.MkdirAll(parent, defaultFolderMode), root.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (j *Job) load(ctx context.Context, a artifact.Artifact, destination string) error {
	if faults := a.Validate(); len(faults) > 0 {
		return faults[0]
	}
	if !a.IsSupplied() {
		if a.Optional {
			return nil
		}
		return errors.New("it was not supplied")
	}
	start := time.Now()
	err := j.at(ctx, "load", a, func(t target) error {
		return j.client.Retry(ctx, func() error { return j.loadOnce(ctx, a, t, destination) })
	})
	switch {
	case a.Optional && errors.Is(err, store.ErrNotFound):
		j.log.Printf("skipped the optional input %q: %v", a.Name, err)
		return nil
	case err == nil:
		j.log.Printf("loaded %q in %v", a.Name, time.Since(start).Round(time.Millisecond))
	}
	return err
}

func (j *Job) loadOnce(ctx context.Context, a artifact.Artifact, t target, destination string) error {
	// A folder that is already there may be a mount point, and a rename does not cross one.
	near := filepath.Dir(destination)
	if present, err := os.Lstat(destination); err == nil && present.IsDir() {
		near = destination
	}
	if err := os.MkdirAll(near, defaultFolderMode); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(near, ".sluice-")
	if err != nil {
		return err
	}
	defer removeAll(staging)

	var staged string
	if fetcher, ok := t.store.(store.Fetcher); ok {
		staged, err = fetch(ctx, a.Format(), fetcher, t.key, staging)
	} else {
		staged, err = j.download(ctx, a.Format(), t, staging)
	}
	if err != nil {
		return err
	}
	if info, err := os.Lstat(staged); err == nil && !info.IsDir() && near == destination {
		return errors.New("it is a file, and there is a folder at its path")
	}
	if a.Mode == nil {
		return move(staged, destination)
	}
	mode := fs.FileMode(*a.Mode)
	if err := setMode(staged, mode, a.RecurseMode); err != nil {
		return err
	}
	if err := move(staged, destination); err != nil {
		return err
	}
	return os.Chmod(destination, mode) // A folder that was already there has kept its own.
}

func fetch(ctx context.Context, format artifact.Format, fetcher store.Fetcher, key, staging string) (string, error) {
	// A plugin may run as another user.
	if err := os.Chmod(staging, 0o777); err != nil {
		return "", err
	}
	fetched := filepath.Join(staging, "fetched")
	if err := fetcher.Fetch(ctx, key, fetched); err != nil {
		return "", err
	}
	info, err := os.Stat(fetched)
	if err != nil || info.IsDir() {
		return fetched, err
	}
	content, err := os.Open(fetched)
	if err != nil {
		return "", err
	}
	defer content.Close()
	return unpack(format, info.Mode().Perm()|defaultFileMode, content, staging)
}

// download takes the object at the key, or else the folder of objects under it.
func (j *Job) download(ctx context.Context, format artifact.Format, t target, staging string) (string, error) {
	bucket, isBucket := t.store.(store.Bucket)
	folder := filepath.Join(staging, "folder")
	object, err := j.client.Read(ctx, t.store, t.key)
	if isBucket && errors.Is(err, store.ErrNotFound) {
		return folder, j.downloadFolder(ctx, bucket, t.key, 0, folder)
	}
	if err != nil {
		return "", err
	}
	defer object.Body.Close()
	switch {
	case object.Mode.IsDir() && isBucket:
		return folder, j.downloadFolder(ctx, bucket, t.key, object.Mode, folder)
	case object.Mode.Type() == fs.ModeSymlink:
		return "", errors.New("it is a link, which can only be loaded with its folder")
	case isBucket && object.Size == 0 && object.Mode == 0:
		// Other programs mark a folder with an empty object. One who may not list takes it for an empty file.
		keys, _, err := bucket.List(ctx, folderPrefix(t.key), "")
		if store.IsTransient(err) {
			return "", err
		}
		if len(keys) > 0 {
			return folder, j.downloadFolder(ctx, bucket, t.key, 0, folder)
		}
	}
	return unpack(format, cmp.Or(object.Mode, defaultFileMode), object.Body, staging)
}

// downloadFolder is given the folder's mode if an object has already shown that it exists.
func (j *Job) downloadFolder(ctx context.Context, bucket store.Bucket, key string, mode fs.FileMode, folder string) error {
	prefix, exists := folderPrefix(key), mode.IsDir()
	return writeTree(folder, func(t *tree) error {
		if exists {
			if err := t.folder(".", mode); err != nil {
				return err
			}
		}
		getting, ctx := errgroup.WithContext(ctx)
		getting.SetLimit(store.Concurrency)
		err := j.client.Keys(ctx, bucket, prefix, func(keys []string) error {
			for _, key := range keys {
				exists = true
				getting.Go(func() error {
					err := j.client.Retry(ctx, func() error { return j.downloadEntry(ctx, bucket, key, t, strings.TrimPrefix(key, prefix)) })
					if errors.Is(err, store.ErrNotFound) {
						err = errors.New("it was deleted while its folder was read") // So the folder is partial, not absent.
					}
					if err != nil {
						return fmt.Errorf("%q: %w", key, err)
					}
					return nil
				})
			}
			return ctx.Err()
		})
		if err := cmp.Or(getting.Wait(), err); err != nil || exists {
			return err
		}
		return store.ErrNotFound
	})
}

func (j *Job) downloadEntry(ctx context.Context, bucket store.Bucket, key string, t *tree, name string) error {
	if strings.HasSuffix(key, "/") {
		marker, err := bucket.Stat(ctx, key)
		if errors.Is(err, store.ErrNotFound) {
			marker, err = &store.Object{}, nil // A store that has real folders may list them and not serve them.
		}
		if err != nil {
			return err
		}
		return t.folder(name, cmp.Or(marker.Mode, defaultFolderMode))
	}
	object, err := j.client.Read(ctx, bucket, key)
	if err != nil {
		return err
	}
	defer object.Body.Close()
	if object.Mode.Type() == fs.ModeSymlink {
		return t.symlinkFrom(name, object.Body)
	}
	return t.file(name, cmp.Or(object.Mode, defaultFileMode), time.Time{}, object.Body)
}
