package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/cmd/sluice/internal/observe"
	"sluice.dev/sluice/cmd/sluice/internal/steer"
	"sluice.dev/sluice/internal/lock"
)

// completionTimeout keeps a shell from hanging on a cluster that does not answer.
const completionTimeout = 5 * time.Second

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete)) // It fails only for a flag that does not exist.
}

// firstArgument completes nothing after the first argument.
func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// offer returns the names from a cluster that start as typed. A shell has no place for an error.
func (o *clusterOptions) offer(cmd *cobra.Command, typed string, list func(context.Context, cluster) ([]string, error)) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	var names []string
	c, err := o.connect()
	if err == nil {
		names, err = list(ctx, c)
	}
	if err != nil {
		cobra.CompDebugln(err.Error(), false)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) || lockview.Printable(name) != name })
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

func (c cluster) names(ctx context.Context, resource schema.GroupVersionResource, namespace, labels string) (names []string, err error) {
	client, err := metadata.NewForConfig(c.rest)
	if err != nil {
		return nil, err
	}
	list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: labels})
	if err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names, nil
}

func (o *clusterOptions) completeNamespaces(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return o.offer(cmd, typed, func(ctx context.Context, c cluster) ([]string, error) {
		return c.names(ctx, corev1.SchemeGroupVersion.WithResource("namespaces"), "", "")
	})
}

func (o *clusterOptions) completeWorkflows(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return o.offer(cmd, typed, func(ctx context.Context, c cluster) ([]string, error) {
		return c.names(ctx, v1alpha1.GroupVersion.WithResource(v1alpha1.ResourceWorkflows), c.Namespace, observe.Unfinished)
	})
}

func (o *clusterOptions) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	kubeconfig, _ := o.loader().RawConfig() // One that cannot be read has no contexts.
	return slices.Sorted(maps.Keys(kubeconfig.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

// completeLimits offers the keys of the labelled ConfigMaps, or of the one or the database whose name has been typed.
func (o *clusterOptions) completeLimits(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return o.offer(cmd, typed, func(ctx context.Context, c cluster) (names []string, err error) {
		if strings.HasPrefix(typed, steer.DatabasePrefix[:1]) {
			return c.databaseLimits(ctx)
		}
		core, err := corev1client.NewForConfig(c.rest)
		if err != nil {
			return nil, err
		}
		selector := metav1.ListOptions{LabelSelector: observe.LabelledLimits}
		if name, _, named := strings.Cut(typed, "/"); named {
			selector = metav1.SingleObject(metav1.ObjectMeta{Name: name})
		}
		list, err := core.ConfigMaps(c.Namespace).List(ctx, selector)
		if err != nil {
			return nil, err
		}
		for _, configMap := range list.Items {
			for key := range configMap.Data {
				names = append(names, configMap.Name+"/"+key)
			}
		}
		return names, nil
	})
}

func (c cluster) databaseLimits(ctx context.Context) (names []string, err error) {
	store, err := c.limits()
	if err != nil {
		return nil, err
	}
	limit, err := store.Get(ctx, lock.DatabaseSemaphoreName(c.Namespace, ""))
	for _, key := range limit.Siblings {
		names = append(names, steer.DatabasePrefix+key)
	}
	return names, err
}

func (o *clusterOptions) completeLocks(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return o.offer(cmd, typed, func(ctx context.Context, c cluster) (names []string, err error) {
		snapshot, err := c.snapshot(ctx)
		if err != nil {
			return nil, err
		}
		for _, l := range snapshot.Report(lockview.Filter{Namespace: c.Namespace}).Locks {
			names = append(names, l.Name.Short())
		}
		return names, nil
	})
}
