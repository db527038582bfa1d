package validate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	kubejson "sigs.k8s.io/json"

	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/suggest"
)

// Decode reads JSON into the value that into points to. An unknown field, a name in the wrong case or a
// value of the wrong type gives [Problems]; into then holds what could be read. Valid input is read once.
func Decode(data []byte, into any) error { return DecodeAt("", data, into) }

// DecodeAt is [Decode] for a part of an object. The problems' paths start with field, such as "spec".
func DecodeAt(field string, data []byte, into any) error {
	if err := limits.CheckObjects(data); err != nil {
		return Problems{{Field: field, Cause: err.Error()}}
	}
	unknown, err := kubejson.UnmarshalStrict(data, into, kubejson.DisallowUnknownFields)
	if err == nil && len(unknown) == 0 {
		return nil
	}
	if err == nil {
		err = unknown[0]
	}
	var value any
	var d diagnosis
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&value) == nil {
		d.value(rootPath(field), value, reflect.TypeOf(into).Elem())
	}
	if len(d.problems) == 0 {
		return Problems{{Field: field, Cause: err.Error()}}
	}
	return d.problems
}

// diagnosis compares a JSON value with the type that it failed to decode into.
type diagnosis struct{ problems Problems }

func (d *diagnosis) add(at *path, cause, suggestion string) {
	if len(d.problems) < maxProblems {
		d.problems = append(d.problems, at.problem(cause, suggestion))
	}
}

func (d *diagnosis) value(at *path, value any, t reflect.Type) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if value == nil || len(d.problems) == maxProblems {
		return
	}
	object, isObject := value.(map[string]any)
	list, isList := value.([]any)
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		d.leaf(at, value, t)
	case isObject && t.Kind() == reflect.Struct:
		d.object(at, object, t)
	case isObject && t.Kind() == reflect.Map:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			d.value(at.field(key), object[key], t.Elem())
		}
	case isList && t.Kind() == reflect.Slice:
		for i, item := range list {
			d.value(at.at(i), item, t.Elem())
		}
	default:
		d.leaf(at, value, t)
	}
}

func (d *diagnosis) object(at *path, object map[string]any, t reflect.Type) {
	fields := jsonFields(t)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if i := slices.IndexFunc(fields, func(f jsonField) bool { return f.name == key }); i >= 0 {
			d.value(at.field(key), object[key], fields[i].Type)
		} else if len(d.problems) < maxProblems {
			d.add(at.field(key), "unknown field", suggestField(key, fields))
		}
	}
}

// suggestField offers a near name or, since a slip of indentation is as common, a place one level down.
func suggestField(key string, fields []jsonField) string {
	var names, parents []string
	for _, field := range fields {
		names = append(names, field.name)
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if inner.Kind() == reflect.Struct && slices.ContainsFunc(jsonFields(inner), func(f jsonField) bool { return f.name == key }) {
			parents = append(parents, field.name)
		}
	}
	if near := suggest.DidYouMean(key, names); near != "" || len(parents) == 0 {
		return near
	}
	return "it belongs under " + strings.Join(parents, " or ")
}

func (d *diagnosis) leaf(at *path, value any, t reflect.Type) {
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, reflect.New(t).Interface())
	}
	if err == nil {
		return
	}
	expected, found := describeType(t), describeValue(value)
	switch {
	case expected == "":
		d.add(at, clip(err.Error()), "")
	case t.Kind() == reflect.String && t != reflect.TypeFor[json.Number]() && (found == "a number" || found == "a boolean"):
		d.add(at, "expected a string, found "+found, "put it in quotes")
	case t.Kind() == reflect.Slice:
		d.add(at, "expected a list, found "+found, `start each element with "- "`)
	default:
		d.add(at, fmt.Sprintf("expected %s, found %s", expected, found), "")
	}
}

// describeType is empty for a type that decodes itself and has only its own error to give.
func describeType(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[intstr.IntOrString]():
		return "a whole number or a string"
	case reflect.TypeFor[resource.Quantity]():
		return `a quantity such as "500m" or "2Gi"`
	case reflect.TypeFor[metav1.Duration]():
		return `a duration such as "30s" or "1h"`
	case reflect.TypeFor[metav1.Time]():
		return "a time in RFC 3339 format"
	case reflect.TypeFor[json.Number]():
		return "a number"
	}
	switch zero := reflect.Zero(t); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return ""
	case zero.CanInt():
		return fmt.Sprintf("a whole number of at most %d bits", t.Bits())
	case zero.CanUint():
		return fmt.Sprintf("a whole number of at most %d bits that is not negative", t.Bits())
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Slice:
		return "a list"
	}
	return "a map"
}

func describeValue(value any) string {
	switch value.(type) {
	case string:
		return "a string"
	case bool:
		return "a boolean"
	case json.Number:
		return "a number"
	case []any:
		return "a list"
	}
	return "a map"
}

// jsonField is a field of a struct, or of a struct that it embeds, under its JSON name.
type jsonField struct {
	reflect.StructField

	name string
}

var jsonFieldsByType sync.Map

func jsonFields(t reflect.Type) []jsonField {
	if cached, ok := jsonFieldsByType.Load(t); ok {
		return cached.([]jsonField)
	}
	var fields []jsonField
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "" && field.Type.Kind() == reflect.Struct:
			for _, inner := range jsonFields(field.Type) {
				inner.Index = slices.Concat(field.Index, inner.Index)
				fields = append(fields, inner)
			}
		case !field.IsExported() || name == "-":
		case name == "":
			fields = append(fields, jsonField{field, field.Name})
		default:
			fields = append(fields, jsonField{field, name})
		}
	}
	jsonFieldsByType.Store(t, fields)
	return fields
}
