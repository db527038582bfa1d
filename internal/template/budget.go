package template

import (
	"errors"
	"fmt"
	"math"
	"reflect"

	"sluice.dev/sluice/internal/limits"
)

// Work is counted in units of about one byte touched, and never by the clock, so that an expression gives the
// same outcome on a busy machine as on an idle one.
const (
	// MaxWork is the most work that one call into this package may do.
	MaxWork = 48 << 20

	// freeWork is what a call may do without asking its meter.
	freeWork = 64 << 10

	maxValueWeight = 8 << 20
	maxTextBytes   = 2 * limits.ParameterBytes
	maxValueDepth  = 100
	// maxGrowth is how many bytes the tags of one call may add, over all the strings of a value.
	maxGrowth = 8 << 20

	elementCost = 16
	entryCost   = 64
	operandCost = 96
	lookupCost  = 256
	callCost    = 512
	runCost     = 1024
	// These are for each byte of JSON, and of an expression or a condition.
	parseCost   = 16
	compileCost = 256
)

// Meter is told how much work was done, in the units of [MaxWork]. If a [Scope] is a Meter, each function that
// is given the scope calls Spend once before it returns, also when it fails.
type Meter interface {
	Spend(work int)
	// Allows is asked before a call's work passes freeWork, and from then on. False ends the call with an error.
	Allows(work int) bool
}

// ErrTooCostly ends an evaluation that has used up its budget. It is wrapped with the limit and the figure.
var ErrTooCostly = errors.New("too costly")

var errNotAllowed = errors.New("more work than is allowed for now")

type budget struct {
	// meter may be nil.
	meter Meter
	spent int
	// saved is the part of spent that a cache made unnecessary. It counts against the limit all the same,
	// so that the outcome does not depend on what ran before.
	saved int
}

func (b *budget) spend(work int) error { return b.spendEstimate(float64(work)) }

// spendEstimate takes a float, since an estimate is a product of numbers that the user chose.
func (b *budget) spendEstimate(work float64) error {
	total := float64(b.spent) + max(work, 0)
	if total <= MaxWork {
		if total > freeWork && b.meter != nil && !b.meter.Allows(int(total)-b.saved) {
			return errNotAllowed
		}
		b.spent = int(total)
		return nil
	}
	if math.IsInf(total, 0) || math.IsNaN(total) {
		return fmt.Errorf("%w: its work has no bound, and the limit is %d units", ErrTooCostly, MaxWork)
	}
	return fmt.Errorf("%w: it needs %.0f units of work or more, over the limit of %d", ErrTooCostly, total, MaxWork)
}

// finish tells the meter of the work so far.
func (b *budget) finish() {
	if b.meter != nil {
		b.meter.Spend(b.spent - b.saved)
	}
}

// use pays for one use of a value.
func (b *budget) use(value any) error {
	if text, ok := value.(string); ok && len(text) > maxTextBytes {
		return fmt.Errorf("%w: a text has %d bytes, over the limit of %d", ErrTooCostly, len(text), maxTextBytes)
	}
	weight := weigh(value, 0)
	if err := b.spend(operandCost + weight); err != nil {
		return err
	}
	if weight > maxValueWeight {
		return fmt.Errorf("%w: a value takes %d bytes or more, over the limit of %d, or has more than %d levels",
			ErrTooCostly, weight, maxValueWeight, maxValueDepth)
	}
	return nil
}

// weigh returns the size that a value has when written out, so a part that is shared counts each time.
// It stops soon after maxValueWeight, which is also the answer for a cycle.
func weigh(value any, depth int) int {
	const tooHeavy = maxValueWeight + 1
	if depth > maxValueDepth {
		return tooHeavy
	}
	weight := elementCost + depth
	switch v := value.(type) {
	case nil, bool, int, float64:
		return weight
	case string:
		return weight + len(v)
	case []int:
		return weight * (1 + len(v))
	case []any:
		for i := 0; i < len(v) && weight < tooHeavy; i++ {
			weight += weigh(v[i], depth+1)
		}
		return weight
	case []string:
		for _, text := range v {
			weight += elementCost + len(text)
		}
		return weight
	case map[string]any:
		for key, member := range v {
			if weight += entryCost + elementCost + len(key) + weigh(member, depth+1); weight >= tooHeavy {
				break
			}
		}
		return weight
	case []byte:
		return weight + len(v)
	}
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && weight < tooHeavy; i++ {
			weight += weigh(v.Index(i).Interface(), depth+1)
		}
	case reflect.Map:
		for entries := v.MapRange(); weight < tooHeavy && entries.Next(); {
			weight += entryCost + weigh(entries.Key().Interface(), depth+1) + weigh(entries.Value().Interface(), depth+1)
		}
	default:
	}
	return weight
}
