package template

import (
	"errors"
	"reflect"

	"sluice.dev/sluice/internal/limits"
)

// Work is counted in units of about one byte touched, and never by the clock, so that an expression gives the
// same outcome on a busy machine as on an idle one.
const (
	maxWork        = 48 << 20
	maxValueWeight = 8 << 20
	maxTextBytes   = 2 * limits.ParameterBytes
	maxValueDepth  = 100

	elementCost = 16
	entryCost   = 64
	operandCost = 96
	lookupCost  = 256
)

// ErrTooCostly ends an evaluation that has used up its budget.
var ErrTooCostly = errors.New("over the limit on the work and memory that expressions may use")

type budget struct{ spent int }

func (b *budget) spend(work int) error {
	if b.spent += work; b.spent > maxWork {
		return ErrTooCostly
	}
	return nil
}

// spendEstimate takes a float, since an estimate is a product of numbers that the user chose.
func (b *budget) spendEstimate(work float64) error {
	return b.spend(int(min(max(work, 0), maxWork+1)))
}

// weighed pays for one use of a value, and passes it on.
func (b *budget) weighed(values ...any) any {
	weight := weigh(values[0], 0)
	if weight > maxValueWeight || b.spend(operandCost+weight) != nil {
		panic(ErrTooCostly) // This signature is the quickest to call, and the virtual machine recovers.
	}
	return values[0]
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
		if len(v) > maxTextBytes {
			return tooHeavy
		}
		return weight + len(v)
	case []int:
		return weight * (1 + len(v))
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
