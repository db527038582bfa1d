package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

// verdict is what follows a finished attempt: a final phase, or else another attempt.
type verdict struct {
	phase   v1alpha1.NodePhase
	message string
	wait    time.Duration
	retryAt time.Time
}

func (p *pass) judgeAttempt(c *call, last *v1alpha1.NodeStatus, number int) verdict {
	if !last.Phase.Unsuccessful() {
		return verdict{phase: v1alpha1.NodeSucceeded}
	}
	switch reason := p.halt(c); {
	case reason == messageDeadline:
		return verdict{phase: last.Phase, message: fmt.Sprintf("retry exceeded workflow deadline %s", p.deadline().UTC().Truncate(time.Second))}
	case reason != "":
		return verdict{phase: last.Phase, message: reason}
	}
	v, err := p.applyStrategy(c, last, number)
	if err != nil {
		return verdict{phase: v1alpha1.NodeError, message: "retryStrategy: " + err.Error()}
	}
	return v
}

func (p *pass) applyStrategy(c *call, last *v1alpha1.NodeStatus, number int) (verdict, error) {
	s := p.scopeIn(c)
	s.extra = retryVariables(number-1, last, "-1")
	strategy, err := template.Apply(c.retry, s)
	if err != nil {
		return verdict{}, err
	}
	limit, err := wholeNumber("limit", strategy.Limit)
	switch {
	case err != nil:
		return verdict{}, err
	case !p.retriesOn(strategy, last):
		return verdict{phase: last.Phase, message: last.Message}, nil
	}
	if deadline := p.retryDeadlineOf(c); !deadline.IsZero() && !p.Now.Before(deadline) {
		return verdict{phase: last.Phase, message: "Max duration limit exceeded"}, nil
	}
	if strategy.Limit != nil && int64(number) > limit {
		return verdict{phase: last.Phase, message: "No more retries left"}, nil
	}
	if strategy.Expression != "" {
		if again, err := template.EvalBool(strategy.Expression, s); err != nil || !again {
			return verdict{phase: last.Phase, message: "retryStrategy.expression evaluated to false"}, err
		}
	}
	wait, err := backoffAfter(strategy.Backoff, number)
	if wait == 0 {
		return verdict{}, err
	}
	v := verdict{wait: wait, retryAt: last.FinishedAt.Add(wait)}
	if deadline := p.retryDeadlineOf(c); !deadline.IsZero() && v.retryAt.After(deadline) {
		return verdict{phase: last.Phase, message: "Backoff would exceed max duration limit"}, nil
	}
	return v, nil
}

func (p *pass) retriesOn(strategy *v1alpha1.RetryStrategy, last *v1alpha1.NodeStatus) bool {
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
		pattern := p.Settings.TransientErrors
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
	base, baseErr := optionalDuration("backoff.duration", backoff.Duration)
	ceiling, capErr := optionalDuration("backoff.cap", backoff.Cap)
	factor, factorErr := wholeNumber("backoff.factor", backoff.Factor)
	_, maxErr := optionalDuration("backoff.maxDuration", backoff.MaxDuration)
	if err := cmp.Or(baseErr, capErr, factorErr, maxErr); err != nil || base <= 0 {
		return 0, err
	}
	if ceiling <= 0 {
		ceiling = math.MaxInt64 / 2
	}
	return time.Duration(min(float64(base)*math.Pow(float64(max(factor, 1)), float64(attempts-1)), float64(ceiling))), nil
}

// retryDeadline is when backoff.maxDuration ends an attempt, or zero. It spares the first.
func (p *pass) retryDeadline(c *call) time.Time {
	if c.attempt < 2 {
		return time.Time{}
	}
	return p.retryDeadlineOf(c.owner)
}

func (p *pass) retryDeadlineOf(retry *call) time.Time {
	if retry.retry.Backoff == nil || retry.retry.Backoff.MaxDuration == "" {
		return time.Time{}
	}
	// A mistake here is reported when the wait is computed.
	text, _ := template.String(retry.retry.Backoff.MaxDuration, p.scopeIn(retry))
	duration, err := template.ParseDuration(text)
	first := p.named(attemptName(retry, 1))
	if err != nil || first == nil {
		return time.Time{}
	}
	return first.StartedAt.Add(duration)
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
