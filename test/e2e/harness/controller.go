package harness

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/tether"
)

// Controller is a workflow-controller process that can be stopped and started again. Under OnKubelet it may be the
// base's Deployment instead, which has only Start, ReplaceLeader and Instances.
type Controller struct {
	// Identity is its name in the lease. It stays the same over a restart, as a pod's name does.
	Identity string
	// Args and Env may be changed before the next Start.
	Args, Env []string

	t         testing.TB
	shared    bool
	standby   bool
	deployed  bool
	binary    string
	installed *installation
	log       *processLog
	// firstLine is where the current process's log begins.
	firstLine int
	process   *tether.Process
}

func (s *suite) newController(ctx context.Context, installed *installation, options Options) (*Controller, error) {
	if options.deployed {
		return &Controller{
			Identity: installed.shipped.Name, Args: slices.Concat(installed.args, options.Args), Env: options.Env,
			deployed: true, installed: installed, log: newProcessLog(),
		}, nil
	}
	binary, err := build("workflow-controller")
	if err != nil {
		return nil, err
	}
	config, err := s.client.ServiceAccountConfig(ctx, installed.own, installed.shipped.Spec.Template.Spec.ServiceAccountName)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := localcluster.WriteKubeconfig(s.dir, config, installed.own)
	if err != nil {
		return nil, err
	}
	args := []string{"--kubeconfig=" + kubeconfig, "--log-format=json", "--health-address=127.0.0.1:0", "--metrics-address=127.0.0.1:0"}
	return &Controller{
		Identity: "controller-" + rand.String(5), Args: slices.Concat(installed.args, args, options.Args), Env: options.Env,
		binary: binary, installed: installed, log: newProcessLog(),
	}, nil
}

// Start starts the process and waits until it is ready. Unless it is a standby, it then runs workflows.
func (c *Controller) Start() {
	c.t.Helper()
	if c.deployed {
		c.mustBeOwn()
		require.NoError(c.t, deployment{c.installed}.start(c.Args, c.Env))
		return
	}
	c.Launch()
	if !c.standby {
		c.WaitLog("Running workflows")
	}
	c.WaitReady()
}

// Launch starts the process and does not wait.
func (c *Controller) Launch() {
	c.t.Helper()
	c.mustBeOwn()
	require.NoError(c.t, c.spawn())
}

// WaitReady waits until /readyz answers 200.
func (c *Controller) WaitReady() {
	c.t.Helper()
	require.NoError(c.t, c.awaitReady())
}

// Stop sends SIGTERM and requires a clean exit.
func (c *Controller) Stop() {
	c.t.Helper()
	c.mustBeOwn()
	require.NoError(c.t, c.terminate())
}

// Kill sends SIGKILL and waits for the exit.
func (c *Controller) Kill() {
	c.mustBeOwn()
	c.process.Kill()
	c.process = nil
}

// Restart kills the process and starts it again.
func (c *Controller) Restart() {
	c.t.Helper()
	c.Kill()
	c.Start()
}

// Signal sends a signal, such as SIGSTOP.
func (c *Controller) Signal(signal os.Signal) {
	c.mustBeOwn()
	c.process.Signal(signal)
}

// WaitExit waits for the process to end by itself, and returns how it did.
func (c *Controller) WaitExit() error {
	c.t.Helper()
	c.mustBeOwn()
	err := c.awaitExit()
	require.NotErrorIs(c.t, err, errNoExit)
	return err
}

// Log returns what all its processes have printed, as JSON lines.
func (c *Controller) Log() string {
	lines, _ := c.log.snapshot()
	return strings.Join(lines, "\n")
}

// WaitLog returns the first line of the current process that holds all the parts.
func (c *Controller) WaitLog(parts ...string) string {
	c.t.Helper()
	ctx, cancel := c.whileRunning()
	defer cancel()
	line, err := c.log.await(ctx, c.firstLine, parts...)
	require.NoError(c.t, err, "waiting for a log line with %q", parts)
	return line
}

// Probe asks the health server for a path, such as /readyz.
func (c *Controller) Probe(path string) (status int, body string) {
	c.t.Helper()
	ctx, cancel := c.whileRunning()
	defer cancel()
	status, body, err := c.get(ctx, healthServer, "http", path)
	require.NoError(c.t, err)
	return status, body
}

// Metrics returns the text of /metrics.
func (c *Controller) Metrics() string {
	c.t.Helper()
	ctx, cancel := c.whileRunning()
	defer cancel()
	status, body, err := c.get(ctx, metricsServer, "https", "/metrics")
	if errors.Is(err, http.ErrSchemeMismatch) {
		status, body, err = c.get(ctx, metricsServer, "http", "/metrics")
	}
	require.NoError(c.t, err)
	require.Equal(c.t, http.StatusOK, status, body)
	return body
}

func (c *Controller) mustBeOwn() {
	if c.shared {
		c.t.Fatal("other tests use this controller: set Options.Mode to get one of your own")
	}
}

func (c *Controller) spawn() (err error) {
	if c.process != nil {
		return errors.New("the controller is already running")
	}
	lines, _ := c.log.snapshot()
	c.firstLine = len(lines)
	cmd := exec.Command(c.binary, c.Args...)
	cmd.Env = append([]string{"LEADER_ELECTION_IDENTITY=" + c.Identity, "GORACE=atexit_sleep_ms=0"}, c.Env...)
	cmd.Stdout, cmd.Stderr = c.log, c.log
	c.process, err = tether.Start(cmd)
	return err
}

// whileRunning returns a context that ends at the deadline or with the process.
func (c *Controller) whileRunning() (context.Context, context.CancelFunc) {
	timed, cancel := context.WithTimeout(context.Background(), clustertest.Deadline)
	ctx, fail := context.WithCancelCause(timed)
	process := c.process
	if process == nil {
		fail(errors.New("the controller is not running"))
		return ctx, cancel
	}
	go func() {
		select {
		case <-process.Done():
			fail(errors.Join(errors.New("the controller exited"), process.Wait()))
		case <-ctx.Done():
			fail(nil)
		}
	}()
	return ctx, cancel
}

// awaitReady polls, as the kubelet does: a probe cannot be watched.
func (c *Controller) awaitReady() error {
	ctx, cancel := c.whileRunning()
	defer cancel()
	var last string
	err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		status, body, err := c.get(ctx, healthServer, "http", "/readyz")
		last = body
		return status == http.StatusOK, err
	})
	if err != nil {
		return fmt.Errorf("waiting for the controller to be ready: %w; /readyz last said %q; its log:\n%s",
			errors.Join(err, context.Cause(ctx)), last, c.Log())
	}
	return nil
}

// The log lines in which the controller gives its servers' addresses.
const (
	healthServer  = "Serving health probes"
	metricsServer = "Serving metrics"
)

// loopbackClient accepts the certificate that the controller makes for itself at each start.
var loopbackClient = &http.Client{Transport: &http.Transport{
	TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true,
}}

var loopbackAddress = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// get asks one of the controller's servers, whose port it reads from the log.
func (c *Controller) get(ctx context.Context, server, scheme, path string) (int, string, error) {
	line, err := c.log.await(ctx, c.firstLine, server, `"address":"127.0.0.1:`)
	if err != nil {
		return 0, "", fmt.Errorf("waiting for the line %q: %w", server, err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+loopbackAddress.FindString(line)+path, nil)
	if err != nil {
		return 0, "", err
	}
	response, err := loopbackClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), err
}

var errNoExit = errors.New("the controller did not exit in time")

func (c *Controller) awaitExit() error {
	process := c.process
	c.process = nil
	select {
	case <-process.Done():
		return process.Wait()
	case <-time.After(clustertest.Deadline):
		process.Signal(syscall.SIGQUIT) // Its stacks go to the log.
		return errors.Join(errNoExit, process.Wait())
	}
}

func (c *Controller) terminate() error {
	if c.deployed {
		return deployment{c.installed}.stop()
	}
	if c.process == nil {
		return nil
	}
	c.process.Signal(syscall.SIGCONT)
	c.process.Signal(syscall.SIGTERM)
	if err := c.awaitExit(); err != nil {
		return fmt.Errorf("stopping the controller: %w\n%s", err, c.tail(""))
	}
	return nil
}

// faults returns the first report of the race detector, if there is one.
func (c *Controller) faults() error {
	if _, report, found := strings.Cut(c.Log(), "WARNING: DATA RACE"); found {
		report, _, _ = strings.Cut(report, "==================")
		return fmt.Errorf("the controller has a data race:%s", report)
	}
	return nil
}

// tail returns the end of the log, less the routine lines that do not hold about.
func (c *Controller) tail(about string) string {
	if c.deployed {
		return deployment{c.installed}.describe()
	}
	lines, _ := c.log.snapshot()
	lines = slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		return strings.Contains(line, `"namespace":"`) && !strings.Contains(line, about)
	})
	return strings.Join(lines[max(0, len(lines)-150):], "\n")
}
