package lock_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/internal/lock"
)

func TestParseRates(t *testing.T) {
	rates, err := lock.ParseRates("\ufeffapi = 100 / 1m,\r\n search=10/s\r\n5000/day\n")
	require.NoError(t, err)
	assert.Equal(t, lock.Rate{Slots: 100, Window: time.Minute}, rates.Of("api"))
	assert.Equal(t, "10/1s", rates.Of("search").String())
	assert.Equal(t, "5000/24h", rates.Of("other").String())

	for text, cause := range map[string]string{
		" ": "is empty", "100": "is not a rate", "0/1m": "above 0", "1/60": "is not a rate", "1/1ms": "between 1s and 744h",
		"1/-1m": "between", "a b=1/s": "not a valid key", "=1/s": "not a valid key", "a=1/s,a=2/s": "second rate",
	} {
		_, err := lock.ParseRates(text)
		assert.ErrorContains(t, err, cause, text)
	}
}

func FuzzParseRates(f *testing.F) {
	f.Add("a=1/90m,2/10s,b=3/1h0m10s")
	f.Fuzz(func(t *testing.T, text string) {
		rates, _ := lock.ParseRates(text)
		for _, rate := range rates {
			again, err := lock.ParseRates(rate.String())
			require.NoError(t, err)
			require.Equal(t, rate, again.Of(""))
		}
	})
}
