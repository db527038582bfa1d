package validate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/lockspec"
	"sluice.dev/sluice/internal/suggest"
	"sluice.dev/sluice/internal/template"
)

const (
	longestStepName   = 128
	stepNameRule      = "must consist of at most 128 letters, digits and '-', and not start with '-'"
	parameterNameRule = "must consist of letters, digits, '-' and '_'"
)

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// consistsOf reports whether name has only ASCII letters, digits and the given other characters.
func consistsOf(name, others string) bool {
	for _, b := range []byte(name) {
		if letter := 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'; !letter && !isDigit(b) && strings.IndexByte(others, b) < 0 {
			return false
		}
	}
	return true
}

func isStepName(name string) bool {
	return len(name) <= longestStepName && name[0] != '-' && consistsOf(name, "-")
}

func isParameterName(name string) bool { return consistsOf(name, "-_") }

// name checks the field "name" of owner. What a tag in it gives is not known yet.
func (f *findings) name(owner *path, name string, valid func(string) bool, rule string) {
	if name == "" {
		f.add(owner.field("name"), "is required", "")
	} else if !valid(withoutTags(name)) {
		f.add(owner.field("name"), fmt.Sprintf("%q %s", clip(name), rule), "")
	}
}

func withoutTags(text string) string {
	var out strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "{{")
		_, after, closed := strings.Cut(rest, "}}")
		if !opened || !closed {
			return out.String() + text
		}
		out.WriteString(before + "x")
		text = after
	}
}

func (f *findings) required(at *path, text string) {
	if text == "" {
		f.add(at, "is required", "")
	}
}

func countSet(flags ...bool) (count int) {
	for _, set := range flags {
		if set {
			count++
		}
	}
	return count
}

func atLeast[T int32 | int64](f *findings, at *path, value *T, least T) {
	if value != nil && *value < least {
		f.add(at, fmt.Sprintf("must be at least %d", least), "")
	}
}

func oneOf[T ~string](f *findings, at *path, value T, allowed ...T) {
	if !literal(string(value)) || slices.Contains(allowed, value) {
		return
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	f.add(at, fmt.Sprintf("%q is not one of %s", clip(string(value)), strings.Join(names, ", ")), suggest.DidYouMean(string(value), names))
}

// integer returns a whole number, unless it is absent, computed or malformed.
func (f *findings) integer(at *path, value *intstr.IntOrString) (number int64, known bool) {
	switch {
	case value == nil || template.HasTags(value.StrVal):
		return 0, false
	case value.Type == intstr.Int:
		return int64(value.IntVal), true
	}
	number, err := strconv.ParseInt(strings.TrimSpace(value.StrVal), 10, 64)
	if err != nil {
		f.cannotRun(at, fmt.Sprintf("%q is not a whole number", clip(value.StrVal)), "")
	}
	return number, err == nil
}

// count is [findings.integer] for a number that may not be negative. It is zero if that is not known.
func (f *findings) count(at *path, value *intstr.IntOrString) int64 {
	number, known := f.integer(at, value)
	if !known {
		return 0
	}
	atLeast(f, at, &number, 0)
	return number
}

func (f *findings) duration(at *path, text string) {
	if !literal(text) {
		return
	}
	if _, err := template.ParseDuration(text); err != nil {
		f.cannotRun(at, fmt.Sprintf("%q is not a duration", clip(text)), `write it as "30s", "5m" or "1h30m"`)
	}
}

func (f *findings) durationWithUnit(at *path, text string) {
	if text == "" {
		return
	}
	if _, err := strconv.Atoi(text); err == nil {
		f.add(at, "needs a unit", fmt.Sprintf("did you mean %q?", text+"s"))
		return
	}
	f.duration(at, text)
}

// short reports whether an expression is within the limit.
func (f *findings) short(at *path, text string) bool {
	if len(text) > limits.ExpressionBytes {
		f.add(at, fmt.Sprintf("has %d bytes, over the limit of %d for an expression", len(text), limits.ExpressionBytes), "")
	}
	return len(text) <= limits.ExpressionBytes
}

func (f *findings) expression(at *path, text string) {
	if !f.short(at, text) || !literal(text) {
		return
	}
	if _, err := template.Variables(text); err != nil {
		f.cannotRun(at, err.Error(), "")
	}
}

func (f *findings) when(at *path, text string) {
	if !f.short(at, text) || !literal(text) {
		return
	}
	if err := template.CheckWhen(text); err != nil {
		f.cannotRun(at, err.Error(), "")
	}
}

func (f *findings) labels(at *path, labels map[string]string) {
	for _, key := range sortedKeys(labels) {
		f.metadataKey(at.field(key), key)
		if literal(labels[key]) && len(validation.IsValidLabelValue(labels[key])) > 0 {
			f.cannotRun(at.field(key), "a label's value has at most 63 letters, digits, '-', '_' and '.', and starts and ends with a letter or digit",
				"an annotation takes any text")
		}
	}
}

func (f *findings) metadataKey(at *path, key string) {
	if !template.HasTags(key) && len(validation.IsQualifiedName(key)) > 0 {
		f.cannotRun(at, `is not a valid key: it must be like "name" or "example.com/name", with a name of at most 63 characters`, "")
	}
}

func (f *findings) annotations(at *path, annotations map[string]string, place lockspec.Place) {
	if len(annotations) == 0 {
		return
	}
	for _, problem := range lockspec.CheckAnnotations(place, annotations) {
		var suggestion string
		if known := lockspec.Known(place); !slices.Contains(known, problem.Field) {
			suggestion = suggest.DidYouMean(problem.Field, known)
		}
		f.add(at.field(problem.Field), problem.Message, suggestion)
	}
}
