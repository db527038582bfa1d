package engine

// mayBegin reports whether a call that has no node may get one now.
func (p *pass) mayBegin(c *call) bool {
	return p.hasRoom(c.boundary, 0, 0) && !p.suspended() && p.halt(c) == "" && (c.hook || !p.failsFast(c.boundary))
}

// hasRoom applies spec.parallelism and the parallelism of a steps or DAG call, which may be nil. The counts are
// of places that are spoken for already.
func (p *pass) hasRoom(boundary *call, pods, children int64) bool {
	if limit := p.spec.Parallelism; limit != nil && *limit > 0 && p.census.activePods+pods >= *limit {
		return false
	}
	if boundary == nil {
		return true
	}
	limit := boundary.def.Parallelism
	return limit == nil || *limit <= 0 || p.census.active[boundary.id]+children < *limit
}
