package semaphore

// Effects is what the caller must do after a change.
type Effects struct {
	// Wake lists the workflows whose standing changed.
	Wake []Ref
	// Watch lists the ConfigMaps that came into use. Their locks grant nothing until [Ledger.SetLimits] is called.
	Watch []ConfigMap
	// Unwatch lists the ConfigMaps that went out of use. Their limits are forgotten.
	Unwatch []ConfigMap
	// Resized lists the locks in use whose limit changed.
	Resized []Resize
	// Granted lists the grants that are now stored, each once.
	Granted []Request
	// RatesChanged means that [Ledger.RecentGrants] has something new to save.
	RatesChanged bool
	// SharingChanged means that [Ledger.Sharing] may have something new.
	SharingChanged bool
}

// Ref names a workflow.
type Ref struct {
	UID       string
	Namespace string
	Name      string
}

// changes collects what one call of the ledger has left to do, and what it will report.
type changes struct {
	// counter numbers arrivals and turns.
	counter uint64
	// touched are the locks that may have something new for their waiters, and unused those that nobody needs now.
	touched, unused []*lock
	edited, woken   []*workflow
	// staleCauses are the batches whose cause of waiting must be worked out again.
	staleCauses []*batch
	// staleForecasts are the locks with a rate whose queue or room has changed.
	staleForecasts []*lock
	effects        Effects
}

func (ch *changes) tick() uint64 {
	ch.counter++
	return ch.counter
}

// edit notes that a workflow's holdings or batches changed.
func (ch *changes) edit(w *workflow) {
	if !w.edited {
		w.edited = true
		ch.edited = append(ch.edited, w)
	}
}

func (ch *changes) wake(w *workflow) {
	if !w.woken {
		w.woken = true
		ch.woken = append(ch.woken, w)
	}
}

// touch notes that a lock may have something new for its waiters.
func (ch *changes) touch(k *lock) {
	ch.queueMoved(k)
	if !k.touched {
		k.touched = true
		ch.touched = append(ch.touched, k)
	}
}

// queueMoved notes that a lock's waiters or its room changed.
func (ch *changes) queueMoved(k *lock) {
	ch.reforecast(k)
	ch.effects.SharingChanged = ch.effects.SharingChanged || k.limit.shared
}

// reforecast notes that the waiters of a lock with a rate may now start at other times.
func (ch *changes) reforecast(k *lock) {
	if (k.window != nil || k.expected != nil) && !k.forecastStale {
		k.forecastStale = true
		ch.staleForecasts = append(ch.staleForecasts, k)
	}
}

func (ch *changes) report() Effects {
	effects := ch.effects
	ch.effects = Effects{}
	drain(&ch.woken, func(w *workflow) {
		if w.woken {
			w.woken = false
			effects.Wake = append(effects.Wake, w.ref())
		}
	})
	return effects
}
