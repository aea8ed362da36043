package scheduler

import "container/heap"

// rank orders siblings. The least goes first.
type rank struct {
	tier   int64
	share  float64
	served uint64 // when it last got a container, so that equals take turns
	age    uint64
}

func (a *rank) before(b *rank) bool {
	switch {
	case a.tier != b.tier:
		return a.tier < b.tier
	case a.share != b.share:
		return a.share < b.share
	case a.served != b.served:
		return a.served < b.served
	}
	return a.age < b.age
}

// turn is the place of a queue, an application or a group among its siblings.
// It is in its parent's heap while any group at or below it is active.
type turn struct {
	rank
	parent   *turn
	children turnHeap
	position int    // in the parent's heap, from 1; 0 when it is not there
	group    *group // at the bottom of the tree
}

func (t *turn) enter() {
	for ; t.parent != nil && t.position == 0; t = t.parent {
		heap.Push(&t.parent.children, t)
	}
}

func (t *turn) leave() {
	for ; t.position != 0 && len(t.children) == 0; t = t.parent {
		heap.Remove(&t.parent.children, t.position-1)
	}
}

// reranked must follow every change of rank.
func (t *turn) reranked() {
	if t.position != 0 {
		heap.Fix(&t.parent.children, t.position-1)
	}
}

// first returns the active group whose turn it is, or nil.
func (t *turn) first() *group {
	for len(t.children) > 0 {
		t = t.children[0]
	}
	return t.group
}

type turnHeap []*turn

func (h turnHeap) Len() int { return len(h) }

func (h turnHeap) Less(i, j int) bool { return h[i].before(&h[j].rank) }

func (h turnHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].position, h[j].position = i+1, j+1
}

func (h *turnHeap) Push(x any) {
	t := x.(*turn)
	*h = append(*h, t)
	t.position = len(*h)
}

func (h *turnHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], t.position = nil, 0
	*h = (*h)[:last]
	return t
}
