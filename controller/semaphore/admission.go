package semaphore

// admission says whether a workflow counts against the quotas, and whether its stored status shows that yet.
type admission uint8

const (
	notAdmitted admission = iota
	admissionReserved
	admissionStored
)

// admitter takes workflows in and out of the quotas.
type admitter struct {
	changes *changes
	quotas  *quotas
	waiters *waiters
}

// setWanted queues a workflow for admission without a lock, or takes it out of that queue.
func (a *admitter) setWanted(w *workflow, wanted bool) {
	w.wantsAdmission = wanted
	switch queued := wanted && w.admission == notAdmitted; {
	case queued && w.admissionRequest == nil:
		w.admissionRequest = &request{workflow: w}
		a.waiters.enqueue(w.admissionRequest)
	case !queued && w.admissionRequest != nil:
		a.waiters.dequeue(w.admissionRequest)
		w.admissionRequest = nil
	}
}

// admit counts a workflow against the quotas, unless it is counted already.
func (a *admitter) admit(w *workflow, as admission) {
	if w.admission != notAdmitted {
		w.admission = max(w.admission, as)
		return
	}
	if w.admissionRequest != nil {
		a.waiters.dequeue(w.admissionRequest)
		w.admissionRequest = nil
	}
	a.move(w, as, 1)
}

// leaveIfIdle takes a workflow that only waits out of the quotas.
func (a *admitter) leaveIfIdle(w *workflow) {
	releases := w.unsettled != nil && len(w.unsettled.releasing) > 0
	if w.admission != notAdmitted && !w.wantsAdmission && w.granted == 0 && !releases {
		a.move(w, notAdmitted, -1)
	}
}

func (a *admitter) move(w *workflow, to admission, delta int) {
	a.waiters.reclassify(w.batches, func() { w.admission = to })
	w.quota.running += delta
	a.quotas.global.running += delta
	a.waiters.quotaChanged(w.quota)
	a.changes.edit(w)
}
