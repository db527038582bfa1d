// Package stack puts together all that runs workflows on one machine: the local cluster, its node, its
// housekeeping and a controller in this process.
package stack

import (
	"context"
	"fmt"
	"io"
	"slices"

	"sluice.dev/sluice/controller"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/localstore"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/housekeeping"
	"sluice.dev/sluice/internal/localcluster/localnode"
	"sluice.dev/sluice/manifests"
)

// ControllerNamespace holds the controller's ConfigMap, as it does in the shipped manifests.
const ControllerNamespace = "argo"

// executorBinding lets a step report its outputs under any service account, and act on everyday kinds of object.
// It leaves out what would have the API server reach beyond a step's sandbox, such as proxies and webhooks.
const executorBinding = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sluice-local-resources}
rules:
  - {apiGroups: [""], resources: [configmaps, secrets, services, pods, persistentvolumeclaims], verbs: ["*"]}
  - {apiGroups: [apps, batch, argoproj.io], resources: ["*"], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sluice-local-resources}
roleRef: {kind: ClusterRole, name: sluice-local-resources}
subjects: [{kind: Group, name: "system:serviceaccounts"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sluice-local-executor}
roleRef: {kind: ClusterRole, name: sluice-local-executor}
subjects: [{kind: Group, name: "system:serviceaccounts"}]
`

// Stack is a local cluster that runs pods.
type Stack struct {
	*localcluster.Cluster
	// Store is the node's embedded artifact store, or nil.
	Store *localstore.Server

	undo []func()
}

// Start starts all but the controller, and tells progress how pods will run. The context limits only the start.
func Start(ctx context.Context, progress io.Writer, node localnode.Options) (*Stack, error) {
	fmt.Fprintln(progress, "Starting a local cluster...")
	cluster, err := localcluster.Start(ctx, localcluster.Options{Progress: progress})
	if err != nil {
		return nil, err
	}
	s := &Stack{Cluster: cluster, undo: []func(){cluster.Stop}}
	if err := s.start(ctx, progress, node); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Stack) start(ctx context.Context, progress io.Writer, options localnode.Options) error {
	if err := s.CreateNamespace(ctx, ControllerNamespace); err != nil {
		return err
	}
	if err := s.allowExecutors(ctx); err != nil {
		return err
	}
	stop, err := housekeeping.Start(ctx, s.Config())
	if err != nil {
		return err
	}
	s.undo = append(s.undo, stop)
	node, err := localnode.Start(ctx, s.Cluster, options)
	if err != nil {
		return err
	}
	s.undo, s.Store = append(s.undo, node.Stop), node.Store()
	fmt.Fprintln(progress, node.Notice())
	return nil
}

// allowExecutors grants the rules of the shipped executor role in every namespace.
func (s *Stack) allowExecutors(ctx context.Context) error {
	shipped, err := manifests.FS.ReadFile("parts/executor/rbac.yaml")
	if err != nil {
		return err
	}
	objects, err := localcluster.Decode(shipped)
	if err != nil {
		return err
	}
	role := objects[0]
	role.SetKind("ClusterRole")
	role.SetName("sluice-local-executor")
	if _, err := s.ApplyObject(ctx, "", role); err != nil {
		return err
	}
	_, err = s.Apply(ctx, "", []byte(executorBinding))
	return err
}

// StartController starts a controller for all namespaces, and returns once it runs workflows.
// The channel delivers the error if it later stops by itself.
func (s *Stack) StartController(ctx context.Context, options controller.Options) (<-chan error, error) {
	options.REST, options.Namespace, options.NoRegistries = s.Config(), ControllerNamespace, true
	if s.Store != nil {
		options.ArtifactRepository = artifact.Encode(s.Store.Repository())
	}
	options.ExecutorPlugins, options.WorkflowLevelExecutorPlugins = true, true
	c, err := controller.New(options)
	if err != nil {
		return nil, err
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	failed, done := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(done)
		if err := c.Run(life); err != nil {
			failed <- fmt.Errorf("the controller stopped: %w", err)
		}
	}()
	s.undo = append(s.undo, func() { cancel(); <-done })
	select {
	case <-c.Started():
		return failed, nil
	case err := <-failed:
		return nil, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Stop ends everything, the running commands included, and removes the cluster's folder.
func (s *Stack) Stop() {
	for _, undo := range slices.Backward(s.undo) {
		undo()
	}
	s.undo = nil
}
