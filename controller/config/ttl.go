package config

import (
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

// TTL is a duration that may also be written in whole days, as in "7d".
type TTL time.Duration

var errTTL = errors.New(`expected a duration such as "10m" or "7d"`)

// UnmarshalJSON implements [json.Unmarshaler].
func (t *TTL) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return errTTL
	}
	if text == "" {
		*t = 0
		return nil
	}
	const day = 24 * time.Hour
	duration, err := time.ParseDuration(text)
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		if days, err = strconv.ParseUint(count, 10, 64); days > uint64(math.MaxInt64/day) {
			return errTTL
		}
		duration = time.Duration(days) * day
	}
	if err != nil || duration < 0 {
		return errTTL
	}
	*t = TTL(duration)
	return nil
}
