// Package proxy stands between a controller and the API server. It counts the controller's requests, and can
// make the API server look as unreliable as a real one on a bad day.
package proxy

import (
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Proxy serves HTTP/2 over TLS on loopback, as the API server does, so that its client behaves as in a cluster.
type Proxy struct {
	server  *httptest.Server
	forward *httputil.ReverseProxy
	token   string
	meter   meter
	faults  faults
}

// Start forwards to the API server with the credentials in upstream. Its own client gets a random token.
func Start(upstream *rest.Config) (*Proxy, error) {
	target, err := url.Parse(upstream.Host)
	if err != nil {
		return nil, fmt.Errorf("the API server's address: %w", err)
	}
	upstream = rest.CopyConfig(upstream)
	upstream.DisableCompression = true // Whether replies are compressed is the client's choice.
	transport, err := rest.TransportFor(upstream)
	if err != nil {
		return nil, fmt.Errorf("the API server's credentials: %w", err)
	}
	silent := log.New(io.Discard, "", 0)
	p := &Proxy{token: rand.Text()}
	p.forward = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Authorization")
		},
		Transport:  transport,
		BufferPool: &buffers{},
		ErrorLog:   silent,
		// A server that is down gives no status code.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2 = true
	p.server.Config.ErrorLog = silent
	p.server.StartTLS()
	return p, nil
}

// Close drops all connections and stops listening.
func (p *Proxy) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
}

// Config returns a client configuration that goes through the proxy.
func (p *Proxy) Config() *rest.Config {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return &rest.Config{Host: p.server.URL, BearerToken: p.token, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
}

// WriteKubeconfig saves Config as a kubeconfig whose context is in namespace.
func (p *Proxy) WriteKubeconfig(path, namespace string) error {
	const name = "proxy"
	config := p.Config()
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+p.token {
		writeStatus(w, http.StatusUnauthorized)
		return
	}
	kind := classify(r)
	tally := p.meter.begin(kind, r.ContentLength)
	p.faults.serve(kind, &countingWriter{ResponseWriter: w, bytes: &tally.received}, r, p.forward)
}

// buffers spares the 32 KiB that a reverse proxy otherwise allocates for each request.
type buffers struct{ pool sync.Pool }

type buffer = [32 << 10]byte

func (b *buffers) Get() []byte {
	if kept, ok := b.pool.Get().(*buffer); ok {
		return kept[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(used []byte) { b.pool.Put((*buffer)(used)) }
