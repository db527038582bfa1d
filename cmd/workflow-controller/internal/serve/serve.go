// Package serve holds the controller's HTTP endpoints.
package serve

import (
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/sirupsen/logrus"
)

// Server is one running endpoint.
type Server struct {
	address net.Addr
	http    *http.Server
	done    chan struct{}
}

func start(listener net.Listener, handler http.Handler, log *logrus.Entry) *Server {
	s := &Server{
		address: listener.Addr(),
		http: &http.Server{
			Handler:           handler,
			ReadHeaderTimeout: 10 * time.Second,
			IdleTimeout:       5 * time.Minute,
			// Each port scan and TCP probe would log a failed handshake.
			ErrorLog: stdlog.New(io.Discard, "", 0),
		},
		done: make(chan struct{}),
	}
	go func() {
		defer close(s.done)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.WithError(err).WithField("address", s.Address()).Error("Stopped serving")
		}
	}()
	return s
}

// Address returns the bound address.
func (s *Server) Address() string { return s.address.String() }

// Close ends the server and its connections.
func (s *Server) Close() {
	_ = s.http.Close() // Nothing can be done about a listener that fails to close.
	<-s.done
}

// Probes answers the kubelet.
type Probes interface {
	Healthy() error
	Ready() error
}

// Health serves /healthz and /readyz, and /debug/pprof/ if profiling is set.
func Health(address string, probes Probes, profiling bool, log *logrus.Entry) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--health-address: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(probes.Healthy, http.StatusInternalServerError))
	mux.Handle("GET /readyz", probe(probes.Ready, http.StatusServiceUnavailable))
	if profiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	server := start(listener, mux, log)
	log.WithField("address", server.Address()).Info("Serving health probes")
	return server, nil
}

func probe(check func() error, failure int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), failure)
			return
		}
		_, _ = io.WriteString(w, "ok")
	}
}
