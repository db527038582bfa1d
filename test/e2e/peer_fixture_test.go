//go:build peer

package e2e

import (
	"bytes"
	"flag"
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/internal/localcluster/tether"
	"sluice.dev/sluice/test/e2e/harness"
)

var (
	peerBinary = flag.String("peer", "", "Argo's workflow-controller")
	peerCRDs   = flag.String("peer-crds", "", "the folder of Argo's CRDs")
	peerRole   = flag.String("peer-role", "", "the file of the Role of Argo's namespaced install")
	peerRecord = flag.Bool("record", false, "rewrite the files in testdata that say what Argo does")
)

// peerName is one of the two controllers, and its identity in the lease.
type peerName string

const (
	peerArgo   peerName = "argo"
	peerSluice peerName = "sluice"
)

// startPeerCluster starts a cluster with Argo's CRDs, which lasts as long as the test.
func startPeerCluster(t *testing.T) *localcluster.Cluster {
	t.Helper()
	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	reachable := func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }
	require.False(t, slices.ContainsFunc(interfaces, reachable),
		"Argo listens on every interface: run this in a network namespace, as `make peer-test` does")
	cluster, err := localcluster.Start(t.Context(), localcluster.Options{CRDs: os.DirFS(*peerCRDs)})
	require.NoError(t, err)
	t.Cleanup(cluster.Stop)
	return cluster
}

// peerEnv is a namespace that is set up as Argo's namespaced install leaves it, with a simulated node.
// Either controller can run in it, with only Argo's role.
type peerEnv struct {
	t          *testing.T
	cluster    *localcluster.Cluster
	namespace  string
	node       *simnode.Node
	kubeconfig string
}

// newPeerEnv takes the script that decides each pod's outcome. Nil reads the pod's annotations.
func newPeerEnv(t *testing.T, cluster *localcluster.Cluster, namespace string, script func(*corev1.Pod) simnode.Outcome) *peerEnv {
	t.Helper()
	require.NoError(t, cluster.CreateNamespace(t.Context(), namespace))
	_, err := cluster.Apply(t.Context(), namespace, append(readFile(t, *peerRole), `
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: argo}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: workflow-controller-configmap}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: argo},
 roleRef: {kind: Role, name: argo-role}, subjects: [{kind: ServiceAccount, name: argo}]}`...))
	require.NoError(t, err)
	config, err := cluster.ServiceAccountConfig(t.Context(), namespace, "argo")
	require.NoError(t, err)
	e := &peerEnv{t: t, cluster: cluster, namespace: namespace}
	e.kubeconfig, err = cluster.KubeconfigFor(config, namespace)
	require.NoError(t, err)
	e.node, err = simnode.Start(t.Context(), cluster.Config(), simnode.Options{Namespace: namespace, Script: script, Argo: true})
	require.NoError(t, err)
	t.Cleanup(e.node.Stop)
	return e
}

// start runs a controller until stop is called or the test ends. Argo's ports are fixed, so only one of it can run.
func (e *peerEnv) start(name peerName, env ...string) (stop func()) {
	e.t.Helper()
	command := exec.Command(*peerBinary, "--namespaced", "--kubeconfig", e.kubeconfig)
	command.Env = append([]string{
		"LEADER_ELECTION_IDENTITY=" + string(name), "LEADER_ELECTION_LEASE_DURATION=9s", "LEADER_ELECTION_RENEW_DEADLINE=7s",
		"LEADER_ELECTION_RETRY_PERIOD=1s",
	}, env...)
	if name == peerSluice {
		command = &exec.Cmd{Path: harness.Build(e.t, "workflow-controller"), Args: command.Args, Env: command.Env}
		command.Args = append(command.Args, "--health-address=127.0.0.1:0", "--metrics-address=127.0.0.1:0")
	} else {
		command.Env = append(command.Env, "DEFAULT_REQUEUE_TIME=1s")
	}
	log := new(bytes.Buffer)
	command.Stdout, command.Stderr = log, log
	process, err := tether.Start(command)
	require.NoError(e.t, err)
	stop = func() {
		process.Signal(syscall.SIGTERM)
		<-process.Done()
	}
	e.t.Cleanup(func() {
		stop()
		if e.t.Failed() || name == peerSluice && testing.Verbose() {
			e.t.Logf("log of %s:\n%s", name, log.Bytes()[max(0, log.Len()-16<<10):])
		}
	})
	return stop
}

func (e *peerEnv) waitLease(what string, done func(holder peerName) bool) {
	e.t.Helper()
	clustertest.WaitFor(e.t, what, e.cluster.Kube.CoordinationV1().Leases(e.namespace), "workflow-controller",
		func(lease *coordinationv1.Lease) bool {
			return done(peerName(ptr.Deref(lease.Spec.HolderIdentity, "")))
		})
}

func (e *peerEnv) waitLeader(name peerName) {
	e.t.Helper()
	e.waitLease(string(name)+" to lead", func(holder peerName) bool { return holder == name })
}
