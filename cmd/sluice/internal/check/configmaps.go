package check

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/lockspec"
	"sluice.dev/sluice/internal/step"
	"sluice.dev/sluice/internal/suggest"
	"sluice.dev/sluice/internal/validate"
)

var configMapTypes = []string{
	v1alpha1.ConfigMapTypeSemaphore, v1alpha1.ConfigMapTypeParameter, v1alpha1.ConfigMapTypeCache, v1alpha1.ConfigMapTypeWorkflowDefaults,
	v1alpha1.ConfigMapTypeExecutorPlugin,
}

const typeField = "metadata.labels[" + v1alpha1.LabelConfigMapType + "]"

func dataField(key string) string { return "data." + key }

// decodeConfigMap refuses any ConfigMap that the API server would, since a workflow elsewhere may need it.
func (o *object) decodeConfigMap() {
	configMap := &corev1.ConfigMap{}
	if o.refuse(validate.Decode(o.JSON, configMap)) {
		return
	}
	o.configMap = configMap
	o.checkNames()
	for _, key := range slices.Sorted(maps.Keys(configMap.Data)) {
		if len(validation.IsConfigMapKey(key)) > 0 {
			o.report(Error, validate.Problem{Field: dataField(key), Cause: "a key must consist of letters, digits, '-', '_' and '.'"})
		}
	}
}

// checkSettings checks each ConfigMap by its name, label and annotations, and keeps the config and the defaults
// that the workflows will run under.
func (s *set) checkSettings() {
	quiet := logrus.New()
	quiet.SetOutput(io.Discard)
	s.defaults = config.NewNamespaceDefaults(logrus.NewEntry(quiet), nil)
	s.defaults.Started()
	var configs []*config.Config
	for _, o := range s.objects {
		switch {
		case o.configMap == nil:
		case o.Name == s.configName && (s.configNamespace == "" || o.Namespace == s.configNamespace):
			if parsed, err := config.Parse(o.configMap.Data); !o.refuse(err) && !o.refuseBinaryData() {
				o.report(Warning, parsed.Warnings...)
				configs = append(configs, parsed)
			}
		case o.Name == artifact.RepositoriesConfigMap || o.configMap.Annotations[artifact.DefaultRepositoryAnnotation] != "":
			o.checkRepositories()
		default:
			s.checkByType(o)
		}
	}
	// Of several configs, nothing says which one a workflow is meant for.
	if s.config = config.Default(); len(configs) == 1 {
		s.config, s.lacksDatabase = configs[0], configs[0].Databases.Synchronization == nil
	}
}

func (o *object) refuseBinaryData() bool {
	for _, key := range slices.Sorted(maps.Keys(o.configMap.BinaryData)) {
		o.report(Error, validate.Problem{Field: "binaryData." + key, Cause: "is not read", Suggestion: "save the text as UTF-8, under data"})
	}
	return len(o.configMap.BinaryData) > 0
}

func (s *set) checkByType(o *object) {
	for _, problem := range lockspec.CheckAnnotations(lockspec.OnConfigMap, o.configMap.Annotations) {
		o.report(Error, validate.Problem{Field: "metadata.annotations[" + problem.Field + "]", Cause: problem.Message})
	}
	for _, key := range semaphore.ReadLimits(o.configMap.Data, o.configMap.Annotations).UnusedRates() {
		o.report(Warning, validate.Problem{
			Field: "metadata.annotations[" + semaphore.AnnotationRate + "]", Cause: fmt.Sprintf("gives a rate to key %q, which data does not have", key),
			Suggestion: suggest.DidYouMean(key, slices.Sorted(maps.Keys(o.configMap.Data))),
		})
	}
	switch configMapType, labelled := o.configMap.Labels[v1alpha1.LabelConfigMapType]; configMapType {
	case v1alpha1.ConfigMapTypeSemaphore:
		o.checkLimits(slices.Sorted(maps.Keys(o.configMap.Data))...)
		o.refuseBinaryData()
	case v1alpha1.ConfigMapTypeWorkflowDefaults:
		if _, warnings, err := config.ParseDefaults(o.configMap.Data); !o.refuse(err) && !o.refuseBinaryData() {
			o.report(Warning, warnings...)
			key := types.NamespacedName{Namespace: o.Namespace, Name: o.Name}
			s.defaults.Observe(informers.Event{Key: key, State: informers.State{Presence: informers.Present, ConfigMap: o.configMap}})
		}
	case v1alpha1.ConfigMapTypeParameter, v1alpha1.ConfigMapTypeCache:
		o.relevant = true
	case v1alpha1.ConfigMapTypeExecutorPlugin:
		o.relevant = true
		if _, err := step.PluginIn(o.configMap); err != nil {
			field, cause, _ := strings.Cut(err.Error(), ": ")
			o.report(Error, validate.Problem{Field: field, Cause: cause})
		}
	default:
		if labelled {
			o.report(Error, validate.Problem{
				Field: typeField, Cause: fmt.Sprintf("%q is not one of %s", configMapType, strings.Join(configMapTypes, ", ")),
				Suggestion: suggest.DidYouMean(configMapType, configMapTypes),
			})
		}
	}
}

func (o *object) checkRepositories() {
	o.relevant = true
	o.refuseBinaryData()
	data := o.configMap.Data
	keys := slices.Sorted(maps.Keys(data))
	for _, key := range keys {
		if _, warnings, err := validate.Repository(dataField(key), []byte(data[key])); !o.refuse(err) {
			o.report(Warning, warnings...)
		}
	}
	if key := o.configMap.Annotations[artifact.DefaultRepositoryAnnotation]; key != "" && !slices.Contains(keys, key) {
		o.report(Error, validate.Problem{
			Field: "metadata.annotations[" + artifact.DefaultRepositoryAnnotation + "]",
			Cause: fmt.Sprintf("there is no key %q", key), Suggestion: suggest.DidYouMean(key, keys),
		})
	}
}

func (o *object) checkLimits(keys ...string) {
	o.relevant = true
	for _, key := range keys {
		if _, err := semaphore.ParseLimit(o.configMap.Data[key]); err != nil {
			o.report(Error, validate.Problem{Field: dataField(key), Cause: err.Error()})
		}
	}
}
