package lockstatus

import (
	"encoding/json"
	"slices"

	"sluice.dev/sluice/internal/lock"
)

// claimList is the JSON form of a request's claims.
type claimList []lock.Claim

type storedClaim struct {
	Lock     lock.Name `json:"lock"`
	Weight   int       `json:"weight,omitempty"`
	Optional bool      `json:"optional,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (c claimList) MarshalJSON() ([]byte, error) {
	stored := make([]storedClaim, len(c))
	for i, claim := range c {
		stored[i] = storedClaim(claim)
		if claim.Weight == 1 {
			stored[i].Weight = 0
		}
	}
	return json.Marshal(stored)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (c *claimList) UnmarshalJSON(data []byte) error {
	var stored []storedClaim
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*c = nil
	seen := make(map[lock.Name]bool, len(stored))
	for _, claim := range stored {
		if claim.Lock != "" && !seen[claim.Lock] {
			seen[claim.Lock] = true
			claim.Weight = validWeight(claim.Weight)
			*c = append(*c, lock.Claim(claim))
		}
	}
	return nil
}

func (c claimList) has(name lock.Name) bool {
	return slices.ContainsFunc(c, func(claim lock.Claim) bool { return claim.Lock == name })
}

// size estimates the length of the JSON.
func (c claimList) size() int {
	const framing = 40
	size := framing
	for _, claim := range c {
		size += len(claim.Lock) + framing
	}
	return size
}

func validWeight(weight int) int { return min(max(weight, 1), lock.MaxLimit) }
