//go:build peer

package e2e

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/simnode"
)

// The tests hand work from the real Argo controller to Sluice and back, with Argo's CRDs and only its role.

func TestPeerTakeoverV4(t *testing.T) {
	cluster := startPeerCluster(t, peerV4)
	t.Run("from Argo", func(t *testing.T) {
		p := beginTakeover(newPeerEnv(t, cluster, peerV4, recordedNamespace), peerArgo, readWork(t))
		p.record(leftByArgoV4)
		p.handTo(peerSluice)
	})
	t.Run("back to Argo", func(t *testing.T) { handBack(newPeerEnv(t, cluster, peerV4, "way-back")) })
}

func TestPeerTakeoverV3(t *testing.T) {
	cluster := startPeerCluster(t, peerV3)
	t.Run("from Argo, with singular locks", func(t *testing.T) {
		p := beginTakeover(newPeerEnv(t, cluster, peerV3, recordedNamespace), peerArgo, singularLocks(t, readWork(t)))
		p.record(leftByArgoV3)
		p.handTo(peerSluice)
	})
	t.Run("from Argo, with the old names of pods", func(t *testing.T) {
		beginTakeover(newPeerEnv(t, cluster, peerV3, "old-names"), peerArgo, readWork(t), "POD_NAMES=v1").handTo(peerSluice)
	})
	t.Run("back to Argo", func(t *testing.T) { handBack(newPeerEnv(t, cluster, peerV3, "way-back")) })
}

func handBack(e *peerEnv) {
	// The setting has Argo remove the finalizers of Sluice's pods.
	beginTakeover(e, peerSluice, readWork(e.t)).handTo(peerArgo, "ARGO_POD_STATUS_CAPTURE_FINALIZER=true")
}

type peerTakeover struct {
	*takeover

	env       *peerEnv
	first     peerName
	stopFirst func()
}

// beginTakeover returns once the first controller has all the work in flight.
func beginTakeover(e *peerEnv, first peerName, work string, env ...string) *peerTakeover {
	p := &peerTakeover{takeover: &takeover{t: e.t, client: e.cluster.Client, namespace: e.namespace}, env: e, first: first}
	e.startNode(p.script)
	p.end = func(pod string, outcome simnode.Outcome) {
		require.NoError(e.t, e.node.End(e.t.Context(), e.namespace, pod, outcome))
	}
	p.stopFirst = e.start(first, env...)
	e.waitLeader(first)
	e.apply(work)
	p.waitStored()
	return p
}

// handTo has both controllers run for a while, as in a rolling update. The newcomer must leave the lease alone.
func (p *peerTakeover) handTo(next peerName, env ...string) {
	p.handOver(func() {
		p.env.start(next, env...)
		renewals := 0
		p.env.waitLease(string(p.first)+" to renew", func(holder peerName) bool {
			require.Equal(p.t, p.first, holder)
			renewals++
			return renewals > 3
		})
		p.over.Store(true)
		p.stopFirst()
	}, func() { p.env.waitLeader(next) })
}

// waitStored waits until the workflows' statuses show the pods in flight, and every waiter.
func (p *peerTakeover) waitStored() {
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
func (p *peerTakeover) record(path string) {
	if !*peerRecord {
		return
	}
	container := func(name string) any { return map[string]any{"name": name, "image": "tool"} }
	p.env.record(path, "The work of work.yaml in flight, as "+p.env.version.title+" left it.", func(object *unstructured.Unstructured) {
		if object.GetKind() == "Pod" {
			object.Object["spec"] = map[string]any{
				"restartPolicy": "Never", "schedulerName": simnode.Name,
				"initContainers": []any{container("init")}, "containers": []any{container("wait"), container("main")},
			}
		}
	}, v1alpha1.ResourceWorkflows, v1alpha1.ResourceWorkflowTaskResults, "pods")
}

// record writes the namespace's objects in the form that restore reads. A pod's status is left to the simulated node.
func (e *peerEnv) record(path, heading string, trim func(*unstructured.Unstructured), resources ...string) {
	text := []byte("# " + heading + " Written by `make peer-test RECORD=true`.\n")
	for _, resource := range resources {
		kind := v1alpha1.GroupVersion.WithResource(resource)
		if resource == "pods" || resource == "configmaps" {
			kind = corev1.SchemeGroupVersion.WithResource(resource)
		}
		list, err := e.cluster.Dynamic.Resource(kind).Namespace(e.namespace).List(e.t.Context(), metav1.ListOptions{})
		require.NoError(e.t, err)
		for _, object := range list.Items {
			for _, field := range []string{"namespace", "resourceVersion", "generation", "creationTimestamp", "managedFields", "ownerReferences"} {
				unstructured.RemoveNestedField(object.Object, "metadata", field)
			}
			if resource == "pods" {
				delete(object.Object, "status")
			}
			trim(&object)
			document, err := yaml.Marshal(object.Object)
			require.NoError(e.t, err)
			text = append(append(text, "---\n"...), document...)
		}
	}
	require.NoError(e.t, os.WriteFile(path, text, 0o644))
}

// TestPeerRelease records what the last release stores, for TestTakingOverWhatTheReleaseLeft.
func TestPeerRelease(t *testing.T) {
	if !*peerRecord || *peerReleased == "" {
		t.Skip("needs -record and -released")
	}
	e := newPeerEnv(t, startPeerCluster(t, peerV4), peerV4, recordedNamespace)
	// Argo's role cannot write a cache.
	e.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: caches},
		rules: [{apiGroups: [""], resources: [configmaps], verbs: [create, update, patch]}]}`)
	e.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: caches},
		roleRef: {kind: Role, name: caches}, subjects: [{kind: ServiceAccount, name: argo}]}`)
	e.startNode(nil)
	stop := e.start(peerRelease)
	e.waitLeader(peerRelease)
	workflows := e.cluster.Argo.Workflows(e.namespace)
	holders, waiters, _ := strings.Cut(string(readFile(t, releasedWork)), "# Waiters\n")
	e.apply(holders)
	clustertest.Wait(t, "the holders", workflows, metav1.ListOptions{}, func(all []*v1alpha1.Workflow) bool {
		return len(all) == 6 && !slices.ContainsFunc(all, func(w *v1alpha1.Workflow) bool {
			running := func(node *v1alpha1.NodeStatus) bool {
				return node.Type == v1alpha1.NodeTypePod && node.Phase == v1alpha1.NodeRunning
			}
			return !w.Status.Phase.Completed() && w.Status.CompressedNodes == "" && !slices.ContainsFunc(slices.Collect(maps.Values(w.Status.Nodes)), running)
		})
	})
	e.apply(waiters)
	clustertest.Wait(t, "the waiters", workflows, metav1.ListOptions{}, func(all []*v1alpha1.Workflow) bool {
		return !slices.ContainsFunc(all, func(w *v1alpha1.Workflow) bool { return w.Status.Phase == "" })
	})
	clustertest.WaitFor(t, "an active run", e.cluster.Argo.CronWorkflows(e.namespace), "nightly",
		func(c *v1alpha1.CronWorkflow) bool { return len(c.Status.Active) == 1 })
	clustertest.WaitFor(t, "the cache", e.cluster.Kube.CoreV1().ConfigMaps(e.namespace), "cache",
		func(cache *corev1.ConfigMap) bool { return len(cache.Data) == 1 })
	stop()
	e.record(leftByRelease, "The work of released-work.yaml in flight, as Sluice's first release left it.", func(*unstructured.Unstructured) {},
		"configmaps", v1alpha1.ResourceCronWorkflows, v1alpha1.ResourceWorkflows, v1alpha1.ResourceWorkflowTaskResults, "pods")
}
