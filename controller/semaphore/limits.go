package semaphore

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	data "sluice.dev/sluice/internal/lock"
)

// Limits is the state of one ConfigMap. The zero value is a state that is not known yet.
type Limits struct {
	known, missing bool
	// problem spoils every key.
	problem  string
	keys     map[string]limit
	fallback *limit
	share    FairShare
	rates    data.Rates
	shared   bool
}

// limit is what is known of one lock's size.
type limit struct {
	state   limitState
	slots   int
	rate    Rate
	problem string
	// shared means that other controllers count against it too.
	shared bool
}

type limitState uint8

const (
	limitUnknown limitState = iota
	limitSet
	limitAbsent
	limitBroken
)

// ReadLimits is the state of a ConfigMap that exists. A bad value spoils its own key only.
func ReadLimits(values, annotations map[string]string) Limits {
	limits := Limits{known: true, keys: make(map[string]limit, len(values))}
	for key, text := range values {
		limits.keys[key] = readLimit("key "+strconv.Quote(key), text)
	}
	if text, ok := annotations[AnnotationDefaultLimit]; ok {
		limits.fallback = new(readLimit("annotation "+AnnotationDefaultLimit, text))
	}
	if text, ok := annotations[AnnotationFairShare]; ok {
		var err error
		if limits.share, err = ParseFairShare(text); err != nil {
			limits.problem = fmt.Sprintf("has an invalid annotation %s: %v", AnnotationFairShare, err)
		}
	}
	if text, ok := annotations[AnnotationRate]; ok {
		var err error
		if limits.rates, err = data.ParseRates(text); err != nil && limits.problem == "" {
			limits.problem = fmt.Sprintf("has an invalid annotation %s: %v", AnnotationRate, err)
		}
	}
	if text, ok := annotations[AnnotationShared]; ok {
		var err error
		if limits.shared, err = data.ParseShared(text); err != nil && limits.problem == "" {
			limits.problem = fmt.Sprintf("has an invalid annotation %s: %v", AnnotationShared, err)
		}
	}
	if names := data.Unshareable(annotations); len(names) > 0 && limits.problem == "" {
		limits.problem = fmt.Sprintf("has the annotation %s, which does not work with %s", names[0], AnnotationShared)
	}
	return limits
}

// MissingLimits is the state of a ConfigMap that is known not to exist.
func MissingLimits() Limits { return Limits{known: true, missing: true} }

// UnreadableLimits is the state of a ConfigMap that cannot be read, such as for want of permission.
// Waiters show the cause, so it should be the same text for as long as the fault is the same.
func UnreadableLimits(cause error) Limits {
	return Limits{known: true, problem: "cannot be read: " + cause.Error()}
}

// Problems says what is wrong with the ConfigMap, each as a phrase that follows its name.
func (l Limits) Problems() []string {
	problems := []string{l.problem}
	if l.fallback != nil {
		problems = append(problems, l.fallback.problem)
	}
	for _, key := range slices.Sorted(maps.Keys(l.keys)) {
		problems = append(problems, l.keys[key].problem)
	}
	for _, key := range l.UnusedRates() {
		problems = append(problems, fmt.Sprintf("has no key %q, to which annotation %s gives a rate", key, AnnotationRate))
	}
	return slices.DeleteFunc(problems, func(problem string) bool { return problem == "" })
}

// UnusedRates returns the keys that are given a rate but have no limit, which is likely a typing mistake.
func (l Limits) UnusedRates() (keys []string) {
	for _, key := range slices.Sorted(maps.Keys(l.rates)) {
		if _, listed := l.keys[key]; key != "" && !listed && l.fallback == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

func (l Limits) of(key string) limit {
	found := l.slotsOf(key)
	found.rate, found.shared = l.rates.Of(key), l.shared
	return found
}

func (l Limits) slotsOf(key string) limit {
	listed, isListed := l.keys[key]
	switch {
	case !l.known:
		return limit{}
	case l.problem != "":
		return limit{state: limitBroken, problem: l.problem}
	case l.missing:
		return limit{state: limitAbsent, problem: fmt.Sprintf("does not exist, so key %q has no limit yet", key)}
	case isListed:
		return listed
	case l.fallback != nil:
		return *l.fallback
	default:
		return limit{state: limitAbsent, problem: fmt.Sprintf("has no key %q", key)}
	}
}

func readLimit(field, text string) limit {
	slots, err := ParseLimit(text)
	if err != nil {
		return limit{state: limitBroken, problem: fmt.Sprintf("has an invalid %s: %v", field, err)}
	}
	return limit{state: limitSet, slots: slots}
}
