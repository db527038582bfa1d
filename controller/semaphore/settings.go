package semaphore

import (
	"cmp"
	"slices"
)

// SetLimits gives the state of a ConfigMap. One that is not in use is ignored, so that no limit outlives
// its watch: see [Effects.Watch]. No limit, however low or broken, disturbs a holder.
func (l *Ledger) SetLimits(configMap ConfigMap, limits Limits) Effects {
	from := l.locks.sources[configMap]
	if from == nil {
		return Effects{}
	}
	from.limits = limits
	for k := range from.locks {
		_, key, _ := k.name.Source()
		if next := limits.of(key); next != k.limit {
			l.waiters.resize(k, next)
			l.nesting.changed = true
		}
		if limits.share != k.fair {
			l.waiters.setFairShare(k, limits.share)
		}
	}
	slices.SortFunc(l.changes.effects.Resized, func(a, b Resize) int { return cmp.Compare(a.Lock, b.Lock) })
	return l.finish()
}

func (ws *waiters) resize(k *lock, next limit) {
	previous := k.limit
	if previous.state != limitUnknown && next.state != limitUnknown && previous.String() != next.String() {
		ws.changes.effects.Resized = append(ws.changes.effects.Resized, Resize{Lock: k.name, From: previous.String(), To: next.String()})
	}
	ws.changes.queueMoved(k) // It may be about to cease being shared.
	k.limit = next
	ws.locks.rates.limitChanged(k)
	ws.changes.touch(k)
	for c := range k.classes {
		if obstacle := obstacleTo(c.needs); obstacle != c.obstacle || previous.shared != next.shared {
			c.obstacle = obstacle
			ws.requeue(c)
			ws.changes.staleCauses = slices.AppendSeq(ws.changes.staleCauses, c.batches())
		}
	}
}

func (ws *waiters) setFairShare(k *lock, fair FairShare) {
	batches := k.batches()
	slices.SortFunc(batches, func(a, b *batch) int { return compareRank(a.head, b.head) })
	ws.reclassify(batches, func() {
		k.fair, k.shares = fair, nil
		for _, b := range batches {
			if k.isFair() {
				ws.locks.share(k, &b.workflow.Workflow)
			}
		}
		for _, r := range k.sortedHolders() {
			if r.granted() {
				ws.locks.charge(k, &r.workflow.Workflow, weightOn(r.needs, k))
			}
		}
	})
}

// SetParallelism limits how many workflows run in all, and in each namespace. Zero is no limit.
func (l *Ledger) SetParallelism(global, perNamespace int) Effects {
	l.quotas.global.limit, l.quotas.perNamespace = global, perNamespace
	for _, g := range l.quotas.namespaces {
		if !g.overridden {
			g.limit = perNamespace
		}
		l.waiters.quotaChanged(g)
	}
	return l.finish()
}

// SetNamespaceParallelism gives one namespace a limit of its own. Zero is no limit.
func (l *Ledger) SetNamespaceParallelism(namespace string, limit int) Effects {
	g := l.quotas.quota(namespace)
	g.limit, g.overridden = limit, true
	l.waiters.quotaChanged(g)
	return l.finish()
}

// ClearNamespaceParallelism puts a namespace back under the common limit.
func (l *Ledger) ClearNamespaceParallelism(namespace string) Effects {
	g := l.quotas.quota(namespace)
	g.limit, g.overridden = l.quotas.perNamespace, false
	l.waiters.quotaChanged(g)
	l.quotas.discard(namespace)
	return l.finish()
}

// Admitted reports whether a workflow is admitted under the global and its namespace's parallelism.
func (l *Ledger) Admitted(uid string) bool {
	w := l.workflows[uid]
	return w != nil && w.admission != notAdmitted
}
