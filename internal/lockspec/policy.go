package lockspec

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Policy says how a request behaves. The zero value is Argo's behaviour.
type Policy struct {
	WhenBusy WhenBusy
	// Timeout is the longest wait. Zero is no limit.
	Timeout time.Duration
	// ReleaseDuringBackoff gives the locks back between a template's retries.
	ReleaseDuringBackoff bool
}

// WhenBusy says what a request does when its lock has no room.
type WhenBusy uint8

// The values of [AnnotationPolicy].
const (
	// Wait joins the queue.
	Wait WhenBusy = iota
	// Skip ends at once without running.
	Skip
	// ReplaceWaiting waits, and ends the older waiters.
	ReplaceWaiting
	// Replace also stops the holder.
	Replace
)

var whenBusyNames = [...]string{Wait: "wait", Skip: "skip", ReplaceWaiting: "replace-waiting", Replace: "replace"}

// String returns the annotation's value.
func (w WhenBusy) String() string { return whenBusyNames[w] }

type settings struct {
	Policy

	weights weights
}

func readSettings(annotations []map[string]string) (settings, error) {
	var chosen settings
	for _, key := range policyAnnotations {
		for _, source := range annotations {
			text, ok := source[key]
			if !ok {
				continue
			}
			if err := chosen.set(key, text); err != nil {
				return settings{}, Problem{Field: key, Message: err.Error()}
			}
			break
		}
	}
	return chosen, nil
}

func (s *settings) set(key, text string) (err error) {
	text = strings.TrimSpace(text)
	switch key {
	case AnnotationPolicy:
		s.WhenBusy, err = parseWhenBusy(text)
	case AnnotationTimeout:
		s.Timeout, err = parseTimeout(text)
	case AnnotationWeight:
		s.weights, err = parseWeights(text)
	case AnnotationReleaseDuringBackoff:
		if s.ReleaseDuringBackoff, err = strconv.ParseBool(text); err != nil {
			err = fmt.Errorf(`%.40q is neither "true" nor "false"`, text)
		}
	}
	return err
}

func parseWhenBusy(text string) (WhenBusy, error) {
	for value, name := range whenBusyNames {
		if text == name {
			return WhenBusy(value), nil
		}
	}
	return Wait, fmt.Errorf("%.40q is not one of %s", text, strings.Join(whenBusyNames[:], ", "))
}

// parseTimeout takes a bare number as seconds, as Argo's durations do.
func parseTimeout(text string) (time.Duration, error) {
	withUnit := text
	if _, err := strconv.Atoi(text); err == nil {
		withUnit += "s"
	}
	timeout, err := time.ParseDuration(withUnit)
	if err != nil || timeout <= 0 {
		return 0, fmt.Errorf(`%.40q is not a positive duration such as "90s" or "2h"`, text)
	}
	return timeout, nil
}
