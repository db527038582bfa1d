package store

import (
	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/internal/validate"
)

// noteEdit keeps the version before a client's change of the spec. The caller holds the mutex.
func (s *Store) noteEdit(change informers.Change[*Record]) {
	key, old := change.Object.Key(), change.Old
	switch {
	case change.Deleted:
		delete(s.beforeEdit, key)
	case old != nil && old.UID == change.Object.UID && old.spec != change.Object.spec && s.beforeEdit[key] == nil:
		s.beforeEdit[key] = old
	}
}

// TakeEarlierSpec returns, once, the spec that a workflow had before a client changed it. It is nil if there was no
// such change, or that spec was malformed too.
func (s *Store) TakeEarlierSpec(record *Record) *v1alpha1.WorkflowSpec {
	s.mu.Lock()
	old := s.beforeEdit[record.Key()]
	if old != nil && old.spec == record.spec {
		old = nil // The edit is later than the record, or was undone.
	} else {
		delete(s.beforeEdit, record.Key())
	}
	s.mu.Unlock()
	if old == nil || old.UID != record.UID {
		return nil
	}
	var spec v1alpha1.WorkflowSpec
	if validate.DecodeAt("spec", []byte(old.spec), &spec) != nil {
		return nil
	}
	return &spec
}
