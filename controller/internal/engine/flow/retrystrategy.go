package flow

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/internal/template"
)

// verdict is what follows a finished attempt: a final phase, or else another attempt.
type verdict struct {
	phase   v1alpha1.NodePhase
	cause   nodes.Cause
	wait    time.Duration
	retryAt time.Time
}

func giveUp(last *v1alpha1.NodeStatus, message string) verdict {
	return verdict{phase: last.Phase, cause: nodes.Saying(message)}
}

// strategy applies a call's retryStrategy.
type strategy struct {
	// maxDuration is nil until it has been resolved, and negative if there is none.
	maxDuration *time.Duration
}

func (st *strategy) apply(w *walk, c *call, last *v1alpha1.NodeStatus, number int) (verdict, error) {
	s := w.resolver.In(&c.Call).With(scope.RetryVariables(number-1, last, "-1"))
	resolved, err := scope.Apply(s, c.Retry)
	if err != nil {
		return verdict{}, err
	}
	limit, err := wholeNumber("limit", resolved.Limit)
	deadline := st.deadline(w, c)
	switch {
	case err != nil:
		return verdict{}, err
	case !retriesOn(resolved, last, w.Settings.TransientErrors):
		return verdict{phase: last.Phase, cause: nodes.CauseOf(last)}, nil
	case !deadline.IsZero() && !w.Now.Before(deadline):
		return giveUp(last, "Max duration limit exceeded"), nil
	case resolved.Limit != nil && int64(number) > limit:
		return giveUp(last, "No more retries left"), nil
	}
	if resolved.Expression != "" {
		if again, err := s.ResolvedBool(resolved.Expression); err != nil || !again {
			return giveUp(last, "retryStrategy.expression evaluated to false"), err
		}
	}
	wait, err := backoffAfter(resolved.Backoff, number)
	if wait == 0 {
		return verdict{}, err
	}
	v := verdict{wait: wait, retryAt: last.FinishedAt.Add(wait)}
	if !deadline.IsZero() && v.retryAt.After(deadline) {
		return giveUp(last, "Backoff would exceed max duration limit"), nil
	}
	return v, nil
}

// deadline is when backoff.maxDuration ends the attempts, or zero.
func (st *strategy) deadline(w *walk, c *call) time.Time {
	if c.Retry.Backoff == nil || c.Retry.Backoff.MaxDuration == "" {
		return time.Time{}
	}
	if st.maxDuration == nil {
		// A mistake here is reported when the wait is computed.
		text, _ := w.resolver.In(&c.Call).String(c.Retry.Backoff.MaxDuration)
		duration, err := template.ParseDuration(text)
		if st.maxDuration = &duration; err != nil {
			duration = -1
		}
	}
	first := w.Nodes.Named(scope.AttemptName(&c.Call, 1))
	if first == nil || *st.maxDuration < 0 {
		return time.Time{}
	}
	return first.StartedAt.Add(*st.maxDuration)
}

func retriesOn(strategy *v1alpha1.RetryStrategy, last *v1alpha1.NodeStatus, pattern *regexp.Regexp) bool {
	policy := strategy.RetryPolicy
	if policy == "" && strategy.Expression != "" {
		policy = v1alpha1.RetryAlways
	}
	switch policy {
	case v1alpha1.RetryAlways:
		return true
	case v1alpha1.RetryOnError:
		return last.Phase == v1alpha1.NodeError
	case v1alpha1.RetryOnTransientError:
		return pattern != nil && pattern.MatchString(last.Message) ||
			slices.ContainsFunc(transientErrors, func(text string) bool { return strings.Contains(last.Message, text) })
	default:
		return last.Phase == v1alpha1.NodeFailed
	}
}

// transientErrors appear in the messages of network and API server errors that pass by themselves.
var transientErrors = []string{
	"connect: connection refused", "connection reset by peer", "connection timed out", "i/o timeout",
	"Connection closed by foreign host", "invalid connection", "TLS handshake timeout", "error when reading response body",
	"http2: client connection lost", "http2: server sent GOAWAY", "client rate limiter Wait returned an error",
	"request did not complete within requested timeout",
	"etcdserver: leader changed", "etcdserver: request timed out", "etcdserver: too many requests",
}

func backoffAfter(backoff *v1alpha1.Backoff, attempts int) (time.Duration, error) {
	if backoff == nil {
		return 0, nil
	}
	base, baseErr := scope.OptionalDuration("backoff.duration", backoff.Duration)
	ceiling, capErr := scope.OptionalDuration("backoff.cap", backoff.Cap)
	factor, factorErr := wholeNumber("backoff.factor", backoff.Factor)
	_, maxErr := scope.OptionalDuration("backoff.maxDuration", backoff.MaxDuration)
	if err := cmp.Or(baseErr, capErr, factorErr, maxErr); err != nil || base <= 0 {
		return 0, err
	}
	if ceiling <= 0 {
		ceiling = math.MaxInt64 / 2
	}
	return time.Duration(min(float64(base)*math.Pow(float64(max(factor, 1)), float64(attempts-1)), float64(ceiling))), nil
}

// spellDuration gives the two largest units, as in "2 minutes 30 seconds".
func spellDuration(d time.Duration) string {
	units := []struct {
		name string
		size time.Duration
	}{{"day", 24 * time.Hour}, {"hour", time.Hour}, {"minute", time.Minute}, {"second", time.Second}}
	for i, unit := range units {
		if d < unit.size {
			continue
		}
		text := fmt.Sprintf("%d %s", d/unit.size, unit.name)
		if d >= 2*unit.size {
			text += "s"
		}
		if i+1 < len(units) {
			text += fmt.Sprintf(" %d %ss", d%unit.size/units[i+1].size, units[i+1].name)
		}
		return text
	}
	return d.String()
}
