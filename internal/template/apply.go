package template

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sluice.dev/sluice/api/v1alpha1"
)

// Apply replaces the tags in every string of an API value, among them map keys, the text form of an
// IntOrString and the strings within loop items. It leaves value as it is, and the result shares with it
// every part that has no tag. An error is a [*FieldError].
func Apply[T any](value T, scope Scope) (T, error) {
	e := newEvaluation(scope)
	defer e.finish()
	w := walker{visit: e.substitute}
	changed, err := w.walk(reflect.ValueOf(&value).Elem())
	e.spent += w.work
	if err != nil {
		return value, &FieldError{Field: w.field(), Err: err}
	}
	if changed.IsValid() {
		reflect.ValueOf(&value).Elem().Set(changed)
	}
	return value, nil
}

// Walk calls visit for each string of an API value that may hold a tag, with a path like "container.args[0]".
func Walk[T any](value T, visit func(field, text string)) {
	var w walker
	w.visit = func(text string) (string, error) {
		visit(w.field(), text)
		return text, nil
	}
	_, _ = w.walk(reflect.ValueOf(&value).Elem()) // Only malformed JSON fails, and decoding never gives that.
}

// FieldError says in which field a substitution failed.
type FieldError struct {
	Field string
	Err   error
}

func (e *FieldError) Error() string {
	if e.Field == "" {
		return e.Err.Error()
	}
	return e.Field + ": " + e.Err.Error()
}

func (e *FieldError) Unwrap() error { return e.Err }

// walker copies on write: each method returns the zero Value if nothing below it changed.
// After an error, path is left at the place where it happened.
type walker struct {
	visit func(text string) (string, error)
	path  []pathStep
	// work is that of the walk itself, which is linear in the value and so needs no limit.
	work int
}

// pathStep is a field or a key, or an index if that is not negative.
type pathStep struct {
	name  string
	index int
}

// longestField keeps the paths of a deeply nested value from costing more than the value.
const longestField = 512

func (w *walker) field() string {
	var path strings.Builder
	for _, step := range w.path {
		if path.Len() > longestField {
			path.WriteString("…")
			break
		}
		if step.index >= 0 {
			path.WriteString("[" + strconv.Itoa(step.index) + "]")
		} else if step.name != "" {
			path.WriteString("." + excerpt(step.name))
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}

var unchanged reflect.Value

func (w *walker) walk(v reflect.Value) (reflect.Value, error) {
	switch v.Kind() {
	case reflect.String:
		return w.text(v)
	case reflect.Pointer:
		return w.pointer(v)
	case reflect.Interface:
		return w.walk(v.Elem())
	case reflect.Struct:
		return w.structure(v)
	case reflect.Slice:
		return w.slice(v)
	case reflect.Map:
		return w.mapping(v)
	default:
		return unchanged, nil
	}
}

func (w *walker) below(step pathStep, v reflect.Value) (reflect.Value, error) {
	w.path = append(w.path, step)
	w.work += elementCost
	changed, err := w.walk(v)
	if err == nil {
		w.path = w.path[:len(w.path)-1]
	}
	return changed, err
}

func (w *walker) text(v reflect.Value) (reflect.Value, error) {
	if w.work += v.Len() / elementCost; !HasTags(v.String()) {
		return unchanged, nil
	}
	text, err := w.visit(v.String())
	if err != nil || text == v.String() {
		return unchanged, err
	}
	return reflect.ValueOf(text).Convert(v.Type()), nil
}

func (w *walker) pointer(v reflect.Value) (reflect.Value, error) {
	changed, err := w.walk(v.Elem())
	if !changed.IsValid() {
		return unchanged, err
	}
	out := reflect.New(v.Type().Elem())
	out.Elem().Set(changed)
	return out, nil
}

func (w *walker) structure(v reflect.Value) (reflect.Value, error) {
	out := unchanged
	for _, field := range exportedFields(v.Type()) {
		changed, err := w.below(pathStep{field.name, -1}, v.Field(field.index))
		if err != nil {
			return unchanged, err
		}
		if !changed.IsValid() {
			continue
		}
		if !out.IsValid() {
			out = reflect.New(v.Type()).Elem()
			out.Set(v)
		}
		out.Field(field.index).Set(changed)
	}
	return out, nil
}

func (w *walker) slice(v reflect.Value) (reflect.Value, error) {
	if v.Len() == 0 {
		return unchanged, nil
	}
	if v.Type() == reflect.TypeFor[v1alpha1.Opaque]() {
		return w.opaque(v.Bytes())
	}
	out := unchanged
	for i := range v.Len() {
		changed, err := w.below(pathStep{index: i}, v.Index(i))
		if err != nil {
			return unchanged, err
		}
		if !changed.IsValid() {
			continue
		}
		if !out.IsValid() {
			out = reflect.MakeSlice(v.Type(), v.Len(), v.Len())
			reflect.Copy(out, v)
		}
		out.Index(i).Set(changed)
	}
	return out, nil
}

// mapping goes in key order, so that the same error comes first, and the same of two colliding keys wins.
func (w *walker) mapping(v reflect.Value) (reflect.Value, error) {
	if v.Len() == 0 {
		return unchanged, nil
	}
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	out := unchanged
	for i, key := range keys {
		entry := [2]reflect.Value{key, v.MapIndex(key)}
		for j, part := range entry {
			changed, err := w.below(pathStep{key.String(), -1}, part)
			if err != nil {
				return unchanged, err
			}
			if !changed.IsValid() {
				continue
			}
			entry[j] = changed
			if !out.IsValid() {
				out = copyEntries(v, keys[:i])
			}
		}
		if out.IsValid() {
			out.SetMapIndex(entry[0], entry[1])
		}
	}
	return out, nil
}

func copyEntries(from reflect.Value, keys []reflect.Value) reflect.Value {
	out := reflect.MakeMapWithSize(from.Type(), from.Len())
	for _, key := range keys {
		out.SetMapIndex(key, from.MapIndex(key))
	}
	return out
}

// opaque decodes before it substitutes, so that a value cannot change the JSON's structure.
func (w *walker) opaque(data []byte) (reflect.Value, error) {
	if !bytes.Contains(data, []byte("{{")) {
		return unchanged, nil
	}
	w.work += len(data) * parseCost
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return unchanged, fmt.Errorf("reading JSON: %w", err)
	}
	changed, err := w.walk(reflect.ValueOf(value))
	if !changed.IsValid() {
		return unchanged, err
	}
	data, err = json.Marshal(changed.Interface())
	if err != nil {
		return unchanged, fmt.Errorf("writing JSON: %w", err)
	}
	return reflect.ValueOf(v1alpha1.Opaque(data)), nil
}

var fieldsByType sync.Map

// exportedFields gives each field's JSON name and its index in the struct.
func exportedFields(t reflect.Type) []pathStep {
	if fields, ok := fieldsByType.Load(t); ok {
		return fields.([]pathStep)
	}
	var fields []pathStep
	for i := range t.NumField() {
		if field := t.Field(i); field.IsExported() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			fields = append(fields, pathStep{name, i})
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}
