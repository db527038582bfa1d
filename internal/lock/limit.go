package lock

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Annotations of a ConfigMap that holds limits.
const (
	// AnnotationDefaultLimit is the limit of every key that the ConfigMap does not list.
	AnnotationDefaultLimit = "sluice.dev/default-limit"
	// AnnotationFairShare shares each of its semaphores evenly: "namespace" or "label:<key>".
	AnnotationFairShare = "sluice.dev/fair-share"
	// AnnotationRate bounds the grants in a stretch of time: "api=100/1m,search=10/s", or "100/1m" for each key.
	AnnotationRate = "sluice.dev/rate"
	// AnnotationShared is "true" for limits that count across all controllers that share a database.
	AnnotationShared = "sluice.dev/shared"
)

// ConfigMapAnnotations returns the annotations that a ConfigMap of limits takes.
func ConfigMapAnnotations() []string {
	return []string{AnnotationDefaultLimit, AnnotationFairShare, AnnotationRate, AnnotationShared}
}

// CheckSetting says what is wrong with the value of a key, or of one of the [ConfigMapAnnotations].
func CheckSetting(name, text string) (err error) {
	switch name {
	case AnnotationFairShare:
		_, err = ParseFairShare(text)
	case AnnotationRate:
		_, err = ParseRates(text)
	case AnnotationShared:
		_, err = ParseShared(text)
	default:
		_, err = ParseLimit(text)
	}
	return err
}

// MaxLimit is the largest limit, and the largest weight.
const MaxLimit = 1_000_000_000

// ParseLimit reads a decimal number of slots. Space around it and a byte order mark are ignored.
func ParseLimit(text string) (int, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	slots, err := strconv.Atoi(text)
	if err != nil || slots < 0 || slots > MaxLimit {
		return 0, fmt.Errorf("%.40q is not a whole number from 0 to %d", text, MaxLimit)
	}
	return slots, nil
}

// ParseShared reads "true" or "false".
func ParseShared(text string) (bool, error) {
	shared, err := strconv.ParseBool(strings.TrimSpace(text))
	if err != nil {
		return false, fmt.Errorf(`%.40q is neither "true" nor "false"`, text)
	}
	return shared, nil
}

// Unshareable returns the annotations of a shared ConfigMap that one controller alone could honour.
func Unshareable(annotations map[string]string) (names []string) {
	if shared, _ := ParseShared(annotations[AnnotationShared]); !shared {
		return nil
	}
	for _, name := range []string{AnnotationRate, AnnotationFairShare} {
		if _, set := annotations[name]; set {
			names = append(names, name)
		}
	}
	return names
}

// FairShare says who shares a semaphore evenly. The zero value is one queue for all.
type FairShare struct {
	byNamespace bool
	label       string
}

// ParseFairShare reads "namespace" or "label:<key>".
func ParseFairShare(text string) (FairShare, error) {
	text = strings.TrimSpace(text)
	if text == "namespace" {
		return FairShare{byNamespace: true}, nil
	}
	label, ok := strings.CutPrefix(text, "label:")
	if !ok {
		return FairShare{}, fmt.Errorf(`%.40q is neither "namespace" nor "label:<key>"`, text)
	}
	label = strings.TrimSpace(label)
	if len(validation.IsQualifiedName(label)) > 0 {
		return FairShare{}, errors.New(strconv.Quote(fmt.Sprintf("%.40s", label)) + " is not a valid label key")
	}
	return FairShare{label: label}, nil
}

// String returns the annotation's value, which is empty for one queue.
func (f FairShare) String() string {
	switch {
	case f.byNamespace:
		return "namespace"
	case f.label != "":
		return "label:" + f.label
	default:
		return ""
	}
}

// Group returns the name of the share that a workflow draws on.
func (f FairShare) Group(w *Workflow) string {
	switch {
	case f.byNamespace:
		return w.Namespace
	case f.label != "":
		return w.Labels[f.label]
	default:
		return ""
	}
}
