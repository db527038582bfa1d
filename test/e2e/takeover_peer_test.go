//go:build peer

package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/simnode"
)

// TestPeerTakeover hands work from the real Argo controller to Sluice and back, with Argo's CRDs and only its role.
func TestPeerTakeover(t *testing.T) {
	cluster := startPeerCluster(t)
	t.Run("from Argo", func(t *testing.T) {
		p := beginTakeover(t, cluster, takeoverNamespace, peerArgo)
		if *peerRecord {
			p.record()
		}
		p.handTo(peerSluice)
	})
	t.Run("back to Argo", func(t *testing.T) {
		// The setting has Argo remove the finalizers of Sluice's pods.
		beginTakeover(t, cluster, "way-back", peerSluice).handTo(peerArgo, "ARGO_POD_STATUS_CAPTURE_FINALIZER=true")
	})
}

type peerTakeover struct {
	*takeover

	env       *peerEnv
	first     peerName
	stopFirst func()
}

// beginTakeover returns once the first controller has all the work in flight.
func beginTakeover(t *testing.T, cluster *localcluster.Cluster, namespace string, first peerName) *peerTakeover {
	p := &peerTakeover{takeover: &takeover{t: t, client: cluster.Client, namespace: namespace}, first: first}
	p.env = newPeerEnv(t, cluster, namespace, p.script)
	p.end = func(pod string, outcome simnode.Outcome) {
		require.NoError(t, p.env.node.End(t.Context(), namespace, pod, outcome))
	}
	p.stopFirst = p.env.start(first)
	p.env.waitLeader(first)
	_, err := cluster.Apply(t.Context(), namespace, readFile(t, takeoverWork))
	require.NoError(t, err)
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
func (p *peerTakeover) record() {
	text := []byte("# The work of work.yaml in flight, as Argo v4.1.2 left it. Written by `make peer-test RECORD=true`.\n")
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
