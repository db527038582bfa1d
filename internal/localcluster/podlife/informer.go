package podlife

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/internal/localcluster"
)

// NewInformer follows a resource whose objects have the type of example.
// The ready-made informers of client-go would bring its whole clientset into the build.
func NewInformer[L runtime.Object](resource localcluster.Resource[L], example runtime.Object, indexers cache.Indexers) cache.SharedIndexInformer {
	return cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return resource.List(ctx, options)
		},
		WatchFuncWithContext: resource.Watch,
	}, example, 0, indexers)
}
