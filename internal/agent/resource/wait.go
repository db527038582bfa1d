package resource

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
)

// maxWatches bounds the objects that are followed at once.
const maxWatches = 100

var errDeleted = errors.New("the object was deleted before a condition was met")

// conditions judge an object. Without any for success, it succeeds unless it has failed already, as under Argo.
type conditions struct{ success, failure []labels.Requirement }

func (c conditions) judge(o *object) (succeeded bool, failure error) {
	text, err := o.MarshalJSON()
	if err != nil {
		return false, err
	}
	holds := func(r labels.Requirement) bool { return r.Matches(paths(text)) }
	if i := slices.IndexFunc(c.failure, holds); i >= 0 {
		return false, fmt.Errorf("failure condition '%s' evaluated true", &c.failure[i])
	}
	return !slices.ContainsFunc(c.success, func(r labels.Requirement) bool { return !holds(r) }), nil
}

// paths lets a label selector read any value of a JSON text.
type paths []byte

func (p paths) Has(path string) bool   { return gjson.GetBytes(p, path).Exists() }
func (p paths) Get(path string) string { return gjson.GetBytes(p, path).String() }

func (p paths) Lookup(path string) (string, bool) {
	value := gjson.GetBytes(p, path)
	return value.String(), value.Exists()
}

// waiter follows objects.
type waiter struct {
	poll time.Duration
	log  *log.Logger
}

// awaitAll returns once all objects have succeeded or one has failed. Each target then holds the version that did.
func (w waiter) awaitAll(ctx context.Context, targets []target, wanted conditions, dryRun bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxWatches)
	for i, t := range targets {
		group.Go(func() error {
			succeeded, err := wanted.judge(t.object)
			switch {
			case succeeded || err != nil:
			case dryRun:
				err = errors.New("successCondition does not hold, and never will under --dry-run")
			default:
				w.log.Printf("waiting for %s to meet '%s'", t, labels.Requirements(wanted.success))
				targets[i].object, err = w.follow(ctx, t, wanted.judge)
			}
			if err != nil && len(targets) > 1 {
				return fmt.Errorf("%s: %w", t, err)
			}
			return err
		})
	}
	return group.Wait()
}

// verdict ends a wait by being true or an error.
type verdict func(*object) (bool, error)

// follow shows judge every later version of an object, and returns the one that it accepts. It outlasts any outage.
func (w waiter) follow(ctx context.Context, t target, judge verdict) (*object, error) {
	f := follower{target: t, judge: judge, version: t.object.GetResourceVersion()}
	look, pause := f.watch, firstRetry
	for polling := false; ; {
		seen := f.version
		accepted, err := look(ctx)
		switch {
		case accepted != nil:
			return accepted, nil
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case !polling && (apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)):
			// A role that was written for Argo, which polls, need not allow a watch.
			w.log.Printf("reading %s every %s, since it cannot be watched: %v", t, w.poll, err)
			polling, look = true, f.read
			continue
		case apierrors.IsResourceExpired(err) || apierrors.IsGone(err):
			f.version = ""
		case isTransient(err):
			w.log.Printf("following %s, will try again: %v", t, err)
		case err != nil:
			return nil, err
		}
		if pause = min(2*pause, slowestRetry); polling {
			pause = w.poll
		} else if f.version != seen {
			pause = firstRetry
		}
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// follower is one wait. Its methods return the accepted version, or nil if they must be called again.
type follower struct {
	target

	judge verdict
	// version is where a watch goes on. It is empty if that is not known.
	version string
}

func (f *follower) read(ctx context.Context) (*object, error) {
	current, err := f.client.Get(ctx, f.object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, errDeleted
	} else if err != nil {
		return nil, err
	}
	return f.consider(current)
}

func (f *follower) consider(current *object) (*object, error) {
	if accepted, err := f.judge(current); !accepted {
		return nil, err
	}
	return current, nil
}

func (f *follower) watch(ctx context.Context) (*object, error) {
	changes, err := f.client.Watch(ctx, metav1.ListOptions{
		FieldSelector:   fields.OneTermEqualSelector("metadata.name", f.object.GetName()).String(),
		ResourceVersion: f.version, AllowWatchBookmarks: true,
	})
	if err != nil {
		return nil, err
	}
	defer changes.Stop()
	if f.version == "" { // Such a watch says nothing of an object that has gone.
		if accepted, err := f.read(ctx); accepted != nil || err != nil {
			return accepted, err
		}
	}
	for event := range changes.ResultChan() {
		current, ok := event.Object.(*object)
		if !ok || event.Type == watch.Error {
			return nil, apierrors.FromObject(event.Object)
		}
		if f.version = current.GetResourceVersion(); event.Type == watch.Bookmark {
			continue
		}
		if accepted, err := f.consider(current); accepted != nil || err != nil {
			return accepted, err
		}
		if event.Type == watch.Deleted {
			return nil, errDeleted
		}
	}
	return nil, nil
}
