package observe

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/controller/informers"
)

// summary stands for a workflow in lists and caches. The typed client would fail a whole list for one malformed
// workflow, and the dynamic one would keep all of each as maps.
type summary struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	workflow *lockview.Workflow
}

// DeepCopyObject shares the workflow, which never changes.
func (s *summary) DeepCopyObject() runtime.Object {
	return &summary{ObjectMeta: *s.DeepCopy(), workflow: s.workflow}
}

func summarize(text []byte) *summary {
	wf, unreadable := lockview.Decode(text)
	s := &summary{
		ObjectMeta: metav1.ObjectMeta{Namespace: wf.Namespace, Name: wf.Name, UID: wf.UID, ResourceVersion: wf.ResourceVersion},
		workflow:   lockview.Summarize(wf, unreadable),
	}
	if wf.Name == "" {
		s.Annotations = wf.Annotations // A bookmark marks the end of the first state there.
	}
	return s
}

func summaryAPI(client rest.Interface) informers.API {
	open := func(ctx context.Context, namespace string, options metav1.ListOptions) (io.ReadCloser, error) {
		return client.Get().NamespaceIfScoped(namespace, namespace != "").Resource(v1alpha1.ResourceWorkflows).
			SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
	}
	return informers.API{
		List: func(ctx context.Context, namespace string, options metav1.ListOptions) (runtime.Object, error) {
			body, err := open(ctx, namespace, options)
			if err != nil {
				return nil, err
			}
			defer body.Close()
			var page struct {
				Metadata metav1.ListMeta
				Items    []json.RawMessage
			}
			if err := json.NewDecoder(body).Decode(&page); err != nil {
				return nil, err
			}
			list := &internalversion.List{ListMeta: page.Metadata}
			for _, item := range page.Items {
				list.Items = append(list.Items, summarize(item))
			}
			return list, nil
		},
		Watch: func(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error) {
			body, err := open(ctx, namespace, options)
			if err != nil {
				return nil, err
			}
			reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
			return watch.NewStreamWatcher(summaryDecoder{body, json.NewDecoder(body)}, reporter), nil
		},
	}
}

// summaryDecoder implements [watch.Decoder].
type summaryDecoder struct {
	body   io.Closer
	events *json.Decoder
}

func (d summaryDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType
		Object json.RawMessage
	}
	if err := d.events.Decode(&event); err != nil {
		return "", nil, err
	}
	if event.Type == watch.Error {
		status := &metav1.Status{}
		return event.Type, status, json.Unmarshal(event.Object, status)
	}
	return event.Type, summarize(event.Object), nil
}

func (d summaryDecoder) Close() { _ = d.body.Close() }
