// Package ui serves the page of `sluice ui`. Every page is rendered here and works without scripts; one small script
// keeps it live, by asking the same address for a stream of its later versions.
package ui

import (
	"context"
	"embed"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/cmd/sluice/internal/observe"
	"sluice.dev/sluice/cmd/sluice/internal/steer"
	"sluice.dev/sluice/cmd/sluice/internal/trend"
)

//go:embed static templates
var files embed.FS

// requestTimeout bounds what one page asks of the cluster, and how long a client may take over its headers.
const requestTimeout = 10 * time.Second

// Cluster is what the page reads. [observe.Reader] implements it.
type Cluster interface {
	Watch(context.Context, func(observe.Update) error) error
	Workflow(context.Context, types.NamespacedName) (*v1alpha1.Workflow, *lockview.Workflow, error)
	Pods(context.Context, *v1alpha1.Workflow) ([]*corev1.Pod, error)
}

// Options say what a Server works with.
type Options struct {
	Cluster     Cluster
	ClusterName string
	// Limits is nil for a page without actions.
	Limits steer.Store
}

// Server serves the page.
type Server struct {
	options Options
	started time.Time
	history trend.History
	latest  atomic.Pointer[version]
}

// version is one state of the cluster. Its update is zero until the first has been read.
type version struct {
	observe.Update

	superseded chan struct{}
}

// New returns a server that knows nothing until it serves.
func New(options Options) *Server {
	s := &Server{options: options, started: time.Now()}
	s.latest.Store(&version{superseded: make(chan struct{})})
	return s
}

// Serve watches the cluster and answers requests until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	running, ctx := errgroup.WithContext(ctx)
	server := &http.Server{Handler: s.handler(), ReadHeaderTimeout: requestTimeout, BaseContext: func(net.Listener) context.Context { return ctx }}
	running.Go(func() error { return s.options.Cluster.Watch(ctx, s.publish) })
	running.Go(func() error {
		<-ctx.Done()
		return server.Close()
	})
	running.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return running.Wait()
}

func (s *Server) publish(update observe.Update) error {
	if update.Snapshot != nil {
		s.history.Record(time.Now(), update.Snapshot.Locks)
	}
	close(s.latest.Swap(&version{Update: update, superseded: make(chan struct{})}).superseded)
	return nil
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.Handle("GET /{$}", s.live(overviewPage))
	mux.Handle("GET /lock", s.live(s.lockPage))
	mux.Handle("GET /workflows", s.live(workflowsPage))
	mux.Handle("GET /workflows/{namespace}/{name}", s.live(s.workflowPage))
	mux.Handle("GET /config", s.live(configPage))
	mux.HandleFunc("GET /change", s.confirmChange)
	mux.HandleFunc("POST /change", s.applyChange)
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		s.write(w, notice(http.StatusNotFound, "There is no such page", "The locks, the workflows and the config are linked above."))
	})
	return guard(mux)
}
