package lockview

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Text returns a table for each lock, with at most rows lines of each kind of user. Zero rows is all.
func (r Report) Text(now time.Time, rows int) string {
	var out strings.Builder
	for i, l := range r.Locks {
		if i > 0 {
			out.WriteByte('\n')
		}
		out.WriteString(l.heading())
		l.writeTable(&out, now, rows)
	}
	if len(r.Locks) == 0 {
		out.WriteString("No locks found.\n")
	}
	writeNotes(&out, r.Notes)
	return out.String()
}

// Text returns each cause's sentence, with the holders that it waits for.
func (e Explanation) Text(now time.Time) string {
	var out strings.Builder
	if len(e.Causes) == 0 {
		fmt.Fprintln(&out, Printable(e.Sentence))
	}
	for _, cause := range e.Causes {
		fmt.Fprintln(&out, Printable(cause.Sentence))
		for _, holder := range cause.Holders {
			who := Printable(holder.Who())
			if holder.Step != "" && holder.Step != holder.Workflow {
				who += ", step " + Printable(holder.Step) + ","
			}
			if slots := Count(holder.Slots, "slot", "slots"); holder.Since.IsZero() {
				fmt.Fprintf(&out, "  %s holds %s\n", who, slots)
			} else {
				fmt.Fprintf(&out, "  %s has held %s for %s\n", who, slots, Age(holder.Since, now))
			}
		}
		if cause.MoreHolders > 0 {
			fmt.Fprintf(&out, "  and %d more\n", cause.MoreHolders)
		}
	}
	writeNotes(&out, e.Notes)
	return out.String()
}

func writeNotes(out io.Writer, notes []string) {
	for _, note := range notes {
		fmt.Fprintf(out, "\nNote: %s\n", Printable(note))
	}
}

func (l *Lock) heading() string {
	facts := []string{fmt.Sprintf("%d in use", l.Used), fmt.Sprintf("%d waiting", l.Waiting())}
	if l.Behind > 0 {
		facts[1] += fmt.Sprintf(" (%d of them steps of large workflows, not listed yet)", l.Behind)
	}
	switch {
	case l.Closed():
		facts[0] = "closed, " + facts[0]
	case l.Limit != nil:
		facts[0] = fmt.Sprintf("%d of %d in use", l.Used, *l.Limit)
	}
	switch {
	case l.RateUsed != nil:
		facts = append(facts, fmt.Sprintf("rate %s with %d used", l.Rate, *l.RateUsed))
	case l.Rate != "":
		facts = append(facts, "rate "+l.Rate)
	}
	if l.FairShare != "" {
		facts = append(facts, "fair share by "+l.FairShare)
	}
	if l.Shared && !l.Name.InDatabase() {
		facts = append(facts, "shared")
	}
	if l.InstanceID != "" {
		facts = append(facts, "instance "+l.InstanceID)
	}
	heading := fmt.Sprintf("%s: %s\n", Printable(string(l.Name)), strings.Join(facts, ", "))
	for _, remark := range []string{l.Problem, l.Unseen} {
		if remark != "" {
			heading += "  " + Printable(remark) + "\n"
		}
	}
	return heading
}

func (l *Lock) writeTable(out io.Writer, now time.Time, rows int) {
	all := len(l.Holders) + len(l.Waiters) + len(l.PassedOver)
	if all == 0 {
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  PLACE\tWORKFLOW\tSTEP\tSLOTS\tPRIORITY\tTIME\tWAITS FOR")
	row := func(place string, u User, waitsFor string) {
		all--
		fmt.Fprintf(table, "  %s\t%s\t%s\t%d\t%d\t%s\t%s\n", place, Printable(u.Who()),
			Printable(cmp.Or(u.Step, u.NodeID, "-")), u.Slots, u.Priority, Age(u.Since, now), Printable(waitsFor))
	}
	for _, holder := range first(l.Holders, rows) {
		switch {
		case holder.Orphaned:
			row("holds", holder.User, "its pod to stop")
		case holder.Silent:
			row("holds", holder.User, "its controller to return, or sluice locks release")
		default:
			row("holds", holder.User, "-")
		}
	}
	for i, waiter := range first(l.Waiters, rows) {
		waitsFor := l.Obstacle(waiter)
		if waiter.Reason == ReasonRateLimited && !waiter.NotBefore.IsZero() {
			waitsFor += ", for another " + Age(now, waiter.NotBefore)
		}
		row(strconv.Itoa(i+1), waiter.User, waitsFor)
	}
	for _, waiter := range first(l.PassedOver, rows) {
		row("-", waiter.User, l.Obstacle(waiter))
	}
	_ = table.Flush() // It writes to memory.
	if all > 0 {
		fmt.Fprintf(out, "  and %d more; name the lock to see all\n", all)
	}
}

func first[T any](all []T, count int) []T {
	if count > 0 && count < len(all) {
		return all[:count]
	}
	return all
}

// Age spells the time between two moments as kubectl does. It is never negative, since clocks differ.
func Age(from, to time.Time) string {
	if from.IsZero() {
		return "unknown"
	}
	return duration.HumanDuration(max(to.Sub(from), 0))
}

// Who names the user's workflow in full.
func (u User) Who() string {
	if u.Controller != "" {
		return u.Namespace + "/" + u.Workflow + " on " + u.Controller
	}
	return u.Namespace + "/" + u.Workflow
}

// Printable keeps a text that users chose from moving the cursor or breaking a table.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
