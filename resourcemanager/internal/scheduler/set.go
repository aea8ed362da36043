package scheduler

// set is a set whose order, unlike a map's, depends only on the calls made to it.
type set[T comparable] struct {
	items []T
	at    map[T]int
}

func (s *set[T]) add(item T) {
	if _, ok := s.at[item]; ok {
		return
	}
	if s.at == nil {
		s.at = map[T]int{}
	}
	s.at[item] = len(s.items)
	s.items = append(s.items, item)
}

// remove moves the last item into the gap.
func (s *set[T]) remove(item T) {
	i, ok := s.at[item]
	if !ok {
		return
	}
	var none T
	last := len(s.items) - 1
	s.items[i] = s.items[last]
	s.at[s.items[i]] = i
	s.items[last] = none
	s.items = s.items[:last]
	delete(s.at, item)
}

func (s *set[T]) len() int { return len(s.items) }

func (s *set[T]) last() T { return s.items[len(s.items)-1] }
