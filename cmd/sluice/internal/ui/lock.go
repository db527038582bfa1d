package ui

import (
	"fmt"
	"net/http"
	"time"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/cmd/sluice/internal/trend"
	"sluice.dev/sluice/internal/lock"
)

type lockData struct {
	*lockview.Lock

	Now         time.Time
	Editable    bool
	TypicalHold string
	Charts      []chart
	HolderRows  paged[lockview.Holder]
	WaiterRows  paged[waiterRow]
	AsideRows   paged[lockview.Waiter]
}

type waiterRow struct {
	lockview.Waiter

	Position int
	// Start is empty if there is nothing to go by.
	Start string
}

// lockPage has a part for each controller that counts the lock, which is nearly always one.
func (s *Server) lockPage(r *http.Request) page {
	name := lock.Name(r.FormValue("name"))
	return func(snapshot *lockview.Snapshot, now time.Time) view {
		var parts []lockData
		for _, l := range snapshot.Named(name) {
			past := s.history.Of(l)
			data := lockData{
				Lock: l, Now: now, Editable: s.options.Limits != nil && !name.IsMutex(), Charts: chartsOf(past.Samples, s.started, now),
				HolderRows: paginate(l.Holders, r.URL, "holders"), AsideRows: paginate(l.PassedOver, r.URL, "passed"),
				WaiterRows: waiterRows(l, paginate(l.Waiters, r.URL, "page"), past, now),
			}
			if past.TypicalHold > 0 {
				data.TypicalHold = lockview.Age(now, now.Add(past.TypicalHold))
			}
			parts = append(parts, data)
		}
		result := view{template: "lock", title: name.Short(), data: parts}
		if len(parts) == 0 {
			result = notice(http.StatusNotFound, "Nobody uses this lock", fmt.Sprintf("No workflow holds or awaits %.200s. It appears here as soon as one does.", name))
		}
		result.section = "locks"
		return result
	}
}

func waiterRows(l *lockview.Lock, waiters paged[lockview.Waiter], past trend.Trend, now time.Time) paged[waiterRow] {
	starts := past.Starts(l, waiters.Last, now)
	return withRows(waiters, func(i int, waiter lockview.Waiter) waiterRow {
		row := waiterRow{Waiter: waiter, Position: i + 1}
		switch start := starts[i]; {
		case start.IsZero() && !waiter.NotBefore.IsZero():
			row.Start = "in " + lockview.Age(now, waiter.NotBefore) + " or later"
		case start.IsZero():
		case start.Sub(now) < time.Second:
			row.Start = "any moment"
		case start.Equal(waiter.NotBefore) && waiter.Reason == lockview.ReasonRateLimited:
			row.Start = "in " + lockview.Age(now, start)
		default:
			row.Start = "in about " + lockview.Age(now, start)
		}
		return row
	})
}
