package semaphore

// workflow is all that the ledger knows of one workflow.
type workflow struct {
	Workflow

	arrival uint64
	quota   *quota
	// requests is in order of arrival.
	requests []*request
	batches  []*batch
	gates    []*gate
	// admissionRequest is set while the workflow waits for admission without a lock.
	admissionRequest *request
	// unsettled is nil while the stored workflow agrees with the ledger.
	unsettled *unsettled
	// nestedWaiters lists, for each holding, the waiters inside it.
	nestedWaiters map[*request][]*batch

	granted   int
	proposal  uint32
	admission admission
	// wantsAdmission is the last proposal's Demand.Admission.
	wantsAdmission bool
	edited, woken  bool
}

func (w *workflow) ref() Ref { return Ref{UID: w.UID, Namespace: w.Namespace, Name: w.Name} }

type state uint8

const (
	waiting state = iota
	// replaced is a waiter that has left the queue for a newer one.
	replaced
	// reserved is a grant that is not stored yet.
	reserved
	held
	// releasing is a holding whose end is not stored yet.
	releasing
)

type requestKey struct {
	workflow *workflow
	node     string
}

// request is a [Request] and how far it has come.
type request struct {
	Request

	workflow *workflow
	arrival  uint64
	// batch, previous and next are set while it waits.
	batch          *batch
	previous, next *request
	// grant is set while it has slots.
	*grant
	replacedBy *workflow
	// listed is the last proposal that named it.
	listed uint32
	state  state
}

func (r *request) granted() bool { return r.state == reserved || r.state == held }
