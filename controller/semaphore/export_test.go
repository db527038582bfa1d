package semaphore

// Size counts all that the ledger remembers.
func (l *Ledger) Size() int {
	door := l.admission.door
	return len(l.workflows) + len(l.requests) + len(l.locks) + len(l.sources) +
		len(l.waiters.batches) + len(l.waiters.lines) + len(l.waiters.bundles) +
		len(l.admission.namespaces) + len(l.admission.global.children) + len(l.admission.global.fronts) +
		l.admission.global.running + door.users + len(door.lines) + len(door.parked.children) +
		len(l.nesting.knots) + len(l.nesting.withheld) + len(l.nesting.dead)
}
