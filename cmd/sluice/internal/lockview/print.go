package lockview

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// WriteJSON writes the whole report as one line.
func (r Report) WriteJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// Text returns a table for each lock, with at most rows holders and rows waiters. Zero rows is all.
func (r Report) Text(now time.Time, rows int) string {
	var out strings.Builder
	for i, lock := range r.Locks {
		if i > 0 {
			out.WriteByte('\n')
		}
		out.WriteString(lock.heading())
		lock.writeTable(&out, now, rows)
	}
	if len(r.Locks) == 0 {
		out.WriteString("No locks found.\n")
	}
	for _, note := range r.Notes {
		fmt.Fprintf(&out, "\nNote: %s\n", printable(note))
	}
	return out.String()
}

func (l Lock) heading() string {
	facts := []string{fmt.Sprintf("%d in use", l.Used), fmt.Sprintf("%d waiting", len(l.Waiters))}
	if l.Limit != nil {
		facts[0] = fmt.Sprintf("%d of %d in use", l.Used, *l.Limit)
	}
	if l.FairShare != "" {
		facts = append(facts, "fair share by "+l.FairShare)
	}
	if l.InstanceID != "" {
		facts = append(facts, "instance "+l.InstanceID)
	}
	heading := fmt.Sprintf("%s: %s\n", printable(string(l.Name)), strings.Join(facts, ", "))
	if l.Problem != "" {
		heading += "  " + printable(l.Problem) + "\n"
	}
	return heading
}

func (l Lock) writeTable(out io.Writer, now time.Time, rows int) {
	if len(l.Holders)+len(l.Waiters) == 0 {
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  PLACE\tWORKFLOW\tSTEP\tSLOTS\tPRIORITY\tWAITED\tWAITS FOR")
	holders, waiters := first(l.Holders, rows), first(l.Waiters, rows)
	for _, holder := range holders {
		fmt.Fprintf(table, "  holds\t%s\t-\t-\n", holder.cells())
	}
	for i, waiter := range waiters {
		waited := duration.HumanDuration(max(now.Sub(waiter.Since), 0))
		fmt.Fprintf(table, "  %d\t%s\t%s\t%s\n", i+1, waiter.cells(), waited, l.cause(waiter))
	}
	_ = table.Flush() // It writes to memory.
	if more := len(l.Holders) - len(holders) + len(l.Waiters) - len(waiters); more > 0 {
		fmt.Fprintf(out, "  and %d more; name the lock to see all\n", more)
	}
}

func first[T any](all []T, count int) []T {
	if count > 0 && count < len(all) {
		return all[:count]
	}
	return all
}

func (u User) cells() string {
	return fmt.Sprintf("%s/%s\t%s\t%d\t%d", u.Namespace, u.Workflow, printable(cmp.Or(u.Step, u.NodeID, "-")), u.Slots, u.Priority)
}

func (l Lock) cause(waiter Waiter) string {
	cause := printable(waiter.WaitsFor)
	switch {
	case waiter.WaitsFor == "":
		cause = "its turn"
	case waiter.WaitsFor != string(l.Name):
	case l.Limit != nil && waiter.Slots > *l.Limit:
		cause = "a higher limit"
	default:
		cause = "this lock"
	}
	if waiter.Deadlock {
		cause += " (deadlock)"
	}
	return cause
}

// printable keeps a name that users chose from moving the cursor or breaking the table.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
