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
	// strict means that the workflow is refused unless the reader waits for the target.
	strict bool
}

// sort puts each task after those that it depends on, or else returns one cycle.
func (g *graph) sort() (order, cycle []int) {
	const visiting, visited = 1, 2
	state := make([]uint8, len(g.parents))
	// The trail is a stack of its own, since a chain may be thousands of tasks long.
	var trail []int
	next := make([]int, len(g.parents))
	for start := range g.parents {
		if state[start] == 0 {
			state[start], trail = visiting, append(trail, start)
		}
		for len(trail) > 0 {
			task := trail[len(trail)-1]
			if next[task] == len(g.parents[task]) {
				state[task], trail, order = visited, trail[:len(trail)-1], append(order, task)
				continue
			}
			parent := g.parents[task][next[task]]
			next[task]++
			switch state[parent] {
			case visiting:
				return nil, trail[slices.Index(trail, parent):]
			case 0:
				state[parent], trail = visiting, append(trail, parent)
			}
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
	ancestors := make([]uint64, len(g.parents))
	for len(reads) > 0 {
		first := reads[0].target
		bit := func(task int) uint64 {
			if task < first {
				return 0
			}
			return 1 << (task - first)
		}
		clear(ancestors)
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
