package artifact

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	kubejson "sigs.k8s.io/json"
)

// View is a type that one of the API's opaque fields holds.
type View interface {
	Artifact | Location | Repository | RepositoryRef | RepositoryStatus | WorkflowGC | GCStatus | Driver
}

// FieldError is a fault in one field. The path starts at the value that was decoded or validated.
type FieldError struct{ Field, Cause string }

func (e FieldError) Error() string {
	if e.Field == "" {
		return e.Cause
	}
	return e.Field + ": " + e.Cause
}

// Decode reads an opaque field, and returns nil if it is not set. An unknown field, a name in the wrong case or a
// value of the wrong type gives a [FieldError].
func Decode[T View](data []byte) (*T, error) {
	var view *T
	if len(data) == 0 {
		return view, nil
	}
	unknown, err := kubejson.UnmarshalStrict(data, &view, kubejson.DisallowUnknownFields)
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, FieldError{jsonPath(wrongType.Field), fmt.Sprintf("expected %s, found %s", describe(wrongType.Type), wrongType.Value)}
	}
	if err != nil {
		return nil, FieldError{Cause: err.Error()}
	}
	if len(unknown) == 0 {
		return view, nil
	}
	if field, ok := errors.AsType[kubejson.FieldError](unknown[0]); ok {
		return nil, FieldError{field.FieldPath(), "unknown field"}
	}
	return nil, FieldError{Cause: unknown[0].Error()}
}

// jsonPath drops the names of embedded structs from a decoder's path.
func jsonPath(field string) string {
	embedded := func(name string) bool { return name != "" && unicode.IsUpper(rune(name[0])) }
	return strings.Join(slices.DeleteFunc(strings.Split(field, "."), embedded), ".")
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a map"
	default:
		return "a whole number"
	}
}

// DecodeList reads a list of artifacts. The field of an error starts with the index, as in "[2].s3.key".
func DecodeList[Opaque ~[]byte](list []Opaque) ([]Artifact, error) {
	var artifacts []Artifact
	for i, data := range list {
		a, err := Decode[Artifact](data)
		if fault, ok := errors.AsType[FieldError](err); ok {
			return nil, FieldError{strings.TrimSuffix(fmt.Sprintf("[%d].%s", i, fault.Field), "."), fault.Cause}
		}
		if a == nil {
			return nil, FieldError{fmt.Sprintf("[%d]", i), "expected a map, found null"}
		}
		artifacts = append(artifacts, *a)
	}
	return artifacts, nil
}

// Encode returns the value of an opaque field: nil for nil.
func Encode[T View](view *T) []byte {
	if view == nil {
		return nil
	}
	data, _ := json.Marshal(view) // A view holds nothing that JSON cannot express.
	return data
}

// EncodeList undoes [DecodeList].
func EncodeList[Opaque ~[]byte](artifacts []Artifact) []Opaque {
	var list []Opaque
	for i := range artifacts {
		list = append(list, Encode(&artifacts[i]))
	}
	return list
}
