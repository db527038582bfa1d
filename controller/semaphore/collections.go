package semaphore

// set is empty when nil, and takes no memory until it is used.
type set[T comparable] map[T]struct{}

func (s *set[T]) add(item T) {
	if *s == nil {
		*s = set[T]{}
	}
	(*s)[item] = struct{}{}
}

// include adds or removes an item.
func (s *set[T]) include(item T, member bool) {
	if member {
		s.add(item)
	} else {
		delete(*s, item)
	}
}

// drain empties a work list, including the items that visit adds, and keeps its memory for the next call.
func drain[T any](list *[]T, visit func(T)) {
	for i := 0; i < len(*list); i++ {
		visit((*list)[i])
	}
	clear(*list)
	*list = (*list)[:0]
}
