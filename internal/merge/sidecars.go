package merge

import (
	"encoding/json"
	"reflect"

	kjson "sigs.k8s.io/json"

	"sluice.dev/sluice/api/v1alpha1"
)

// fillSidecars merges a template's sidecars by name, and reports whether the field is that. Lists that cannot be read
// are left to validation.
func fillSidecars(field string, dst, lower reflect.Value) bool {
	if field != "Sidecars" || dst.Len() == 0 {
		return false
	}
	var layers [2][]v1alpha1.UserContainer
	for i, list := range []reflect.Value{dst, lower} {
		text, err := json.Marshal(list.Interface())
		if unknown, decodeErr := kjson.UnmarshalStrict(text, &layers[i]); err != nil || decodeErr != nil || len(unknown) > 0 {
			return false
		}
	}
	text, _ := json.Marshal(mergeLists(reflect.ValueOf(layers[0]), reflect.ValueOf(layers[1]), "name").Interface()) // It was read from JSON.
	var merged []v1alpha1.Opaque
	if json.Unmarshal(text, &merged) != nil {
		return false
	}
	dst.Set(reflect.ValueOf(merged))
	return true
}
