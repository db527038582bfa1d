// Package localnode plays the scheduler and the kubelet of a local cluster. It pulls no images:
// each container's command runs on the host, with its environment, volumes, signals and logs.
package localnode

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/artifact/localstore"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/podlife"
	"sluice.dev/sluice/internal/localcluster/sandbox"
	"sluice.dev/sluice/internal/localcluster/tether"
)

const (
	// maxPods run at once, as on a kubelet. The others stay Pending.
	maxPods = 110
	// minGrace is what a pod gets after SIGTERM even when it is deleted by force.
	minGrace = 2 * time.Second
	loopback = "127.0.0.1"
)

// Options configure a node. The zero value is ready to use.
type Options struct {
	// Namespace limits the node to one namespace.
	Namespace string
	// HostNetwork lets commands reach all that this machine can, not just the API server.
	HostNetwork bool
	// NoSandbox does without bubblewrap.
	NoSandbox bool
	// Artifacts gives the node an embedded store, whose Secret its pods find in every namespace.
	// To use it they need workflow-artifacts among the programs of [Dispatch].
	Artifacts bool
	// OnLog is called with each line that a container prints, before the container is seen to end.
	OnLog func(pod *corev1.Pod, container, line string)
}

// Node is a running local node.
type Node struct {
	options Options
	name    string
	cluster *localcluster.Cluster
	runner  *sandbox.Runner
	dir     *tether.Dir
	store   *localstore.Server
	server  *http.Server
	pods    cache.SharedIndexInformer
	queue   workqueue.TypedRateLimitingInterface[string]
	slots   chan struct{}

	cancel  context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	runs map[string]*podRun
}

// Start returns once the node watches pods. It runs until Stop.
func Start(ctx context.Context, cluster *localcluster.Cluster, options Options) (*Node, error) {
	n := &Node{options: options, name: "local", cluster: cluster, slots: make(chan struct{}, maxPods), runs: map[string]*podRun{}}
	if options.Namespace != "" {
		n.name += "-" + options.Namespace
	}
	address, err := url.Parse(cluster.Config().Host)
	if err != nil {
		return nil, err
	}
	if n.dir, err = tether.MkdirTemp(cluster.Dir, "node-"); err != nil {
		return nil, err
	}
	if err := n.startRunner(address.Host); err != nil {
		n.removeFiles()
		return nil, err
	}
	if err := n.start(ctx); err != nil {
		n.Stop()
		return nil, fmt.Errorf("starting the local node: %w", err)
	}
	return n, nil
}

func (n *Node) startRunner(apiServer string) (err error) {
	options := sandbox.Options{APIServer: apiServer, HostNetwork: n.options.HostNetwork, Plain: n.options.NoSandbox}
	if n.options.Artifacts {
		if n.store, err = localstore.Start(filepath.Join(n.dir.Path, "store")); err != nil {
			return fmt.Errorf("starting the artifact store: %w", err)
		}
		options.Store = n.store.Address
	}
	n.runner, err = sandbox.New(options)
	return err
}

func (n *Node) start(ctx context.Context) error {
	var life context.Context
	life, n.cancel = context.WithCancel(context.WithoutCancel(ctx))
	n.pods = podlife.NewInformer(n.cluster.Kube.CoreV1().Pods(n.options.Namespace), &corev1.Pod{}, nil)
	n.queue = podlife.NewQueue[string]()
	n.running.Go(func() { podlife.Work(life, n.queue, 4, n.sync) })
	if err := n.register(ctx); err != nil {
		return err
	}
	if err := podlife.Enqueue(n.pods, n.queue.Add); err != nil {
		return err
	}
	n.running.Go(func() { n.pods.RunWithContext(life) })
	if !cache.WaitFor(ctx, "", n.pods.HasSyncedChecker()) {
		return context.Cause(ctx)
	}
	return nil
}

// Stop ends the node and every command that it runs, after a short grace.
func (n *Node) Stop() {
	n.cancel()
	if n.server != nil {
		_ = n.server.Close()
	}
	n.running.Wait()
	n.runner.Close()
	n.removeFiles()
}

func (n *Node) removeFiles() {
	if n.store != nil {
		n.store.Close()
	}
	_ = n.dir.Remove() // The cluster's folder holds it, and is removed too.
}

// Store returns the embedded artifact store, or nil.
func (n *Node) Store() *localstore.Server { return n.store }

// Sandboxed reports whether commands run under bubblewrap.
func (n *Node) Sandboxed() bool { return n.runner.WhyPlain() == nil }

// Notice tells a user how this node runs pods.
func (n *Node) Notice() string {
	const notice = "The local node pulls no images: each command runs on this machine"
	switch {
	case !n.Sandboxed():
		return fmt.Sprintf("%s.\nWARNING: bubblewrap is not in use (%v). Commands run with your rights, files and network,\n"+
			"and volumes are not mounted: only an argument or variable that is a path in one is redirected.", notice, n.runner.WhyPlain())
	case n.options.HostNetwork:
		return notice + ", with its files read-only and with its network."
	}
	return notice + ", with its files read-only and no network."
}

func (n *Node) sync(ctx context.Context, key string) error {
	item, _, _ := n.pods.GetStore().GetByKey(key) // A store in memory does not fail.
	pod, _ := item.(*corev1.Pod)
	n.dropStale(key, pod)
	var err error
	switch {
	case pod == nil:
	case pod.Spec.NodeName == "" && schedulable(pod):
		err = podlife.Bind(ctx, n.cluster.Kube.CoreV1(), pod, n.name)
	case pod.Spec.NodeName != n.name:
	case podlife.Ended(pod):
		if run := n.lookUp(key); run != nil {
			run.stop(minGrace, false) // Somebody else may have ended it.
		}
		err = podlife.ConfirmDeletion(ctx, n.cluster.Kube.CoreV1(), pod)
	default:
		err = n.steer(ctx, key, pod, n.runOf(ctx, key, pod))
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // The pod has changed, so another event is on its way.
	}
	return err
}

func schedulable(pod *corev1.Pod) bool {
	return pod.Spec.SchedulerName == corev1.DefaultSchedulerName && len(pod.Spec.SchedulingGates) == 0 &&
		pod.DeletionTimestamp == nil && !podlife.Ended(pod)
}

// steer stops a run if its pod asks for that, and stores the run's status if it is news.
func (n *Node) steer(ctx context.Context, key string, pod *corev1.Pod, run *podRun) error {
	if pod.DeletionTimestamp != nil {
		run.stop(grace(pod.DeletionGracePeriodSeconds), false)
	}
	if deadline, ok := podlife.Deadline(pod, run.started); ok {
		if left := time.Until(deadline); left > 0 {
			n.queue.AddAfter(key, left)
		} else {
			run.stop(grace(pod.Spec.TerminationGracePeriodSeconds), true)
		}
	}
	next := *pod
	version := run.fillStatus(&next.Status)
	if version == run.storedVersion {
		return nil
	}
	_, err := n.cluster.Kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, &next, metav1.UpdateOptions{})
	if err == nil {
		run.storedVersion = version
	}
	return err
}

func grace(seconds *int64) time.Duration {
	return max(minGrace, time.Duration(ptr.Deref(seconds, 0))*time.Second)
}

func (n *Node) lookUp(key string) *podRun {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.runs[key]
}

// runOf starts a pod unless it has been started.
func (n *Node) runOf(ctx context.Context, key string, pod *corev1.Pod) *podRun {
	n.mu.Lock()
	defer n.mu.Unlock()
	run := n.runs[key]
	if run == nil {
		run = newPodRun(ctx, n, pod, func() { n.queue.Add(key) })
		n.runs[key] = run
		n.running.Go(run.live)
	}
	return run
}

// dropStale ends the run of a pod that is gone or replaced.
func (n *Node) dropStale(key string, pod *corev1.Pod) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if run := n.runs[key]; run != nil && (pod == nil || pod.UID != run.pod.UID) {
		run.discard()
		delete(n.runs, key)
	}
}
