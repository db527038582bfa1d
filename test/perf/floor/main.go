// Floor is the benchmark's lower bound: a bare client that makes only the writes that any correct controller must
// make, as cheaply as the API server allows. For each workflow these are:
//
//   - one write if it has to wait, to say what for;
//   - one write when it starts, which holds its grant or those of its first steps;
//   - one create for each pod;
//   - one write when it ends, with all its nodes.
//
// It knows only the benchmark's workflows and its one semaphore. It validates nothing, recovers from nothing,
// sends no Events and never touches a pod again.
package main

import (
	"context"
	"log"
	"strconv"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/client-go/util/flowcontrol"

	"sluice.dev/sluice/api/v1alpha1"
)

func main() {
	kubeconfig := pflag.String("kubeconfig", "", "how to reach the API server")
	namespace := pflag.String("managed-namespace", "", "where the workflows are")
	qps := pflag.Float32("qps", 1000, "requests a second")
	burst := pflag.Int("burst", 1000, "requests at once")
	pflag.Bool("namespaced", true, "always true")
	pflag.Parse()

	config := must(clientcmd.BuildConfigFromFlags("", *kubeconfig))
	config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(*qps, *burst)
	f := &floor{
		namespace: *namespace,
		core:      must(coreclient.NewForConfig(config)),
		argo:      must(v1alpha1.NewClient(config)),
		runs:      map[string]*run{},
	}
	f.serve(context.Background())
}

// must ends the process on any error, which fails the run.
func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

type floor struct {
	namespace string
	core      coreclient.CoreV1Interface
	argo      *v1alpha1.Client
	pool      pool
	// runs belongs to the goroutine of serve.
	runs map[string]*run
}

// serve watches only what it must: workflows that nobody has written yet, pods that have ended, and the limit.
func (f *floor) serve(ctx context.Context) {
	workflowClient := f.argo.Workflows(f.namespace)
	fresh := metav1.ListOptions{LabelSelector: "!" + v1alpha1.LabelPhase}
	waiting := must(workflowClient.List(ctx, fresh))
	limitName := metav1.ListOptions{FieldSelector: "metadata.name=limits"}
	limit := must(f.core.ConfigMaps(f.namespace).List(ctx, limitName))
	ended := metav1.ListOptions{FieldSelector: "status.phase=Succeeded"}
	podsSince := must(f.core.Pods(f.namespace).List(ctx, ended)).ResourceVersion

	workflows := follow(ctx, workflowClient.Watch, fresh, waiting.ResourceVersion)
	limits := follow(ctx, f.core.ConfigMaps(f.namespace).Watch, limitName, limit.ResourceVersion)
	pods := follow(ctx, f.core.Pods(f.namespace).Watch, ended, podsSince)
	f.resize(&limit.Items[0])
	for i := range waiting.Items {
		f.start(ctx, &waiting.Items[i])
	}
	for {
		var event watch.Event
		select {
		case event = <-workflows:
		case event = <-limits:
		case event = <-pods:
		}
		switch object := event.Object.(type) {
		case *v1alpha1.Workflow:
			if event.Type == watch.Added {
				f.start(ctx, object)
			}
		case *corev1.ConfigMap:
			f.resize(object)
		case *corev1.Pod:
			f.runs[object.Labels[v1alpha1.LabelWorkflow]].podEnded()
		default:
			log.Fatalf("a watch failed: %v", event.Object)
		}
	}
}

func follow(ctx context.Context, open cache.WatchFuncWithContext, selector metav1.ListOptions, since string) <-chan watch.Event {
	return must(watchtools.NewRetryWatcherWithContext(ctx, since, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector, options.FieldSelector = selector.LabelSelector, selector.FieldSelector
			return open(ctx, options)
		},
	})).ResultChan()
}

func (f *floor) resize(limits *corev1.ConfigMap) {
	for _, text := range limits.Data {
		f.pool.resize(must(strconv.Atoi(text)))
	}
}
