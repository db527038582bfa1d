package store

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/controller/informers"
)

const watchBuffer = 64 << 10

// recordList is a page of records.
type recordList struct {
	metav1.TypeMeta
	metav1.ListMeta

	Items []*Record
}

func (l *recordList) DeepCopyObject() runtime.Object {
	clone := *l
	return &clone
}

// RecordAPI lists and watches a resource as records. It serves templates too, which have the same spec.
func RecordAPI(client rest.Interface, resource string) informers.API {
	open := func(ctx context.Context, namespace string, options metav1.ListOptions) (io.ReadCloser, error) {
		return client.Get().NamespaceIfScoped(namespace, namespace != "").Resource(resource).
			SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
	}
	return informers.API{
		List: func(ctx context.Context, namespace string, options metav1.ListOptions) (runtime.Object, error) {
			body, err := open(ctx, namespace, options)
			if err != nil {
				return nil, err
			}
			defer body.Close()
			list, err := decodeList(json.NewDecoder(body))
			if err != nil {
				return nil, fmt.Errorf("reading the list of %s: %w", resource, err)
			}
			return list, nil
		},
		Watch: func(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error) {
			options.Watch = true
			body, err := open(ctx, namespace, options)
			if err != nil {
				return nil, err
			}
			return watch.NewStreamWatcher(
				&eventDecoder{body: body, lines: bufio.NewReaderSize(body, watchBuffer)},
				apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding"),
			), nil
		},
	}
}

// ReadRecord asks the API server for one object of a resource. It returns nil if there is none.
func ReadRecord(ctx context.Context, client rest.Interface, resource string, key cache.ObjectName) (*Record, error) {
	object, err := readObject(ctx, client, resource, key)
	if object == nil {
		return nil, err
	}
	return ParseRecord(object), nil
}

func readObject(ctx context.Context, client rest.Interface, resource string, key cache.ObjectName) ([]byte, error) {
	result := client.Get().NamespaceIfScoped(key.Namespace, key.Namespace != "").Resource(resource).Name(key.Name).Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return result.Raw()
}

// decodeList reads item by item, so that the text of the whole list never sits in memory.
func decodeList(decoder *json.Decoder) (*recordList, error) {
	list := &recordList{}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	for decoder.More() {
		field, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		switch field {
		case "metadata":
			err = decoder.Decode(&list.ListMeta)
		case "items":
			list.Items, err = decodeItems(decoder)
		default:
			err = decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return nil, err
		}
	}
	// A list that was cut short must not pass for a whole one.
	_, err := decoder.Token()
	return list, err
}

func decodeItems(decoder *json.Decoder) ([]*Record, error) {
	if opening, err := decoder.Token(); err != nil || opening == nil {
		return nil, err
	}
	var records []*Record
	var item json.RawMessage
	for decoder.More() {
		if err := decoder.Decode(&item); err != nil {
			return nil, err
		}
		records = append(records, readRecord(gjson.ParseBytes(item)))
	}
	_, err := decoder.Token()
	return records, err
}

// eventDecoder reads a JSON watch, in which the API server ends each event with a newline and has no other.
type eventDecoder struct {
	body  io.Closer
	lines *bufio.Reader
}

func (d *eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	line, err := d.lines.ReadString('\n')
	if err != nil {
		return "", nil, err
	}
	var kind watch.EventType
	var object gjson.Result
	for key, value := range gjson.Parse(line).ForEach {
		switch key.Str {
		case "type":
			kind = watch.EventType(intern(value.Str))
		case "object":
			object = value
		}
	}
	if kind == "" || !object.IsObject() {
		return "", nil, fmt.Errorf("a watch event of %d bytes has no type or no object", len(line))
	}
	if kind == watch.Error {
		status := &metav1.Status{}
		return kind, status, json.Unmarshal([]byte(object.Raw), status)
	}
	return kind, readRecord(object), nil
}

func (d *eventDecoder) Close() { _ = d.body.Close() }
