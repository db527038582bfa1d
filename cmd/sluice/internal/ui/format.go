package ui

import (
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/internal/lock"
)

var functions = template.FuncMap{
	"age": lockview.Age, "number": number, "percent": percent, "clock": clock, "lower": strings.ToLower,
	"lockURL": lockURL, "workflowURL": workflowURL, "badges": badgesOf,
}

// number groups the digits of a count in threes.
func number(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// percent is a share of at most the whole, as an SVG length.
func percent(part, whole int) string {
	return fmt.Sprintf("%.2f%%", 100*float64(min(part, max(whole, 1)))/float64(max(whole, 1)))
}

// clock spells a time in this machine's zone, which is the reader's, with the date unless that is today.
func clock(at, now time.Time) string {
	if at = at.Local(); at.Format(time.DateOnly) == now.Format(time.DateOnly) {
		return at.Format(time.TimeOnly)
	}
	return at.Format("Jan 2, 15:04:05")
}

// lockURL has the name in the query, since that of a mutex may be any text.
func lockURL(name lock.Name) string {
	return "/lock?name=" + strings.ReplaceAll(url.QueryEscape(string(name)), "%2F", "/")
}

func workflowURL(namespace, name string) string {
	return "/workflows/" + url.PathEscape(namespace) + "/" + url.PathEscape(name)
}

// badge is a state of a lock that somebody should know of. Tone is a class of the style sheet.
type badge struct{ Tone, Text string }

func badgesOf(l *lockview.Lock) (badges []badge) {
	if l.Deadlock {
		badges = append(badges, badge{"danger", "Deadlock"})
	}
	switch {
	case l.Problem != "" && l.Limit == nil:
		badges = append(badges, badge{"danger", "No usable limit"})
	case l.Problem != "":
		badges = append(badges, badge{"danger", "Unreadable limit"})
	}
	if slices.ContainsFunc(l.Holders, func(h lockview.Holder) bool { return h.Silent }) {
		badges = append(badges, badge{"danger", "Silent holder"})
	}
	if l.Closed() {
		badges = append(badges, badge{"warning", "Closed"})
	}
	return badges
}
