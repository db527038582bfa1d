package merge

import (
	"encoding/json"
	"reflect"
	"strings"
)

// over returns upper with lower under it, by the rules of a strategic merge patch: structs merge by
// field, maps by key, and lists by their patchMergeKey if they have one.
//
// It works on the values because the strategicpatch package needs a round trip through JSON for every
// template, and fails on a list element without its key, such as a toleration of every taint.
func over[T any](upper, lower T) T {
	fill(reflect.ValueOf(&upper).Elem(), reflect.ValueOf(lower), "")
	return upper
}

var marshalerType = reflect.TypeFor[json.Marshaler]()

// fill sets dst to itself over lower. What dst points to is replaced, never written to.
func fill(dst, lower reflect.Value, mergeKey string) {
	switch {
	case lower.IsZero():
	case dst.IsZero():
		dst.Set(lower)
	case dst.Kind() == reflect.Pointer && dst.Elem().Kind() == reflect.Struct:
		merged := reflect.New(dst.Type().Elem())
		merged.Elem().Set(dst.Elem())
		if !isScalar(merged.Type()) {
			fill(merged.Elem(), lower.Elem(), "")
		}
		dst.Set(merged)
	case dst.Kind() == reflect.Struct && !isScalar(dst.Type()):
		for i := range dst.NumField() {
			if lower.Field(i).IsZero() {
				continue
			}
			field := dst.Type().Field(i)
			if !fillArtifactField(field.Name, dst.Field(i), lower.Field(i)) && !fillSidecars(field.Name, dst.Field(i), lower.Field(i)) {
				fill(dst.Field(i), lower.Field(i), field.Tag.Get("patchMergeKey"))
			}
		}
	case dst.Kind() == reflect.Map:
		dst.Set(mergeMaps(dst, lower))
	case dst.Kind() == reflect.Slice && mergeKey != "":
		dst.Set(mergeLists(dst, lower, mergeKey))
	case dst.Kind() == reflect.Slice && dst.Len() == 0:
		dst.Set(lower)
	}
}

// isScalar reports whether a struct is one JSON value, as a quantity or a time is.
func isScalar(t reflect.Type) bool { return t.Implements(marshalerType) }

func mergeMaps(upper, lower reflect.Value) reflect.Value {
	merged := reflect.MakeMapWithSize(upper.Type(), upper.Len()+lower.Len())
	for _, layer := range []reflect.Value{lower, upper} {
		for key, value := range layer.Seq2() {
			merged.SetMapIndex(key, value)
		}
	}
	return merged
}

// mergeLists keeps upper's order. An element that only lower has stays ahead of a shared one that it
// preceded, and otherwise goes last.
func mergeLists(upper, lower reflect.Value, mergeKey string) reflect.Value {
	keyField := fieldIndex(upper.Type().Elem(), mergeKey)
	keyOf := func(list reflect.Value, i int) any { return list.Index(i).FieldByIndex(keyField).Interface() }
	inUpper, inLower := map[any]bool{}, map[any]int{}
	for i := range upper.Len() {
		inUpper[keyOf(upper, i)] = true
	}
	for i := range lower.Len() {
		inLower[keyOf(lower, i)] = i
	}

	merged := reflect.MakeSlice(upper.Type(), 0, upper.Len()+lower.Len())
	next := 0
	takeLowerUpTo := func(end int) {
		for ; next < end; next++ {
			if !inUpper[keyOf(lower, next)] {
				merged = reflect.Append(merged, lower.Index(next))
			}
		}
	}
	for i := range upper.Len() {
		j, shared := inLower[keyOf(upper, i)]
		takeLowerUpTo(j)
		merged = reflect.Append(merged, upper.Index(i))
		if shared {
			fill(merged.Index(merged.Len()-1), lower.Index(j), "")
		}
	}
	takeLowerUpTo(lower.Len())
	return merged
}

func fieldIndex(t reflect.Type, jsonName string) []int {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == jsonName {
			return field.Index
		}
	}
	panic("merge: " + t.String() + " lacks its merge key " + jsonName)
}
