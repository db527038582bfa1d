package gc

import (
	"container/heap"

	"sluice.dev/sluice/controller/internal/store"
)

// order is a heap of records from which any one can be removed.
type order struct {
	before  func(a, b *store.Record) bool
	records []*store.Record
	index   map[*store.Record]int
}

func newOrder(before func(a, b *store.Record) bool) *order {
	return &order{before: before, index: map[*store.Record]int{}}
}

func (o *order) add(r *store.Record) { heap.Push(o, r) }

func (o *order) remove(r *store.Record) {
	if i, ok := o.index[r]; ok {
		heap.Remove(o, i)
	}
}

func (o *order) first() *store.Record { return o.records[0] }

func (o *order) Len() int           { return len(o.records) }
func (o *order) Less(i, j int) bool { return o.before(o.records[i], o.records[j]) }

func (o *order) Swap(i, j int) {
	o.records[i], o.records[j] = o.records[j], o.records[i]
	o.index[o.records[i]], o.index[o.records[j]] = i, j
}

func (o *order) Push(value any) {
	r := value.(*store.Record)
	o.index[r] = len(o.records)
	o.records = append(o.records, r)
}

func (o *order) Pop() any {
	last := len(o.records) - 1
	r := o.records[last]
	o.records[last], o.records = nil, o.records[:last]
	delete(o.index, r)
	return r
}
