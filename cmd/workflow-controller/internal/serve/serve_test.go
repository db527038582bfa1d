package serve

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"sluice.dev/sluice/controller/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var client = &http.Client{Transport: &http.Transport{
	DisableKeepAlives: true,
	TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, // The certificate is self-signed.
}}

func get(t *testing.T, url string) (int, string) {
	t.Helper()
	response, err := client.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func status(t *testing.T, url string) int {
	t.Helper()
	code, _ := get(t, url)
	return code
}

type probes struct{ healthy, ready error }

func (p probes) Healthy() error { return p.healthy }
func (p probes) Ready() error   { return p.ready }

func TestHealthSaysWhyAndHidesProfiles(t *testing.T) {
	logger, _ := logtest.NewNullLogger()
	for profiling, want := range map[bool]int{false: http.StatusNotFound, true: http.StatusOK} {
		server, err := Health("127.0.0.1:0", probes{ready: errors.New("bad config")}, profiling, logrus.NewEntry(logger))
		require.NoError(t, err)
		t.Cleanup(server.Close)
		base := "http://" + server.Address()
		code, body := get(t, base+"/healthz")
		assert.Equal(t, []any{http.StatusOK, "ok"}, []any{code, body})
		code, body = get(t, base+"/readyz")
		assert.Equal(t, []any{http.StatusServiceUnavailable, "bad config\n"}, []any{code, body})
		assert.Equal(t, want, status(t, base+"/debug/pprof/"))
	}
}

func newMetrics(t *testing.T, address string) (*Metrics, *logtest.Hook) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: "argo_workflows_gauge"}))
	logger, logged := logtest.NewNullLogger()
	metrics, err := NewMetrics(address, tls.VersionTLS12, registry, logrus.NewEntry(logger))
	require.NoError(t, err)
	t.Cleanup(metrics.Close)
	return metrics, logged
}

func TestMetricsFollowTheConfigOnAFixedAddress(t *testing.T) {
	metrics, logged := newMetrics(t, "127.0.0.1:0")
	address := logged.LastEntry().Data["address"].(string)
	_, body := get(t, "https://"+address+"/metrics")
	assert.Contains(t, body, "argo_workflows_gauge 0")
	assert.Equal(t, http.StatusBadRequest, status(t, "http://"+address+"/metrics"))

	metrics.Apply(config.Metrics{Enabled: true, Path: "/m"})
	metrics.ApplyDefaults()
	assert.Equal(t, http.StatusOK, status(t, "http://"+address+"/m"))
	assert.Equal(t, http.StatusNotFound, status(t, "http://"+address+"/metrics"))

	metrics.Apply(config.Metrics{Path: "/m"})
	assert.Equal(t, http.StatusNotFound, status(t, "http://"+address+"/m"))
}

func TestMetricsKeepTheirPortIfTheNewOneIsTaken(t *testing.T) {
	metrics, logged := newMetrics(t, "127.0.0.1:")
	assert.Nil(t, metrics.server)
	settings := config.Metrics{Enabled: true, Path: "/metrics"}
	metrics.Apply(settings)
	first := metrics.server.Address()

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	settings.Port = taken.Addr().(*net.TCPAddr).Port
	metrics.Apply(settings)
	assert.Equal(t, logrus.ErrorLevel, logged.LastEntry().Level)
	assert.Equal(t, http.StatusOK, status(t, "http://"+first+"/metrics"))

	require.NoError(t, taken.Close())
	metrics.Apply(settings)
	assert.Equal(t, http.StatusOK, status(t, "http://"+taken.Addr().String()+"/metrics"))
	metrics.Apply(config.Metrics{})
	assert.Nil(t, metrics.server)
}
