package transfer

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/store"
)

// Job carries out a task. Its errors name the artifact, the location and the cause, and hold no credential.
type Job struct {
	task   artifact.Task
	client *store.Client
	log    *log.Logger
	// compressing has a slot for each archive that may be compressed at once, since each uses every core.
	compressing chan struct{}

	mutex sync.Mutex
	// stores holds an opener for each store, by its location without the key.
	stores map[string]func() (store.Store, error)
}

// NewJob returns a job, which must be closed.
func NewJob(task artifact.Task, options store.Options, log *log.Logger) *Job {
	return &Job{
		task: task, client: store.NewClient(options), log: log,
		compressing: make(chan struct{}, 2), stores: map[string]func() (store.Store, error){},
	}
}

// Close ends the job's connections.
func (j *Job) Close() { j.client.Close() }

// target is a key in an open store.
type target struct {
	store store.Store
	key   string
}

// at calls use with the artifact's store and key, and words its error: "ACTION LOCATION: CAUSE".
func (j *Job) at(ctx context.Context, action string, a artifact.Artifact, use func(target) error) error {
	location, err := a.Relocated(j.task.Archive)
	if err != nil {
		return err
	}
	var t target
	t.key, _ = location.Key() // Git and raw have none, and need none.
	if t.store, err = j.open(ctx, location); err == nil {
		err = use(t)
	}
	if err == nil {
		return nil
	}
	return redacted{fmt.Sprintf("%s %s: %s", action, location.Describe(), j.client.Redact(err)), err}
}

// open shares a store, with its connections and tokens, among the artifacts in it.
func (j *Job) open(ctx context.Context, location artifact.Location) (store.Store, error) {
	keyless, err := location.WithKey("")
	if err != nil || location.Kind() == artifact.KindHTTP || location.Kind() == artifact.KindArtifactory {
		return j.client.Open(ctx, location)
	}
	id := string(artifact.Encode(&keyless))
	j.mutex.Lock()
	if j.stores[id] == nil {
		j.stores[id] = sync.OnceValues(func() (store.Store, error) { return j.client.Open(ctx, location) })
	}
	opener := j.stores[id]
	j.mutex.Unlock()
	return opener()
}

// redacted is an error whose message has been cleaned of credentials.
type redacted struct {
	message string
	cause   error
}

func (e redacted) Error() string { return e.message }
func (e redacted) Unwrap() error { return e.cause }

// folderPrefix is what the keys in a folder start with. Its slash keeps "out" apart from "output".
func folderPrefix(key string) string {
	if key = strings.TrimRight(key, "/"); key == "" {
		return ""
	}
	return key + "/"
}

// List returns the keys of the files in the folder that the task's one artifact names. A file has none in it.
func (j *Job) List(ctx context.Context) ([]string, error) {
	if len(j.task.Artifacts) != 1 {
		return nil, fmt.Errorf("list takes one artifact, not %d", len(j.task.Artifacts))
	}
	a := j.task.Artifacts[0]
	var files []string
	err := j.at(ctx, "list", a, func(t target) (err error) {
		switch s := t.store.(type) {
		case *store.Plugin:
			return j.client.Retry(ctx, func() error { files, err = s.Keys(ctx, t.key); return err })
		case store.Bucket:
			files, err = j.listFolder(ctx, s, t.key)
			return err
		}
		return errors.New("this kind of store cannot list its keys")
	})
	if err != nil && (!a.Optional || !errors.Is(err, store.ErrNotFound)) {
		return nil, fmt.Errorf("artifact %q: %w", a.Name, err)
	}
	return files, nil
}

func (j *Job) listFolder(ctx context.Context, bucket store.Bucket, folder string) (files []string, err error) {
	exists := folderPrefix(folder) == ""
	err = j.client.Keys(ctx, bucket, folderPrefix(folder), func(keys []string) error {
		for _, key := range keys {
			if exists = true; !strings.HasSuffix(key, "/") {
				files = append(files, key)
			}
		}
		return nil
	})
	if err == nil && !exists {
		_, err = j.stat(ctx, bucket, folder)
	}
	return files, err
}

func (j *Job) stat(ctx context.Context, bucket store.Bucket, key string) (object *store.Object, err error) {
	err = j.client.Retry(ctx, func() error { object, err = bucket.Stat(ctx, key); return err })
	return object, err
}
