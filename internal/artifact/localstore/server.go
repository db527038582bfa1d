package localstore

import (
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"sluice.dev/sluice/internal/artifact"
)

// Server is a [Store] that listens on loopback.
type Server struct {
	*Store

	// Address is its host and port.
	Address string
	http    *http.Server
}

// Start serves an empty store that keeps its data in dir, which it makes and the caller removes.
func Start(dir string) (*Server, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{Store: New(dir), Address: listener.Addr().String()}
	s.http = &http.Server{Handler: s.Store, ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }() // It ends with Close.
	return s, nil
}

// Close ends all requests.
func (s *Server) Close() { _ = s.http.Close() }

// Repository returns the artifactRepository that leads to the server.
func (s *Server) Repository() *artifact.Repository { return Repository(s.Address) }

// Credentials returns a folder that holds the store's keys, as a pod's helper has them.
func (s *Server) Credentials() (string, error) {
	dir := filepath.Join(s.dir, "credentials")
	err := os.MkdirAll(filepath.Join(dir, SecretName), 0o700)
	for key, value := range s.Secret() {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, SecretName, key), []byte(value), 0o600))
	}
	return dir, err
}
