// Package suggest finds the name that a mistyped one was meant to be.
package suggest

import (
	"fmt"
	"slices"
	"strings"
)

// longestName bounds the cost of a comparison. Nobody types a longer name.
const longestName = 256

// Nearest returns the candidate closest to name, or "" if none is close. Case is ignored.
func Nearest(name string, candidates []string) string {
	if name == "" || len(name) > longestName {
		return ""
	}
	lower := strings.ToLower(name)
	best, bestDistance := "", max(1, min(len(name)/3, 4))+1
	for _, candidate := range candidates {
		if candidate == name || max(len(candidate)-len(name), len(name)-len(candidate)) > bestDistance {
			continue
		}
		if d := distance(lower, strings.ToLower(candidate), bestDistance); d < bestDistance || d == bestDistance && candidate < best {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// DidYouMean words the result of [Nearest] as a question. It is empty if no candidate is close.
func DidYouMean(name string, candidates []string) string {
	if nearest := Nearest(name, candidates); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return ""
}

// distance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
// For any count above limit it returns limit+1, and so needs only the cells near the table's diagonal.
func distance(a, b string, limit int) int {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	far := limit + 1
	if max(len(a)-len(b), len(b)-len(a)) > limit {
		return far
	}
	older, old, row := make([]int, len(b)+2), make([]int, len(b)+2), make([]int, len(b)+2)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		first, last := max(1, i-limit), min(len(b), i+limit)
		row[first-1], row[last+1] = min(i, far), far
		for j := first; j <= last; j++ {
			replace := old[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, old[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		if slices.Min(row[first-1:last+1]) > limit {
			return far
		}
	}
	return min(row[len(b)], far)
}
