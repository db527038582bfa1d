package harness

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sluice.dev/sluice/internal/artifact/localstore"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/simnode"
)

// Options say what a test needs. The zero value is the shared controller and simulated pods.
type Options struct {
	// Mode gives the test a controller of its own, which the next four fields need.
	Mode Mode
	// Config is the controller's config as one YAML document. Without it there is no ConfigMap,
	// except that a cluster-wide controller always has one, with its instance ID.
	Config string
	// Args and Env are added to those of the base's Deployment.
	Args, Env []string
	// Stopped leaves it to the test to start the controller.
	Stopped bool

	// Script decides each simulated pod's outcome. Nil reads the pod's annotations: see simnode.Annotated.
	Script func(*corev1.Pod) simnode.Outcome
	// RealPods runs each pod's command.
	RealPods bool

	// deployed runs the controller as pods.
	deployed bool
}

// Env is one test's part of the cluster. Its Client is the administrator's, and its methods fail the test on an error.
type Env struct {
	*localcluster.Client
	// Namespace holds the test's workflows.
	Namespace string
	// ControllerNamespace holds the controller's ConfigMap and its lease.
	ControllerNamespace string
	// InstanceID is set for a cluster-wide controller. Fixtures label Argo's kinds with it.
	InstanceID string
	// Kubeconfig is the path of the administrator's kubeconfig, for command-line tools.
	Kubeconfig string
	Controller *Controller

	t         testing.TB
	suite     *suite
	options   Options
	node      *simnode.Node
	artifacts *localstore.Server
	noMounts  bool
}

// New sets up a test and undoes that at its end. On a failure it prints the controller's log.
func New(t testing.TB, options Options) *Env {
	t.Helper()
	s, err := theSuite()
	require.NoError(t, err)
	e := &Env{Client: s.client, Namespace: clustertest.Name(t), Kubeconfig: s.kubeconfig, t: t, suite: s, options: options}
	if options.Mode == "" {
		require.False(t, options.Config != "" || options.Args != nil || options.Env != nil || options.Stopped,
			"these options need a controller of the test's own: set Mode")
		e.useSharedController()
	} else {
		e.installController()
	}
	e.startNode()
	if options.Mode != "" && !options.Stopped {
		e.Controller.Start()
	}
	return e
}

// Shared is New with no options.
func Shared(t testing.TB) *Env {
	t.Helper()
	return New(t, Options{})
}

// Context ends with the test.
func (e *Env) Context() context.Context { return e.t.Context() }

func (e *Env) useSharedController() {
	shared, err := e.suite.sharedControllers[e.options.deployed]()
	require.NoError(e.t, err)
	view := *shared
	view.t, view.shared = e.t, true
	e.Controller, e.ControllerNamespace, e.InstanceID = &view, shared.installed.own, shared.installed.own
	e.t.Cleanup(func() { e.reportOn(e.Controller) })
	e.prepareNamespace()
}

func (e *Env) installController() {
	e.ControllerNamespace = e.Namespace + "-own"
	if e.options.Mode == Namespaced {
		e.ControllerNamespace = e.Namespace
	}
	installed, err := e.suite.install(e.Context(), e.options.Mode, e.ControllerNamespace, e.Namespace)
	e.removeAtEnd(installed)
	require.NoError(e.t, err)
	e.Controller = e.newController(installed)
	if e.options.Mode == ClusterWide {
		e.InstanceID = e.Namespace
		e.prepareNamespace()
	}
	if e.options.Config != "" || e.InstanceID != "" {
		e.SetConfig(e.options.Config)
	}
}

func (e *Env) newController(installed *installation) *Controller {
	controller, err := e.suite.newController(e.Context(), installed, e.options)
	require.NoError(e.t, err)
	controller.t = e.t
	e.t.Cleanup(func() {
		if controller.deployed {
			e.reportOn(controller) // Its logs go with its pods.
			assert.NoError(e.t, controller.terminate())
			return
		}
		assert.NoError(e.t, controller.terminate())
		assert.NoError(e.t, controller.faults())
		e.reportOn(controller)
	})
	return controller
}

func (e *Env) reportOn(controller *Controller) {
	if !e.t.Failed() {
		return
	}
	about := ""
	if controller.shared {
		about = e.Namespace
	}
	e.t.Logf("log of %s:\n%s", controller.Identity, controller.tail(about))
}

// Replica returns a standby of the same installation, not yet started.
func (e *Env) Replica() *Controller {
	e.Controller.mustBeOwn()
	replica := e.newController(e.Controller.installed)
	replica.standby = true
	return replica
}

// NewNamespace returns an Env for a further namespace, with a node of its own, under the same controller.
// Under a controller that is not cluster-wide it gets the roles of a managed namespace; naming it in
// Controller.Args is left to the test.
func (e *Env) NewNamespace() *Env {
	e.t.Helper()
	other := *e
	other.Namespace = clustertest.Name(e.t)
	other.prepareNamespace()
	other.startNode()
	return &other
}

// prepareNamespace gives the namespace what the manifests ask of each one that runs workflows.
func (e *Env) prepareNamespace() {
	installed := &installation{client: e.Client, own: e.ControllerNamespace, managed: e.Namespace}
	e.removeAtEnd(installed)
	if e.InstanceID == "" {
		require.NoError(e.t, installed.apply(e.Context(), string(Managed)+"/managed"))
		return
	}
	namespace := object("v1", "Namespace", e.Namespace)
	installed.clusterScoped = append(installed.clusterScoped, namespace)
	_, err := e.ApplyObject(e.Context(), "", namespace)
	require.NoError(e.t, err)

	executor := object("rbac.authorization.k8s.io/v1", "RoleBinding", "sluice-executor")
	executor.Object["roleRef"] = map[string]any{"kind": "ClusterRole", "name": installed.clusterRole("sluice-executor")}
	executor.Object["subjects"] = []any{map[string]any{"kind": "ServiceAccount", "name": "default"}}
	_, err = e.ApplyObject(e.Context(), e.Namespace, executor)
	require.NoError(e.t, err)
}

// removeAtEnd spares an existing cluster the test's leftovers. The local cluster is thrown away whole.
func (e *Env) removeAtEnd(installed *installation) {
	if e.suite.local != nil {
		return
	}
	e.t.Cleanup(func() {
		for _, removed := range slices.Backward(installed.clusterScoped) {
			if removed.GetKind() == "Namespace" {
				e.unpinPods(removed.GetName())
			}
		}
		assert.NoError(e.t, installed.remove())
	})
}

func object(apiVersion, kind, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name},
	}}
}
