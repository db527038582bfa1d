package template

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseDuration reads a whole number of seconds, or a Go duration such as "1h30m".
func ParseDuration(text string) (time.Duration, error) {
	withUnit := strings.TrimSpace(text)
	if _, err := strconv.ParseInt(withUnit, 10, 64); err == nil {
		withUnit += "s"
	}
	duration, err := time.ParseDuration(withUnit)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration: write whole seconds, or a form such as 90s or 1h30m", excerpt(text))
	}
	return duration, nil
}
