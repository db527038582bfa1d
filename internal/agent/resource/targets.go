package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"sluice.dev/sluice/internal/step"
)

// target is one object, and the client of its kind and namespace.
type target struct {
	client dynamic.ResourceInterface
	// object is as the manifest has it, and after the action as the API server does.
	object *unstructured.Unstructured
	// listed means that the object came from the API server.
	listed bool
}

// String names the object as kubectl does.
func (t target) String() string {
	return strings.ToLower(t.object.GroupVersionKind().GroupKind().String()) + "/" + nameOf(t.object)
}

// finder turns manifests and arguments into targets.
type finder struct {
	client dynamic.Interface
	mapper meta.RESTMapper
	flags  *step.Flags
	// namespace is that of objects which name none.
	namespace string
}

func newFinder(config *rest.Config, flags *step.Flags, namespace string) (*finder, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	live, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(live)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
	return &finder{client: client, mapper: mapper, flags: flags, namespace: cmp.Or(flags.Namespace, namespace)}, nil
}

func (f *finder) ofManifest(ctx context.Context, objects []*unstructured.Unstructured) ([]target, error) {
	var targets []target
	for _, object := range objects {
		kind := object.GroupVersionKind()
		mapping, err := retry(ctx, isTransient, func() (*meta.RESTMapping, error) { return f.mapper.RESTMapping(kind.GroupKind(), kind.Version) })
		if err != nil {
			return nil, err
		}
		if own := object.GetNamespace(); own != "" && f.flags.Namespace != "" && own != f.flags.Namespace {
			return nil, fmt.Errorf("the manifest has the namespace %q, and the flags have %q", own, f.flags.Namespace)
		}
		targets = append(targets, f.target(mapping, object))
	}
	return targets, nil
}

func (f *finder) target(mapping *meta.RESTMapping, object *unstructured.Unstructured) target {
	object.SetNamespace(namespaceFor(mapping, cmp.Or(object.GetNamespace(), f.namespace)))
	return target{client: f.client.Resource(mapping.Resource).Namespace(object.GetNamespace()), object: object}
}

func namespaceFor(mapping *meta.RESTMapping, namespace string) string {
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return ""
	}
	return namespace
}

// ofArguments also reports whether the arguments name types alone, whose objects it has then listed.
func (f *finder) ofArguments(ctx context.Context, action string) (targets []target, listed bool, err error) {
	named, err := splitArguments(f.flags.Arguments)
	if err != nil {
		return nil, false, err
	}
	listed = named[0].name == ""
	switch {
	case !listed && f.flags.Selects():
		return nil, false, errors.New("flags: objects are chosen by name, or by a selector, --all or --all-namespaces, but not both ways")
	case listed && action == step.ActionPatch:
		return nil, false, errors.New("flags: patch needs the object's name after its type")
	case listed && action == step.ActionDelete && !f.flags.All && f.flags.Selector+f.flags.FieldSelector == "":
		return nil, false, errors.New("flags: delete needs a name, a selector or --all after the type")
	}
	for _, n := range named {
		mapping, err := retry(ctx, isTransient, func() (*meta.RESTMapping, error) { return f.mappingOf(n.resource) })
		if err != nil {
			return nil, false, err
		}
		if !listed {
			object := &unstructured.Unstructured{}
			object.SetGroupVersionKind(mapping.GroupVersionKind)
			object.SetName(n.name)
			targets = append(targets, f.target(mapping, object))
		} else if targets, err = f.appendListed(ctx, targets, mapping); err != nil {
			return nil, false, err
		}
	}
	return targets, listed, nil
}

func (f *finder) appendListed(ctx context.Context, targets []target, mapping *meta.RESTMapping) ([]target, error) {
	namespace := namespaceFor(mapping, f.namespace)
	if f.flags.AllNamespaces {
		namespace = metav1.NamespaceAll
	}
	list, err := retry(ctx, isTransient, func() (*unstructured.UnstructuredList, error) {
		options := metav1.ListOptions{LabelSelector: f.flags.Selector, FieldSelector: f.flags.FieldSelector}
		return f.client.Resource(mapping.Resource).Namespace(namespace).List(ctx, options)
	})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		t := f.target(mapping, &list.Items[i])
		t.listed = true
		targets = append(targets, t)
	}
	return targets, nil
}

// mappingOf takes a type in any of kubectl's spellings, such as cm, Job, jobs.batch or jobs.v1.batch.
func (f *finder) mappingOf(name string) (*meta.RESTMapping, error) {
	withVersion, withoutVersion := schema.ParseResourceArg(strings.ToLower(name))
	kind, err := f.mapper.KindFor(withoutVersion.WithVersion(""))
	if meta.IsNoMatchError(err) && withVersion != nil {
		kind, err = f.mapper.KindFor(*withVersion)
	}
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("flags: the cluster has no resource type %q", name)
	} else if err != nil {
		return nil, err
	}
	return f.mapper.RESTMapping(kind.GroupKind(), kind.Version)
}

// argument is a type, and the name of an object or nothing.
type argument struct{ resource, name string }

// splitArguments reads "TYPE[,TYPE...] [NAME...]" or "TYPE/NAME...". Either all that it returns have a name, or none.
func splitArguments(words []string) (named []argument, _ error) {
	switch {
	case strings.Contains(words[0], "/"):
		for _, word := range words {
			resource, name, _ := strings.Cut(word, "/")
			named = append(named, argument{resource, name})
		}
	case len(words) == 1:
		return typesOnly(words[0]), nil
	default:
		for _, t := range typesOnly(words[0]) {
			for _, name := range words[1:] {
				named = append(named, argument{t.resource, name})
			}
		}
	}
	for _, n := range named {
		// A parameter that turns out empty must not widen the step to every object.
		if n.resource == "" || n.name == "" || strings.Contains(n.name, "/") {
			return nil, fmt.Errorf("flags: %q must be TYPE NAME... or TYPE/NAME..., with no part empty", words)
		}
	}
	return named, nil
}

func typesOnly(list string) (types []argument) {
	for resource := range strings.SplitSeq(list, ",") {
		types = append(types, argument{resource: resource})
	}
	return types
}
