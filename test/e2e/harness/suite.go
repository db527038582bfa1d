// Package harness gives each end-to-end test a namespace, a node and a controller process on one shared cluster.
package harness

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/clientcmd"

	"sluice.dev/sluice/internal/agent"
	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/testbed"
	"sluice.dev/sluice/internal/artifact/transfer"
	"sluice.dev/sluice/internal/database/dbtest"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/housekeeping"
	"sluice.dev/sluice/internal/localcluster/localnode"
	"sluice.dev/sluice/internal/localcluster/tether"
)

// KubeconfigVariable names the kubeconfig of an existing cluster to test on. KUBECONFIG is never read.
const KubeconfigVariable = "SLUICE_E2E_KUBECONFIG"

// suite is what all tests share. Its parts start when a test first needs them.
type suite struct {
	client *localcluster.Client
	// local is nil on an existing cluster.
	local      *localcluster.Cluster
	kubeconfig string
	dir        string

	// sharedControllers has a process under false, and a Deployment under true.
	sharedControllers map[bool]func() (*Controller, error)
}

var (
	theSuite = sync.OnceValues(startSuite)

	teardownMu sync.Mutex
	teardown   []func() error
)

func atExit(undo func() error) {
	teardownMu.Lock()
	defer teardownMu.Unlock()
	teardown = append(teardown, undo)
}

// Main runs the tests, then ends what they shared. It returns the exit code.
func Main(m *testing.M) int {
	localnode.Dispatch(localnode.Program{Name: testbed.PluginProgram, Main: testbed.PluginMain},
		localnode.Program{Name: artifact.Binary, Main: transfer.Main}, localnode.Program{Name: task.Binary, Main: agent.Main})
	// Tests mostly wait, so more run at once than there are cores, unless the command line says otherwise.
	_ = flag.Set("test.parallel", "6")
	code := m.Run()
	dbtest.StopShared()
	for _, undo := range slices.Backward(teardown) {
		if err := undo(); err != nil {
			fmt.Fprintln(os.Stderr, "FAIL:", err)
			code = 1
		}
	}
	return code
}

func startSuite() (*suite, error) {
	dir, err := tether.MkdirTemp("", "sluice-e2e-")
	if err != nil {
		return nil, err
	}
	atExit(dir.Remove)
	s := &suite{dir: dir.Path, kubeconfig: os.Getenv(KubeconfigVariable)}
	s.sharedControllers = map[bool]func() (*Controller, error){}
	for _, deployed := range []bool{false, true} {
		s.sharedControllers[deployed] = sync.OnceValues(func() (*Controller, error) { return s.startSharedController(deployed) })
	}
	if s.kubeconfig != "" {
		return s, s.connect()
	}
	return s, s.startLocalCluster()
}

func (s *suite) startLocalCluster() (err error) {
	if s.local, err = localcluster.Start(context.Background(), localcluster.Options{Progress: os.Stderr}); err != nil {
		return err
	}
	atExit(func() error { s.local.Stop(); return nil })
	s.client, s.kubeconfig = s.local.Client, s.local.Kubeconfig
	stop, err := housekeeping.Start(context.Background(), s.local.Config())
	if err == nil {
		atExit(func() error { stop(); return nil })
	}
	return err
}

func (s *suite) connect() error {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: s.kubeconfig}
	file, err := rules.Load()
	if err != nil {
		return fmt.Errorf("%s: %w", KubeconfigVariable, err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return fmt.Errorf("%s: %w", KubeconfigVariable, err)
	}
	if s.client, err = localcluster.Connect(config); err != nil {
		return err
	}
	return s.client.EnsureCRDs(context.Background())
}

// startSharedController starts a cluster-wide controller. Its instance ID keeps it off the workflows of
// tests that have a controller of their own.
func (s *suite) startSharedController(deployed bool) (*Controller, error) {
	ctx, namespace := context.Background(), "e2e-shared-"+rand.String(6)
	installed, err := s.install(ctx, ClusterWide, namespace, namespace)
	atExit(installed.remove)
	if err != nil {
		return nil, err
	}
	if _, err := s.client.ApplyObject(ctx, namespace, configObject(map[string]string{"instanceID": namespace})); err != nil {
		return nil, err
	}
	controller, err := s.newController(ctx, installed, Options{deployed: deployed})
	if err != nil {
		return nil, err
	}
	if deployed {
		return controller, deployment{installed}.start(controller.Args, nil)
	}
	if err := controller.spawn(); err != nil {
		return nil, err
	}
	atExit(func() error { return errors.Join(controller.terminate(), controller.faults()) })
	return controller, controller.awaitReady()
}
