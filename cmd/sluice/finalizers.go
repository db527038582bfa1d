package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/api/v1alpha1"
)

// leftover is a finalizer that only a controller would remove.
type leftover struct {
	resource  schema.GroupVersionResource
	finalizer string
	// onlyDeleted spares the objects that nobody has asked to delete.
	onlyDeleted bool
}

var leftovers = []leftover{
	{resource: corev1.SchemeGroupVersion.WithResource("pods"), finalizer: v1alpha1.FinalizerPodStatus},
	{resource: v1alpha1.GroupVersion.WithResource(v1alpha1.ResourceWorkflows), finalizer: "workflows.argoproj.io/artifact-gc", onlyDeleted: true},
}

type finalizersOptions struct {
	kubeconfig, context, namespace string
	allNamespaces, dryRun          bool
}

func newRemoveFinalizersCommand() *cobra.Command {
	var o finalizersOptions
	cmd := &cobra.Command{
		Use:   "remove-finalizers (--namespace NAME | --all-namespaces)",
		Short: "Free the pods and workflows that no controller is left to let go",
		Long: `Remove the controller's finalizer from every pod, and the artifact-gc finalizer from every deleted workflow.
Use it when a namespace stays Terminating, or after an uninstall. It deletes nothing and leaves other finalizers alone.

The artifacts of those workflows stay in their store. Where a controller still runs, a pod that is
then deleted before its outcome is stored loses that outcome.`,
		Example: `  sluice remove-finalizers -n team-a
  sluice remove-finalizers -A --dry-run`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.namespace, "namespace", "n", "", "the namespace to free")
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "free all namespaces")
	flags.BoolVar(&o.dryRun, "dry-run", false, "only list what would be freed")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "the kubeconfig file")
	flags.StringVar(&o.context, "context", "", "the kubeconfig context")
	return cmd
}

func (o *finalizersOptions) run(cmd *cobra.Command, _ []string) error {
	// An empty --namespace, as from an unset shell variable, must not mean all of them.
	if o.allNamespaces == (o.namespace != "") {
		return errors.New("pass either --namespace NAME or --all-namespaces")
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: o.context}).ClientConfig()
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.QPS = -1 // Requests go one at a time.
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	var failures []error
	freed := 0
	for _, kind := range leftovers {
		count, err := o.free(cmd.Context(), client.Resource(kind.resource), kind, cmd.OutOrStdout())
		freed, failures = freed+count, append(failures, err)
	}
	if err := errors.Join(failures...); err != nil || freed > 0 {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "No finalizer to remove.")
	return err
}

// free goes on after an object that it cannot change, so that one refusal does not keep the rest.
func (o *finalizersOptions) free(ctx context.Context, client metadata.Getter, kind leftover, out io.Writer) (freed int, err error) {
	verb := "removed"
	if o.dryRun {
		verb = "would remove"
	}
	var failures []error
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.Namespace(o.namespace).List(ctx, options)
	}
	err = pager.New(list).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object := item.(*metav1.PartialObjectMetadata)
		if !slices.Contains(object.Finalizers, kind.finalizer) || kind.onlyDeleted && object.DeletionTimestamp == nil {
			return nil
		}
		name := fmt.Sprintf("%s %s/%s", kind.resource.Resource, object.Namespace, object.Name)
		if !o.dryRun {
			if err := removeFinalizer(ctx, client.Namespace(object.Namespace), object.Name, kind.finalizer); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", name, err))
				return nil
			}
		}
		freed++
		_, err := fmt.Fprintf(out, "%s: %s %s\n", name, verb, kind.finalizer)
		return err
	})
	if apierrors.IsNotFound(err) {
		err = nil // An uninstall has removed the CRD.
	}
	return freed, errors.Join(append(failures, err)...)
}

func removeFinalizer(ctx context.Context, client metadata.ResourceInterface, name, finalizer string) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := client.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		patch, err := json.Marshal(map[string]map[string]any{"metadata": {
			"resourceVersion": object.ResourceVersion,
			"finalizers":      slices.DeleteFunc(object.Finalizers, func(other string) bool { return other == finalizer }),
		}})
		if err == nil {
			_, err = client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
