package lock

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// The shortest and the longest window of a rate.
const (
	minWindow = time.Second
	maxWindow = 31 * 24 * time.Hour
)

var namedWindows = map[string]time.Duration{
	"s": time.Second, "second": time.Second, "m": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hour": time.Hour, "d": 24 * time.Hour, "day": 24 * time.Hour,
}

// Rate bounds how many slots are granted within any stretch of time of one length. The zero value is no bound.
type Rate struct {
	Slots  int
	Window time.Duration
}

// String returns the form that [ParseRates] reads, or "" for no bound.
func (r Rate) String() string {
	if r.Slots == 0 {
		return ""
	}
	window := r.Window.String()
	if r.Window%time.Minute == 0 {
		window = strings.TrimSuffix(window, "0s")
	}
	if r.Window%time.Hour == 0 {
		window = strings.TrimSuffix(window, "0m")
	}
	return strconv.Itoa(r.Slots) + "/" + window
}

// Rates is the value of [AnnotationRate], by key. The empty key is for all that are not named.
type Rates map[string]Rate

// Of returns the rate of a key.
func (r Rates) Of(key string) Rate {
	if rate, named := r[key]; named {
		return rate
	}
	return r[""]
}

// ParseRates reads entries such as "100/1m" or "api=100/1m", with commas or line ends between them.
func ParseRates(text string) (Rates, error) {
	rates := Rates{}
	for entry := range strings.FieldsFuncSeq(strings.TrimPrefix(text, "\ufeff"), func(r rune) bool { return r == ',' || r == '\n' }) {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		key, value, named := strings.Cut(entry, "=")
		if !named {
			key, value = "", entry
		}
		key = strings.TrimSpace(key)
		if named && len(validation.IsConfigMapKey(key)) > 0 {
			return nil, fmt.Errorf("%.40q is not a valid key", key)
		}
		if _, repeated := rates[key]; repeated {
			return nil, fmt.Errorf("%.40q gives a key a second rate", strings.TrimSpace(entry))
		}
		var err error
		if rates[key], err = parseRate(strings.TrimSpace(value)); err != nil {
			return nil, err
		}
	}
	if len(rates) == 0 {
		return nil, errors.New(`it is empty; write a rate such as "api=100/1m", or remove it`)
	}
	return rates, nil
}

func parseRate(text string) (Rate, error) {
	count, per, _ := strings.Cut(text, "/")
	per = strings.TrimSpace(per)
	slots, err := ParseLimit(count)
	window, named := namedWindows[per]
	if err == nil && !named {
		window, err = time.ParseDuration(per)
	}
	switch {
	case err != nil || slots == 0:
		return Rate{}, fmt.Errorf(`%.40q is not a rate above 0 such as "100/1m" or "5000/day"`, text)
	case window < minWindow || window > maxWindow:
		return Rate{}, fmt.Errorf("the window of %.40q is not between 1s and 744h", text)
	}
	return Rate{Slots: slots, Window: window}, nil
}
