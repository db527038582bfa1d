package validate

import (
	"cmp"
	"slices"
)

// graph holds the dependencies of a dag's tasks, by index.
type graph struct {
	parents [][]int
	reads   []read
	// computed is set if a tag may add dependencies.
	computed bool
}

// read is a tag in one task that needs another to have finished.
type read struct {
	at             *path
	reader, target int
}

// sort puts each task after those that it depends on, or else returns one cycle.
func (g *graph) sort() (order, cycle []int) {
	const visiting, visited = 1, 2
	state := make([]uint8, len(g.parents))
	var trail []int
	var visit func(task int) bool
	visit = func(task int) bool {
		switch state[task] {
		case visited:
			return true
		case visiting:
			cycle = trail[slices.Index(trail, task):]
			return false
		}
		state[task], trail = visiting, append(trail, task)
		for _, parent := range g.parents[task] {
			if !visit(parent) {
				return false
			}
		}
		state[task], trail, order = visited, trail[:len(trail)-1], append(order, task)
		return true
	}
	for task := range g.parents {
		if !visit(task) {
			return nil, cycle
		}
	}
	return order, nil
}

// unorderedReads returns the reads whose target is not an ancestor of the reader.
// One pass over the graph settles 64 targets, each a bit.
func (g *graph) unorderedReads(order []int) (unordered []read) {
	if g.computed {
		return nil
	}
	direct := map[[2]int]bool{}
	if len(g.reads) > 0 {
		for task, parents := range g.parents {
			for _, parent := range parents {
				direct[[2]int{task, parent}] = true
			}
		}
	}
	reads := slices.DeleteFunc(g.reads, func(r read) bool { return direct[[2]int{r.reader, r.target}] })
	slices.SortStableFunc(reads, func(a, b read) int { return cmp.Compare(a.target, b.target) })
	for len(reads) > 0 {
		first := reads[0].target
		bit := func(task int) uint64 {
			if task < first {
				return 0
			}
			return 1 << (task - first)
		}
		ancestors := make([]uint64, len(g.parents))
		for _, task := range order {
			for _, parent := range g.parents[task] {
				ancestors[task] |= ancestors[parent] | bit(parent)
			}
		}
		for ; len(reads) > 0 && bit(reads[0].target) != 0; reads = reads[1:] {
			if ancestors[reads[0].reader]&bit(reads[0].target) == 0 {
				unordered = append(unordered, reads[0])
			}
		}
	}
	return unordered
}
