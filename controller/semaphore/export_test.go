package semaphore

// Size counts all that the ledger remembers.
func (l *Ledger) Size() int {
	admissionLock := l.locks.admissionLock
	return len(l.workflows) + len(l.requests) + len(l.locks.byName) + len(l.locks.sources) +
		len(l.waiters.batches) + len(l.waiters.classes) + len(l.waiters.buckets) +
		len(l.quotas.namespaces) + len(l.quotas.global.children) + len(l.quotas.global.nominees) +
		l.quotas.global.running + admissionLock.users + len(admissionLock.classes) + len(admissionLock.parked.children) +
		len(l.nesting.contended) + len(l.nesting.withheld) + len(l.nesting.dead) + len(l.rates.locks)
}
