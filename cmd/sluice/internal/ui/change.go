package ui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/cmd/sluice/internal/steer"
	"sluice.dev/sluice/internal/lock"
)

// changeData is the page that says what an action will do. Its form repeats the request, with what was seen.
type changeData struct {
	steer.Change

	Title, Action, Limit string
	// Seen is the setting that the change was planned from.
	Seen    string
	Effects []string
	// Outdated means that an earlier confirmation came too late.
	Outdated bool
}

// badRequest is a fault in what the user asked for.
type badRequest struct{ error }

func (s *Server) confirmChange(w http.ResponseWriter, r *http.Request) { s.offerChange(w, r, false) }

func (s *Server) offerChange(w http.ResponseWriter, r *http.Request, outdated bool) {
	data, err := s.planChange(r)
	if err != nil {
		s.refuseChange(w, r, err)
		return
	}
	result := view{template: "change", section: "locks", title: data.Title}
	if data.Outdated = outdated; outdated {
		result.status = http.StatusConflict
	}
	result.data = data
	s.write(w, result)
}

func (s *Server) applyChange(w http.ResponseWriter, r *http.Request) {
	data, err := s.planChange(r)
	if err == nil && data.Seen != r.PostFormValue("seen") {
		err = steer.ErrChanged
	}
	if err == nil {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		err = data.Apply(ctx, s.options.Limits)
	}
	switch {
	case errors.Is(err, steer.ErrChanged):
		s.offerChange(w, r, true)
	case err != nil:
		s.refuseChange(w, r, err)
	default:
		http.Redirect(w, r, lockURL(data.Before.Name), http.StatusSeeOther)
	}
}

func (s *Server) refuseChange(w http.ResponseWriter, r *http.Request, err error) {
	result := failure(err)
	if errors.As(err, new(badRequest)) {
		result = notice(http.StatusBadRequest, "Nothing was changed", fmt.Sprintf("That cannot be done: %v.", err))
	}
	data := result.data.(noticeData)
	data.Back = lockURL(lock.Name(r.FormValue("lock")))
	result.data = data
	s.write(w, result)
}

// planChange reads the limit afresh, so that what is confirmed is what is there.
func (s *Server) planChange(r *http.Request) (data changeData, err error) {
	if s.options.Limits == nil {
		return data, badRequest{errors.New("this page was started with --read-only")}
	}
	name, err := steer.ParseName("", r.FormValue("lock"))
	if err != nil {
		return data, badRequest{err}
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	limit, err := s.options.Limits.Get(ctx, name)
	if err != nil {
		return data, err
	}
	switch data.Action, data.Limit = r.FormValue("action"), r.FormValue("limit"); data.Action {
	case "set":
		var slots int
		slots, err = lock.ParseLimit(data.Limit)
		data.Change, data.Title = steer.Set(limit, slots), "Change the limit of "+name.Short()
	case "close":
		data.Change, data.Title = steer.Close(limit), "Close "+name.Short()
	case "open":
		data.Change, err = steer.Open(limit)
		data.Title = "Reopen " + name.Short()
	default:
		err = fmt.Errorf("the action %.40q is not set, close or open", data.Action)
	}
	if err != nil {
		return data, badRequest{err}
	}
	seen, _ := json.Marshal(limit.Setting) // Strings and booleans always encode.
	data.Seen = string(seen)
	if snapshot := s.latest.Load().Snapshot; snapshot != nil {
		data.Effects = effectsOf(data.Change, snapshot.Named(name))
	}
	return data, nil
}

// effectsOf says what a change means for those who use the lock now.
func effectsOf(change steer.Change, locks []*lockview.Lock) (effects []string) {
	slots, err := change.After.Slots()
	if err != nil {
		return []string{"Without a limit, work waits for one, unless its reference to the semaphore is optional."}
	}
	var holders, waiters, fit, excess int
	for _, l := range locks {
		holders, waiters, excess = holders+len(l.Holders), waiters+l.Waiting(), excess+max(l.Used-slots, 0)
		fit += fitting(l, slots)
	}
	switch {
	case slots == 0:
		effects = append(effects, "Nothing new starts. Work that asks for it waits, and keeps its place in the queue.")
	case excess > 0:
		effects = append(effects, fmt.Sprintf("Nothing new starts until more than %s come free.", lockview.Count(excess, "slot has", "slots have")))
	case fit > 0:
		effects = append(effects, fmt.Sprintf("It makes room for %s of the %s waiting, who start at once unless a rate or another lock holds them back.", number(fit), number(waiters)))
	default:
		effects = append(effects, "Nobody starts because of it now.")
	}
	if holders > 0 {
		effects = append(effects, fmt.Sprintf("%s on undisturbed.", lockview.Count(holders, "holder runs", "holders run")))
	}
	if reopened, known := change.After.Reopened(); known {
		effects = append(effects, fmt.Sprintf("Reopening restores the limit to %s.", reopened.Value()))
	}
	return effects
}

// fitting counts the waiters at the head of a queue for whom a limit has room.
func fitting(l *lockview.Lock, limit int) (count int) {
	room := limit - l.Used
	for _, waiter := range l.Waiters {
		if waiter.Slots > limit {
			continue // It holds nobody up.
		}
		if room -= waiter.Slots; room < 0 {
			break
		}
		count++
	}
	return count
}
