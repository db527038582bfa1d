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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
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
	peerRecord = flag.Bool("record", false, "rewrite "+takeoverState)
)

// TestPeerTakeover hands work from the real Argo controller to Sluice and back, with Argo's CRDs and only its role.
func TestPeerTakeover(t *testing.T) {
	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	require.False(t, slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }),
		"Argo listens on every interface: run this in a network namespace, as `make takeover` does")
	cluster, err := localcluster.Start(t.Context(), localcluster.Options{CRDs: os.DirFS(*peerCRDs)})
	require.NoError(t, err)
	defer cluster.Stop()

	for _, c := range []struct{ namespace, from, to string }{{takeoverNamespace, "argo", "sluice"}, {"way-back", "sluice", "argo"}} {
		t.Run(c.from+" to "+c.to, func(t *testing.T) {
			p := installPeers(t, cluster, c.namespace)
			stop := p.start(c.from)
			p.waitLeader(c.from)
			work, err := os.ReadFile(takeoverWork)
			require.NoError(t, err)
			_, err = cluster.Apply(t.Context(), c.namespace, work)
			require.NoError(t, err)
			p.waitStored()
			if *peerRecord && c.from == "argo" {
				p.record()
			}
			p.handOver(func() {
				// Both run for a while, as in a rolling update. The newcomer must leave the lease alone.
				p.start(c.to)
				p.waitRenewals(c.from, 3)
				p.over.Store(true)
				stop()
			}, func() { p.waitLeader(c.to) })
		})
	}
}

type peers struct {
	*takeover

	kubeconfig string
}

func installPeers(t *testing.T, cluster *localcluster.Cluster, namespace string) *peers {
	require.NoError(t, cluster.CreateNamespace(t.Context(), namespace))
	role, err := os.ReadFile(*peerRole)
	require.NoError(t, err)
	_, err = cluster.Apply(t.Context(), namespace, append(role, `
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
	p := &peers{takeover: &takeover{t: t, client: cluster.Client, namespace: namespace}}
	p.kubeconfig, err = cluster.KubeconfigFor(config, namespace)
	require.NoError(t, err)
	node, err := simnode.Start(t.Context(), cluster.Config(), simnode.Options{Namespace: namespace, Script: p.script, Argo: true})
	require.NoError(t, err)
	t.Cleanup(node.Stop)
	p.end = func(pod string, outcome simnode.Outcome) {
		require.NoError(t, node.End(t.Context(), namespace, pod, outcome))
	}
	return p
}

// start runs one of the two controllers, and returns the function that stops it.
func (p *peers) start(name string) (stop func()) {
	command := exec.Command(*peerBinary, "--namespaced", "--kubeconfig", p.kubeconfig)
	command.Env = []string{
		"LEADER_ELECTION_IDENTITY=" + name, "LEADER_ELECTION_LEASE_DURATION=6s", "LEADER_ELECTION_RENEW_DEADLINE=4s",
		"LEADER_ELECTION_RETRY_PERIOD=1s",
	}
	switch {
	case name == "sluice":
		command.Path = harness.Build(p.t, "workflow-controller")
		command.Args = append(command.Args, "--health-address=127.0.0.1:0", "--metrics-address=127.0.0.1:0")
	case p.namespace == takeoverNamespace:
		command.Env = append(command.Env, "DEFAULT_REQUEUE_TIME=1s")
	default: // On the way back, this has Argo remove the finalizers of Sluice's pods.
		command.Env = append(command.Env, "DEFAULT_REQUEUE_TIME=1s", "ARGO_POD_STATUS_CAPTURE_FINALIZER=true")
	}
	log := new(bytes.Buffer)
	command.Stdout, command.Stderr = log, log
	process, err := tether.Start(command)
	require.NoError(p.t, err)
	stop = func() {
		process.Signal(syscall.SIGTERM)
		<-process.Done()
	}
	p.t.Cleanup(func() {
		stop()
		if p.t.Failed() || name == "sluice" && testing.Verbose() {
			p.t.Logf("log of %s:\n%s", name, log.Bytes()[max(0, log.Len()-16<<10):])
		}
	})
	return stop
}

func (p *peers) waitLease(what string, done func(*coordinationv1.Lease) bool) {
	clustertest.WaitFor(p.t, what, p.client.Kube.CoordinationV1().Leases(p.namespace), "workflow-controller", done)
}

func (p *peers) waitLeader(name string) {
	p.waitLease(name+" to lead", func(lease *coordinationv1.Lease) bool { return ptr.Deref(lease.Spec.HolderIdentity, "") == name })
}

func (p *peers) waitRenewals(leader string, count int) {
	p.waitLease(leader+" to renew", func(lease *coordinationv1.Lease) bool {
		require.Equal(p.t, leader, ptr.Deref(lease.Spec.HolderIdentity, ""))
		count--
		return count < 0
	})
}

// waitStored waits until the workflows' statuses show the pods in flight, and every waiter.
func (p *peers) waitStored() {
	held := len(p.held())
	clustertest.Wait(p.t, "the statuses", p.client.Argo.Workflows(p.namespace), metav1.ListOptions{}, func(all []*v1alpha1.Workflow) bool {
		running := 0
		for _, workflow := range all {
			if workflow.Status.Phase == "" {
				return false
			}
			for _, node := range workflow.Status.Nodes {
				if node.Type == v1alpha1.NodeTypePod && node.Phase == v1alpha1.NodeRunning {
					running++
				}
			}
		}
		return running == held
	})
}

// record saves the workflows whole, and of pods and task results what a controller reads.
func (p *peers) record() {
	text := []byte("# The work of work.yaml in flight, as Argo v4.1.2 left it. Written by `make takeover RECORD=true`.\n")
	for _, resource := range []string{v1alpha1.ResourceWorkflows, v1alpha1.ResourceWorkflowTaskResults, "pods"} {
		kind := v1alpha1.GroupVersion.WithResource(resource)
		if resource == "pods" {
			kind = corev1.SchemeGroupVersion.WithResource(resource)
		}
		list, err := p.client.Dynamic.Resource(kind).Namespace(p.namespace).List(p.t.Context(), metav1.ListOptions{})
		require.NoError(p.t, err)
		for _, object := range list.Items {
			document, err := yaml.Marshal(portable(object))
			require.NoError(p.t, err)
			text = append(append(text, "---\n"...), document...)
		}
	}
	require.NoError(p.t, os.WriteFile(takeoverState, text, 0o644))
}

func portable(object unstructured.Unstructured) map[string]any {
	name, labels, annotations := object.GetName(), object.GetLabels(), object.GetAnnotations()
	delete(object.Object, "metadata")
	object.SetName(name)
	object.SetLabels(labels)
	object.SetAnnotations(annotations)
	if object.GetKind() == "Pod" {
		container := func(name string) any { return map[string]any{"name": name, "image": "tool"} }
		delete(object.Object, "status")
		object.Object["spec"] = map[string]any{
			"restartPolicy": "Never", "schedulerName": simnode.Name,
			"initContainers": []any{container("init")}, "containers": []any{container("wait"), container("main")},
		}
	}
	return object.Object
}
