package semaphore_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/controller/semaphore"
)

var rewrite = flag.Bool("rewrite", false, "write what the ledger does into the scenario files")

// TestScenarios plays the files in testdata. A line is a comment (#), what the step before it must print (>),
// or one of these steps:
//
//	limits KEY=VALUE... [default=N] [fair=HOW] [rate=RATES] | missing | unreadable
//	parallelism GLOBAL PER-NAMESPACE
//	ask WHO... for LOCK...    WHO is [namespace:]workflow[!priority][/node[<parent]]; LOCK is key[*weight][?] or @mutex
//	run WHO...                asks for a place under parallelism alone
//	end WHO...                leaves out a request, or all of a workflow's
//	delete WHO...
//	pause WHO                 keeps its writes on their way until: stored WHO, or failed WHO
//	replace WHO [holders]
//	restart [forgetful]       without the recent grants, if forgetful
//	wait DURATION
//	show | why WHO...
//
// Workflows are as old as their first mention, and each stores its standing as soon as it is woken.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			want, err := os.ReadFile(file)
			require.NoError(t, err)
			s := &scenario{t: t, ledger: semaphore.New(), limits: semaphore.MissingLimits(), now: time.Unix(0, 0)}
			s.ledger.SetTime(s.now)
			s.ledger.Open()
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, ">") {
					s.out.WriteString(line)
					s.play(strings.Fields(line))
				}
			}
			if *rewrite {
				require.NoError(t, os.WriteFile(file, []byte(s.out.String()), 0o644))
				return
			}
			require.Equal(t, string(want), s.out.String())
		})
	}
}

type scenario struct {
	t           *testing.T
	out         strings.Builder
	ledger      *semaphore.Ledger
	limits      semaphore.Limits
	parallelism [2]int
	actors      []*actor
	woken       []string
	now         time.Time
}

type actor struct {
	semaphore.Workflow

	demand semaphore.Demand
	stored record
	paused bool
}

func (s *scenario) print(format string, args ...any) { fmt.Fprintf(&s.out, "> "+format+"\n", args...) }

func (s *scenario) play(words []string) {
	if len(words) == 0 || words[0] == "#" {
		return
	}
	switch verb, args := words[0], words[1:]; verb {
	case "limits":
		s.limits = readLimits(args)
		s.follow(s.ledger.SetLimits(limitsMap, s.limits))
	case "parallelism":
		s.parallelism = [2]int{s.number(args[0]), s.number(args[1])}
		s.follow(s.ledger.SetParallelism(s.parallelism[0], s.parallelism[1]))
	case "restart":
		s.restart(len(args) > 0)
	case "wait":
		duration, err := time.ParseDuration(args[0])
		require.NoError(s.t, err)
		s.now = s.now.Add(duration)
		s.follow(s.ledger.SetTime(s.now))
	case "show":
		s.show()
	case "replace":
		a, asked := s.who(args[0])
		stop, effects := s.ledger.Replace(a.UID, asked.Node, len(args) > 1)
		s.follow(effects)
		for _, holder := range stop {
			s.print("stop %s", holder.Name)
		}
	default:
		whom, locks, _ := strings.Cut(strings.Join(args, " "), " for ")
		for who := range strings.FieldsSeq(whom) {
			a, asked := s.who(who)
			asked.Claims = s.claims(locks)
			s.act(verb, a, asked)
		}
	}
	if len(s.woken) > 0 {
		s.print("wake %s", strings.Join(s.woken, " "))
		s.woken = nil
	}
}

func (s *scenario) act(verb string, a *actor, asked semaphore.Request) {
	switch verb {
	case "ask":
		a.demand.Requests = append(a.demand.Requests, asked)
		s.write(a)
	case "run":
		a.demand.Admission = true
		s.write(a)
	case "end":
		a.demand.Requests = slices.DeleteFunc(a.demand.Requests, func(r semaphore.Request) bool {
			return asked.Node == "" || r.Node == asked.Node
		})
		a.demand.Admission = a.demand.Admission && asked.Node != ""
		s.write(a)
	case "delete":
		a.demand, a.stored = semaphore.Demand{}, record{}
		s.follow(s.ledger.Forget(a.UID))
	case "pause":
		a.paused = true
	case "stored":
		a.paused = false
		s.write(a)
	case "failed":
		a.paused, a.demand.Requests = false, slices.Concat(a.stored.held, a.stored.waiting)
		s.follow(s.ledger.Settle(a.UID, false))
	case "why":
		s.print("%s: %s", label(a.Name, asked.Node), s.explain(a, asked.Node))
	default:
		s.t.Fatalf("unknown step %q", verb)
	}
}

func (s *scenario) write(a *actor) {
	_, effects := s.ledger.Propose(a.Workflow, a.demand)
	s.follow(effects)
	if !a.paused {
		a.stored.held, a.stored.waiting = s.ledger.PrepareWrite(a.UID)
		effects = s.ledger.Settle(a.UID, true)
		a.stored.admitted = s.ledger.Admitted(a.UID)
		s.follow(effects)
	}
}

func (s *scenario) follow(effects semaphore.Effects) {
	if len(effects.Watch) > 0 {
		for _, woken := range s.ledger.SetLimits(limitsMap, s.limits).Wake {
			a, _ := s.who(woken.Name)
			s.write(a)
		}
	}
	for _, resize := range effects.Resized {
		s.print("resize %s from %s to %s", shortName(resize.Lock), resize.From, resize.To)
	}
	for _, woken := range effects.Wake {
		s.woken = append(s.woken, woken.Name)
		a, _ := s.who(woken.Name)
		s.write(a)
	}
}

func (s *scenario) restart(forgetful bool) {
	recent, unknownBefore := s.ledger.RecentGrants(), time.Time{}
	if forgetful {
		recent, unknownBefore = nil, s.now
	}
	s.ledger = semaphore.New()
	s.ledger.SetTime(s.now)
	s.follow(s.ledger.RestoreRates(recent, unknownBefore))
	s.ledger.SetParallelism(s.parallelism[0], s.parallelism[1])
	for _, a := range s.actors {
		if a.demand.Admission || len(a.stored.held)+len(a.stored.waiting) > 0 {
			s.follow(s.ledger.Restore(a.Workflow, a.stored.admitted, a.stored.held, a.stored.waiting))
		}
	}
	s.follow(s.ledger.Open())
}

func (s *scenario) show() {
	names := func(entries []semaphore.Entry) (list []string) {
		for _, entry := range entries {
			list = append(list, label(entry.Workflow.Name, entry.Node))
		}
		return list
	}
	locks := s.ledger.Locks()
	for _, lock := range locks {
		limit := "-"
		if lock.HasLimit {
			limit = strconv.Itoa(lock.Limit)
		}
		s.print("%s %d/%s held %v waiting %v", shortName(lock.Lock), lock.Held, limit, names(lock.Holders), names(lock.Waiters))
	}
	if len(locks) == 0 {
		s.print("no lock is in use")
	}
}

func (s *scenario) explain(a *actor, node string) string {
	switch standing := s.ledger.Standing(a.UID, node); {
	case standing.Granted:
		return "granted"
	case standing.Deadlock != "":
		return "deadlock on " + standing.Deadlock
	case standing.Busy:
		return "busy: " + standing.Message
	case standing.Message != "":
		return standing.Message
	default:
		return fmt.Sprintf("admitted=%t", s.ledger.Admitted(a.UID))
	}
}

func (s *scenario) who(text string) (*actor, semaphore.Request) {
	var asked semaphore.Request
	text, asked.Node, _ = strings.Cut(text, "/")
	asked.Node, asked.Parent, _ = strings.Cut(asked.Node, "<")
	text, priority, _ := strings.Cut(text, "!")
	namespace, name, qualified := strings.Cut(text, ":")
	if !qualified {
		namespace, name = "ci", text
	}
	if i := slices.IndexFunc(s.actors, func(a *actor) bool { return a.Name == name }); i >= 0 {
		return s.actors[i], asked
	}
	a := &actor{Workflow: semaphore.Workflow{
		UID: name, Namespace: namespace, Name: name, Priority: int32(s.number("0" + priority)), Created: time.Unix(int64(len(s.actors)), 0),
	}}
	s.actors = append(s.actors, a)
	return a, asked
}

func (s *scenario) claims(text string) (claims []semaphore.Claim) {
	for word := range strings.FieldsSeq(text) {
		if name, ok := strings.CutPrefix(word, "@"); ok {
			claims = append(claims, mutex(name))
			continue
		}
		word, optional := strings.CutSuffix(word, "?")
		key, weight, _ := strings.Cut(word, "*")
		claims = append(claims, semaphore.Claim{
			Lock: semaphore.SemaphoreName("ci", "limits", key), Weight: max(s.number("0"+weight), 1), Optional: optional,
		})
	}
	return claims
}

func (s *scenario) number(text string) int {
	number, err := strconv.Atoi(text)
	require.NoError(s.t, err)
	return number
}

func readLimits(words []string) semaphore.Limits {
	data, annotations := map[string]string{}, map[string]string{}
	for _, word := range words {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "missing":
			return semaphore.MissingLimits()
		case "unreadable":
			return semaphore.UnreadableLimits(errors.New("forbidden"))
		case "default":
			annotations[semaphore.AnnotationDefaultLimit] = value
		case "rate":
			annotations[semaphore.AnnotationRate] = value
		case "fair":
			annotations[semaphore.AnnotationFairShare] = value
		default:
			data[key] = value
		}
	}
	return semaphore.ReadLimits(data, annotations)
}

func label(workflow, node string) string { return strings.TrimSuffix(workflow+"/"+node, "/") }

func shortName(lock semaphore.Name) string {
	if _, key, ok := lock.Source(); ok {
		return key
	}
	return "@" + lock.Short()
}
