package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/store"
)

const (
	concurrentDeletions = 8
	// clockSkew is how far a store's clock may be from the cluster's.
	clockSkew = 30 * time.Second
)

// Delete deletes what the task's workflow wrote of its artifacts, and returns the indexes of those that failed.
// One that is already gone has not failed.
func (j *Job) Delete(ctx context.Context) (failed []int, err error) {
	errs := make([]error, len(j.task.Artifacts))
	var deleting errgroup.Group
	deleting.SetLimit(concurrentDeletions)
	for i, a := range j.task.Artifacts {
		deleting.Go(func() error {
			if err := j.at(ctx, "delete", a, func(t target) error { return j.delete(ctx, a, t) }); err != nil {
				errs[i] = fmt.Errorf("artifact %q: %w", a.Name, err)
			}
			return errs[i]
		})
	}
	if deleting.Wait() == nil {
		return nil, nil
	}
	for i, err := range errs {
		if err != nil {
			failed = append(failed, i)
		}
	}
	return failed, errors.Join(errs...)
}

func (j *Job) delete(ctx context.Context, a artifact.Artifact, t target) error {
	if folderPrefix(t.key) == "" {
		return errors.New("the artifact has no key")
	}
	switch s := t.store.(type) {
	case *store.Plugin:
		return gone(j.client.Retry(ctx, func() error { return s.Delete(ctx, t.key) }))
	case store.Bucket:
		keys := []string{t.key}
		if a.Format() == artifact.FormatNone || strings.HasSuffix(t.key, "/") {
			inside, err := j.keysInside(ctx, s, t.key)
			if err != nil {
				return err
			}
			keys = append(keys, inside...)
		}
		kept, err := j.deleteKeys(ctx, s, keys, j.wrote)
		if err == nil {
			j.log.Printf("deleted %q, and kept %d objects there that this workflow did not write", a.Name, kept)
		}
		return err
	}
	return errors.New("artifacts cannot be deleted from this kind of store")
}

// keysInside returns nothing for a file: keys that continue its own with a slash belong to something else.
func (j *Job) keysInside(ctx context.Context, bucket store.Bucket, key string) (inside []string, err error) {
	object, err := j.stat(ctx, bucket, key)
	if gone(err) != nil || err == nil && object.Size > 0 {
		return nil, err
	}
	err = j.client.Keys(ctx, bucket, folderPrefix(key), func(keys []string) error {
		inside = append(inside, keys...)
		return nil
	})
	return inside, err
}

// wrote reports whether the task's workflow wrote an object. Argo marks none, so there only the time can tell.
func (j *Job) wrote(object *store.Object) bool {
	owner := j.task.Workflow
	if object.Workflow != "" {
		return object.Workflow == owner.UID
	}
	return !owner.Created.IsZero() && object.Modified.After(owner.Created.Add(-clockSkew)) &&
		(owner.Finished.IsZero() || object.Modified.Before(owner.Finished.Add(clockSkew)))
}

// deleteKeys deletes the objects that are ours, and returns how many others it kept. Folders go last, from the inside
// out, and only if they are then empty, since some stores have real ones.
func (j *Job) deleteKeys(ctx context.Context, bucket store.Bucket, keys []string, ours func(*store.Object) bool) (int, error) {
	var mutex sync.Mutex
	var kept, folders []string
	deleting, groupCtx := errgroup.WithContext(ctx)
	deleting.SetLimit(store.Concurrency)
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		deleting.Go(func() error {
			object, err := j.stat(groupCtx, bucket, key)
			if err != nil {
				return gone(err)
			}
			isFolder := object.Size == 0 && (object.Mode.IsDir() || strings.HasSuffix(key, "/"))
			if ours(object) && !isFolder {
				return j.deleteKey(groupCtx, bucket, key)
			}
			mutex.Lock()
			defer mutex.Unlock()
			if ours(object) {
				folders = append(folders, key)
			} else {
				kept = append(kept, key)
			}
			return nil
		})
	}
	if err := deleting.Wait(); err != nil {
		return 0, err
	}
	slices.Sort(folders)
	for _, folder := range slices.Backward(folders) {
		if slices.ContainsFunc(kept, func(key string) bool { return strings.HasPrefix(key, folderPrefix(folder)) }) {
			continue
		}
		if err := j.deleteKey(ctx, bucket, folder); err != nil {
			return 0, err
		}
	}
	return len(kept), nil
}

func (j *Job) deleteKey(ctx context.Context, bucket store.Bucket, key string) error {
	return gone(j.client.Retry(ctx, func() error { return bucket.Delete(ctx, key) }))
}

// gone takes absence for success.
func gone(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
