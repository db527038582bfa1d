package config

import (
	"time"

	"sluice.dev/sluice/internal/dbconfig"
)

// TTL is a duration that may also be written in whole days, as in "7d".
type TTL time.Duration

// UnmarshalJSON implements [json.Unmarshaler].
func (t *TTL) UnmarshalJSON(data []byte) error { return (*dbconfig.Duration)(t).UnmarshalJSON(data) }
