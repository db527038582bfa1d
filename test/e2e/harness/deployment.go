package harness

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

// The variables that name the images which an existing cluster can run.
const (
	controllerImageVariable = "SLUICE_E2E_CONTROLLER_IMAGE"
	executorImageVariable   = "SLUICE_E2E_EXECUTOR_IMAGE"
)

// deployment runs the controller as the manifests do: as pods, with their account, probes and security context.
type deployment struct{ *installation }

func (d deployment) deployments() appsv1client.DeploymentInterface {
	return appsv1client.NewForConfigOrDie(d.client.Config()).Deployments(d.own)
}

func (d deployment) pods() corev1client.PodInterface { return d.client.Kube.CoreV1().Pods(d.own) }

func (d deployment) selector() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.shipped.Spec.Selector)}
}

// start scales the Deployment up, and returns when every replica is ready and one of them leads.
func (d deployment) start(args, env []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), clustertest.Deadline)
	defer cancel()
	spec := d.shipped.Spec.DeepCopy()
	container := &spec.Template.Spec.Containers[0]
	container.Image, container.Args = os.Getenv(controllerImageVariable), args
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
	}
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		stored, err := d.deployments().Get(ctx, d.shipped.Name, metav1.GetOptions{})
		if err == nil {
			stored.Spec = *spec
			_, err = d.deployments().Update(ctx, stored, metav1.UpdateOptions{})
		}
		return err
	})
	if err == nil {
		_, err = localcluster.Until(ctx, d.deployments(), clustertest.Named(d.shipped.Name), func(all []*appsv1.Deployment) bool {
			return len(all) == 1 && all[0].Status.ReadyReplicas == *spec.Replicas
		})
	}
	if err == nil {
		_, err = d.awaitLeader(ctx, "")
	}
	if err != nil {
		return fmt.Errorf("starting the controller's pods: %w\n%s", err, d.describe())
	}
	return nil
}

// awaitLeader returns the name of the pod that holds the lease, once that is not former.
func (d deployment) awaitLeader(ctx context.Context, former string) (leader string, err error) {
	_, err = localcluster.Until(ctx, d.client.Kube.CoordinationV1().Leases(d.own), metav1.ListOptions{}, func(leases []*coordinationv1.Lease) bool {
		return slices.ContainsFunc(leases, func(lease *coordinationv1.Lease) bool {
			leader = ptr.Deref(lease.Spec.HolderIdentity, "")
			return leader != "" && leader != former
		})
	})
	return leader, err
}

// deleteLeader deletes the leader's pod, and returns once another has the lease.
func (d deployment) deleteLeader() error {
	ctx, cancel := context.WithTimeout(context.Background(), clustertest.Deadline)
	defer cancel()
	leader, err := d.awaitLeader(ctx, "")
	if err != nil {
		return err
	}
	if err := d.pods().Delete(ctx, leader, metav1.DeleteOptions{}); err != nil {
		return err
	}
	_, err = d.awaitLeader(ctx, leader)
	return err
}

// containers returns the ID of each replica's container, which a restart changes.
func (d deployment) containers() (ids []string, err error) {
	list, err := d.pods().List(context.Background(), d.selector())
	if err != nil {
		return nil, err
	}
	for _, pod := range list.Items {
		for _, status := range pod.Status.ContainerStatuses {
			ids = append(ids, status.ContainerID)
		}
	}
	return ids, nil
}

func (d deployment) stop() error {
	return d.deployments().DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{})
}

// describe returns each replica's state and the end of its log.
func (d deployment) describe() string {
	list, err := d.pods().List(context.Background(), d.selector())
	if err != nil {
		return err.Error()
	}
	var text strings.Builder
	for _, pod := range list.Items {
		log, err := d.pods().GetLogs(pod.Name, &corev1.PodLogOptions{TailLines: new(int64(60))}).DoRaw(context.Background())
		fmt.Fprintf(&text, "%s: %s\n%s", pod.Name, summary(&pod), log)
		if err != nil {
			fmt.Fprintln(&text, err)
		}
	}
	return text.String()
}
