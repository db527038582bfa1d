package serve

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/sirupsen/logrus"
	"k8s.io/client-go/util/cert"

	"sluice.dev/sluice/controller/config"
)

// Metrics is the Prometheus endpoint. It follows `metricsConfig` while it runs.
type Metrics struct {
	// host and port come from the command line. An empty port leaves it to the config.
	host, port string
	gatherer   prometheus.Gatherer
	log        *logrus.Entry
	tls        *tls.Config
	settings   atomic.Pointer[config.Metrics]

	mu     sync.Mutex
	server *Server
	// bound is the address that server was asked to listen on.
	bound   string
	applied bool
	closed  bool
}

// NewMetrics returns an endpoint for "host:port", either part of which may be empty. With a port it listens
// at once, and otherwise when it is given its settings.
func NewMetrics(address string, minTLS uint16, gatherer prometheus.Gatherer, log *logrus.Entry) (*Metrics, error) {
	host, port, err := net.SplitHostPort(cmp.Or(address, ":"))
	if err != nil {
		return nil, fmt.Errorf("--metrics-address: %w", err)
	}
	m := &Metrics{host: host, port: port, gatherer: gatherer, log: log, tls: selfSigned(minTLS)}
	m.settings.Store(&config.Default().Metrics)
	if port != "" {
		if err := m.listen(address); err != nil {
			return nil, fmt.Errorf("--metrics-address: %w", err)
		}
	}
	return m, nil
}

// Apply puts settings into effect. If their port cannot be had, the old one stays open.
func (m *Metrics) Apply(settings config.Metrics) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.apply(settings)
}

// ApplyDefaults serves with the default settings unless others have come, so that a controller without a valid
// config can still be scraped.
func (m *Metrics) ApplyDefaults() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.applied {
		m.apply(config.Default().Metrics)
	}
}

func (m *Metrics) apply(settings config.Metrics) {
	m.applied = true
	m.settings.Store(&settings)
	address := net.JoinHostPort(m.host, strconv.Itoa(settings.Port))
	switch {
	case m.closed || m.port != "":
	case !settings.Enabled:
		m.stop()
	case address != m.bound:
		if err := m.listen(address); err != nil {
			m.log.WithError(err).Error("Cannot serve metrics on metricsConfig.port")
		}
	}
}

// Close ends the endpoint for good.
func (m *Metrics) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	m.stop()
}

func (m *Metrics) listen(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	m.stop()
	m.server, m.bound = start(switchingListener{listener, m}, http.HandlerFunc(m.scrape), m.log), address
	m.log.WithField("address", m.server.Address()).Info("Serving metrics")
	return nil
}

func (m *Metrics) stop() {
	if m.server != nil {
		m.server.Close()
		m.server, m.bound = nil, ""
	}
}

func (m *Metrics) scrape(w http.ResponseWriter, r *http.Request) {
	settings := m.settings.Load()
	if settings.Secure && r.TLS == nil {
		// The connection was opened before the setting changed.
		w.Header().Set("Connection", "close")
		http.Error(w, "metrics are served over TLS", http.StatusBadRequest)
		return
	}
	if !settings.Enabled || r.URL.Path != settings.Path {
		http.NotFound(w, r)
		return
	}
	var options promhttp.HandlerOpts
	if settings.IgnoreErrors {
		options.ErrorHandling = promhttp.ContinueOnError
	}
	promhttp.HandlerFor(m.gatherer, options).ServeHTTP(w, r)
}

// switchingListener decides on TLS for each connection, so that an edit of `secure` keeps the port.
type switchingListener struct {
	net.Listener
	metrics *Metrics
}

func (l switchingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil || !l.metrics.settings.Load().Secure {
		return conn, err
	}
	return tls.Server(conn, l.metrics.tls), nil
}

// selfSigned makes its certificate at the first handshake, since that is too slow for the start-up path.
func selfSigned(minVersion uint16) *tls.Config {
	certificate := sync.OnceValues(func() (*tls.Certificate, error) {
		certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(certPEM, keyPEM)
		return &pair, err
	})
	return &tls.Config{
		MinVersion:     minVersion,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() },
	}
}
