package lock

import (
	"encoding/json"
	"fmt"
	"strings"
)

// AnnotationClosed is written by `sluice limit close` on a ConfigMap of limits. The controller does not read it.
const AnnotationClosed = "sluice.dev/closed-limits"

// ClosedLimits is the value of [AnnotationClosed]: the limit that each key had before it was set to 0.
// It is nil for a key that was not listed then.
type ClosedLimits map[string]*int

// ParseClosedLimits reads the annotation. An empty text lists no keys.
func ParseClosedLimits(text string) (ClosedLimits, error) {
	var closed ClosedLimits
	if strings.TrimSpace(text) != "" && json.Unmarshal([]byte(text), &closed) != nil {
		return nil, fmt.Errorf(`%.40q is not a record of earlier limits such as {"database":10}`, text)
	}
	for key, limit := range closed {
		if limit != nil && (*limit < 0 || *limit > MaxLimit) {
			return nil, fmt.Errorf("the earlier limit of %.40q is not from 0 to %d", key, MaxLimit)
		}
	}
	return closed, nil
}

// String returns the annotation's value.
func (c ClosedLimits) String() string {
	text, _ := json.Marshal(c) // Strings and numbers always encode.
	return string(text)
}
