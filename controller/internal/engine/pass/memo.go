package pass

import "slices"

// Memo has the results that a pass memoizes, since the cache shows them only once the pass is stored. The zero value
// is ready to use.
type Memo struct {
	results map[memoKey]CacheSave
	misses  []CacheSave
	// repeated means that the results include those of an earlier walk.
	repeated bool
}

type memoKey struct{ cache, key string }

// Add notes a result.
func (m *Memo) Add(result CacheSave) {
	if m.results == nil {
		m.results = map[memoKey]CacheSave{}
	}
	m.results[memoKey{result.Cache, result.Key}] = result
}

// Find returns another node's result for the cache and key of a look-up.
func (m *Memo) Find(lookUp CacheSave) (result CacheSave, found bool) {
	result, found = m.results[memoKey{lookUp.Cache, lookUp.Key}]
	return result, found && result.NodeID != lookUp.NodeID
}

// Missed notes a look-up that neither [Memo.Find] nor the cache could answer.
func (m *Memo) Missed(lookUp CacheSave) { m.misses = append(m.misses, lookUp) }

// Repeat reports whether a result came too late in the walk for a look-up, as when a step takes over the mutex of one
// that stands after it. The walk is then made once more, with the returned memo.
func (m *Memo) Repeat() (Memo, bool) {
	late := !m.repeated && slices.ContainsFunc(m.misses, func(lookUp CacheSave) bool {
		_, found := m.Find(lookUp)
		return found
	})
	return Memo{results: m.results, repeated: true}, late
}
