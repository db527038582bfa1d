package localcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/localcluster/tether"
)

// ServiceIP is the address of the Service named kubernetes. The API server's certificate is valid for it.
const ServiceIP = "10.96.0.1"

const (
	startTimeout = 3 * time.Minute
	// startPoll paces the questions to a server that cannot be watched yet.
	startPoll = 50 * time.Millisecond
)

// apiServer is a kube-apiserver process that can be killed and started again.
type apiServer struct {
	binary  string
	flags   []string
	logPath string
	port    *reservedPort

	mu      sync.Mutex
	process *tether.Process
}

func newAPIServer(binary, dir, etcdURL string, options Options) (*apiServer, error) {
	port, err := reservePort(options.Port)
	if err != nil {
		return nil, fmt.Errorf("reserving a port on loopback: %w", err)
	}
	file := func(name string) string { return filepath.Join(dir, name) }
	flags := []string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--secure-port=" + strconv.Itoa(port.number),
		"--permit-port-sharing",
		"--tls-cert-file=" + file(servingFile),
		"--tls-private-key-file=" + file(servingFile),
		"--anonymous-auth=false",
		"--token-auth-file=" + file(tokenFile),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + file(signingKeyFile),
		"--service-account-signing-key-file=" + file(signingKeyFile),
		"--kubelet-certificate-authority=" + file(authorityFile),
		"--kubelet-client-certificate=" + file(nodeClientFile),
		"--kubelet-client-key=" + file(nodeClientFile),
		"--kubelet-preferred-address-types=Hostname,InternalIP",
		"--service-cluster-ip-range=10.96.0.0/24",
		"--endpoint-reconciler-type=none",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--allow-privileged",
		"--profiling=false",
	}
	return &apiServer{binary: binary, flags: append(flags, options.APIServerFlags...), logPath: file("kube-apiserver.log"), port: port}, nil
}

func (s *apiServer) url() string { return "https://127.0.0.1:" + strconv.Itoa(s.port.number) }

func (s *apiServer) start(ctx context.Context, client rest.Interface) error {
	process, err := s.spawn()
	if err != nil {
		return fmt.Errorf("starting %s: %w", s.binary, err)
	}
	err = wait.PollUntilContextTimeout(ctx, startPoll, startTimeout, false, func(ctx context.Context) (bool, error) {
		select {
		case <-process.Done():
			return false, fmt.Errorf("it exited: %w", process.Wait())
		default:
			return client.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() == nil, nil
		}
	})
	if err == nil {
		return nil
	}
	s.kill()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%s did not become ready: %w; its log ends:\n%s", s.binary, err, s.logTail())
}

func (s *apiServer) spawn() (*tether.Process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		return nil, errors.New("it is already running")
	}
	log, err := os.OpenFile(s.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(s.binary, s.flags...)
	cmd.Stdout, cmd.Stderr = log, log
	// The server shares a few cores with all else, so it trades memory for less collecting.
	// It gets no proxy settings: it talks to loopback only.
	cmd.Env = []string{"GOGC=300", "GOMEMLIMIT=8GiB"}
	s.process, err = tether.Start(cmd)
	return s.process, err
}

// kill skips the graceful shutdown, which waits a minute for open watches and protects nothing here.
func (s *apiServer) kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		s.process.Kill()
		s.process = nil
	}
}

func (s *apiServer) close() {
	s.kill()
	s.port.release()
}

func (s *apiServer) logTail() string {
	log, err := os.ReadFile(s.logPath)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}
