package template

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
)

const longestPattern = 4096

// regexpArguments returns the pattern and the text, if a function is one that searches.
func regexpArguments(function string, a arguments) (pattern, text string, searches bool) {
	if function == "matches" {
		return a.text(1), a.text(0), true
	}
	searches = strings.HasPrefix(function, "sprig.regex") || strings.HasPrefix(function, "sprig.mustRegex")
	return a.text(0), a.text(1), searches && function != "sprig.regexQuoteMeta"
}

var (
	ignoresCase = regexp.MustCompile(`\(\?[a-zA-Z]*i`)
	wideRange   = regexp.MustCompile(`-(\\x\{|[^\x00-\x{7ff}])`)
)

// searchCost pays for reading a pattern, and returns the worst case of one search, in which every instruction
// runs for every byte.
func (b *budget) searchCost(pattern, text string) (float64, error) {
	if len(pattern) > longestPattern {
		return 0, fmt.Errorf("%w: a regular expression has %d bytes, over the limit of %d", ErrTooCostly, len(pattern), longestPattern)
	}
	// The parser copies a table for each Unicode class, and folds the case of a range one character at a time.
	const classCost, foldCost, stepCost = 256 << 10, 8 << 20, 4
	work := runCost + len(pattern)*compileCost + (strings.Count(pattern, `\p`)+strings.Count(pattern, `\P`))*classCost
	if ignoresCase.MatchString(pattern) {
		work += len(wideRange.FindAllStringIndex(pattern, -1))*foldCost + strings.Count(pattern, "-")*classCost/8
	}
	if err := b.spend(work); err != nil {
		return 0, err
	}
	if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil {
		return instructions(parsed) * float64(compileCost+stepCost*len(text)), nil
	}
	return 0, nil // The search itself reports a bad pattern.
}

func instructions(pattern *syntax.Regexp) float64 {
	count := float64(1 + len(pattern.Rune)/2)
	if pattern.Op == syntax.OpCharClass {
		count = min(count, 4) // A large class is searched by halves.
	}
	for _, part := range pattern.Sub {
		count += instructions(part)
	}
	return count * float64(max(1, pattern.Min, pattern.Max))
}

// rescans allows for each of many searches to read on to the end, as one for `a.*b|a` does. Only a pattern
// with both a choice and an open-ended repeat can do that.
func rescans(pattern, text string) float64 {
	if (strings.ContainsAny(pattern, "*+") || strings.Contains(pattern, ",}")) && strings.ContainsAny(pattern, "|(") {
		return 1 + float64(len(text))/16
	}
	return 1
}
