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
	peerV4       = newPeerVersion("peer", "Argo v4.1.2")
	peerV3       = newPeerVersion("peer-v3", "Argo v3.7.18")
	peerReleased = flag.String("released", "", "the workflow-controller of Sluice's last release")
	peerRecord   = flag.Bool("record", false, "rewrite the files in testdata that say what Argo does")
)

// peerVersion is the parts of a release of Argo.
type peerVersion struct {
	flag, title        string
	binary, crds, role *string
}

func newPeerVersion(name, title string) peerVersion {
	return peerVersion{
		flag: name, title: title,
		binary: flag.String(name, "", "the workflow-controller of "+title),
		crds:   flag.String(name+"-crds", "", "the folder of the CRDs of "+title),
		role:   flag.String(name+"-role", "", "the file of the Role of the namespaced install of "+title),
	}
}

// peerName is one of the controllers, and its identity in the lease.
type peerName string

const (
	peerArgo    peerName = "argo"
	peerSluice  peerName = "sluice"
	peerRelease peerName = "release"
)

func requireOwnNetwork(t *testing.T) {
	t.Helper()
	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	reachable := func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }
	require.False(t, slices.ContainsFunc(interfaces, reachable),
		"Argo listens on every interface: run this in a network namespace, as `make peer-test` does")
}

// startPeerCluster starts a cluster with Argo's CRDs, which lasts as long as the test.
func startPeerCluster(t *testing.T, version peerVersion) *localcluster.Cluster {
	t.Helper()
	if *version.binary == "" {
		t.Skipf("needs %s: -%s is not set", version.title, version.flag)
	}
	requireOwnNetwork(t)
	cluster, err := localcluster.Start(t.Context(), localcluster.Options{CRDs: os.DirFS(*version.crds)})
	require.NoError(t, err)
	t.Cleanup(cluster.Stop)
	return cluster
}

// peerEnv is a namespace that is set up as Argo's namespaced install leaves it.
// Either controller can run in it, with only Argo's role.
type peerEnv struct {
	t         *testing.T
	cluster   *localcluster.Cluster
	version   peerVersion
	namespace string
	// args are added to the command line of the controllers that start from then on.
	args       []string
	node       *simnode.Node
	kubeconfig string
}

func newPeerEnv(t *testing.T, cluster *localcluster.Cluster, version peerVersion, namespace string) *peerEnv {
	t.Helper()
	require.NoError(t, cluster.CreateNamespace(t.Context(), namespace))
	_, err := cluster.Apply(t.Context(), namespace, append(readFile(t, *version.role), `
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
	e := &peerEnv{t: t, cluster: cluster, version: version, namespace: namespace}
	e.kubeconfig, err = cluster.KubeconfigFor(config, namespace)
	require.NoError(t, err)
	return e
}

// startNode takes the script that decides each pod's outcome. Nil reads the pod's annotations.
func (e *peerEnv) startNode(script func(*corev1.Pod) simnode.Outcome) {
	e.t.Helper()
	node, err := simnode.Start(e.t.Context(), e.cluster.Config(), simnode.Options{Namespace: e.namespace, Script: script, Argo: true})
	require.NoError(e.t, err)
	e.t.Cleanup(node.Stop)
	e.node = node
}

func (e *peerEnv) apply(manifest string) {
	e.t.Helper()
	_, err := e.cluster.Apply(e.t.Context(), e.namespace, []byte(manifest))
	require.NoError(e.t, err)
}

// start runs a controller until stop is called or the test ends. Argo's ports are fixed, so only one of it can run.
func (e *peerEnv) start(name peerName, env ...string) (stop func()) {
	e.t.Helper()
	binary, args := *e.version.binary, append([]string{"--namespaced", "--kubeconfig", e.kubeconfig}, e.args...)
	switch name {
	case peerArgo:
		env = append([]string{"DEFAULT_REQUEUE_TIME=1s"}, env...)
	case peerSluice:
		binary = harness.Build(e.t, "workflow-controller")
	case peerRelease:
		binary = *peerReleased
	}
	if name != peerArgo {
		args = append(args, "--health-address=127.0.0.1:0", "--metrics-address=127.0.0.1:0")
	}
	command := exec.Command(binary, args...)
	command.Env = append([]string{
		"LEADER_ELECTION_IDENTITY=" + string(name), "LEADER_ELECTION_LEASE_DURATION=9s", "LEADER_ELECTION_RENEW_DEADLINE=7s",
		"LEADER_ELECTION_RETRY_PERIOD=1s",
	}, env...)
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
