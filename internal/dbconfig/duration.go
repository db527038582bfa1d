package dbconfig

import (
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

// Duration may also be written in whole days, as in "7d".
type Duration time.Duration

var errDuration = errors.New(`expected a duration such as "10m" or "7d"`)

// UnmarshalJSON implements [json.Unmarshaler].
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return errDuration
	}
	if text == "" {
		*d = 0
		return nil
	}
	const day = 24 * time.Hour
	duration, err := time.ParseDuration(text)
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		if days, err = strconv.ParseUint(count, 10, 64); days > uint64(math.MaxInt64/day) {
			return errDuration
		}
		duration = time.Duration(days) * day
	}
	if err != nil || duration < 0 {
		return errDuration
	}
	*d = Duration(duration)
	return nil
}
