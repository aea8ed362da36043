package scheduler

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/bobbin/bobbin/api"
)

// maxIdlePools is how many unused pools are kept. Building one visits every
// node; keeping one makes each grant on its nodes a little dearer.
const maxIdlePools = 8

// selector says which nodes a request may use, whatever its size.
type selector struct {
	labels map[string]string
	named  []string // resources that the node must have
	guest  bool     // the user is not the cluster's owner
}

func (sel *selector) matches(n *node) bool {
	lacks := func(name string) bool { return n.Capacity.Named[name] == 0 }
	return sel.hasLabels(n) && sel.mayRunOn(n) && !slices.ContainsFunc(sel.named, lacks)
}

func (sel *selector) mayRunOn(n *node) bool { return !sel.guest || !n.OwnerOnly }

func (sel *selector) hasLabels(n *node) bool {
	for key, want := range sel.labels {
		if value, ok := n.Labels[key]; !ok || value != want {
			return false
		}
	}
	return true
}

// pool indexes the nodes that a selector matches, in a tree of maxima.
type pool struct {
	selector
	nodes   []*node
	tree    []summary // the children of i are 2i and 2i+1; nodes are the second half
	masters int64     // on its nodes
	shapes  int
}

// summary is the most that any open node in a subtree has of each thing.
// As a filter, it is the least that a node must have.
type summary struct {
	cpu, memory, named  int64 // available
	both                int64 // the lesser of cpu and memory; in a full cluster, most nodes have only one of them left
	taskCPU, taskMemory int64 // beside masters
	gained              uint64
	emptiness           float64
}

const (
	nothing  = math.MinInt64
	anything = nothing + 1
)

var noNode = summary{cpu: nothing, memory: nothing, named: nothing, both: nothing, emptiness: math.Inf(-1)}

func (t *summary) passes(least *summary) bool {
	return t.both >= least.both && t.cpu >= least.cpu && t.memory >= least.memory && t.named >= least.named && t.gained >= least.gained &&
		t.taskCPU >= least.taskCPU && t.taskMemory >= least.taskMemory
}

type poolKey struct {
	text  string
	guest bool
}

func (s *Scheduler) poolFor(user string, labels map[string]string, size api.Resources) *pool {
	sel := selector{labels: labels, guest: user != s.options.Owner}
	key := poolKey{guest: sel.guest}
	if len(labels)+len(size.Named) > 0 {
		sel.named = slices.Sorted(maps.Keys(size.Named))
		key.text = fmt.Sprintf("%q%q", labels, sel.named)
	}
	if p := s.pools[key]; p != nil {
		return p
	}
	s.dropIdlePools()
	p := &pool{selector: sel, tree: []summary{noNode, noNode}}
	for _, n := range s.allNodes.items {
		if p.matches(n) {
			p.add(n)
		}
	}
	s.pools[key] = p
	return p
}

func (s *Scheduler) dropIdlePools() {
	var idle []poolKey
	for key, p := range s.pools {
		if p.shapes == 0 && key.text != "" {
			idle = append(idle, key)
		}
	}
	if len(idle) < maxIdlePools {
		return
	}
	for _, key := range idle {
		for _, n := range s.pools[key].nodes {
			n.pools = slices.DeleteFunc(n.pools, func(m membership) bool { return m.pool == s.pools[key] })
		}
		delete(s.pools, key)
	}
}

func (p *pool) add(n *node) {
	n.pools = append(n.pools, membership{p, len(p.nodes)})
	p.nodes = append(p.nodes, n)
	p.masters += n.masterCount
	from := len(p.nodes) - 1
	if len(p.nodes) > len(p.tree)/2 {
		p.tree, from = slices.Repeat([]summary{noNode}, 2*len(p.tree)), 0
	}
	for i := from; i < len(p.nodes); i++ {
		p.update(i)
	}
}

func (p *pool) remove(n *node) {
	isThis := func(m membership) bool { return m.pool == p }
	index, last := n.pools[slices.IndexFunc(n.pools, isThis)].index, len(p.nodes)-1
	moved := p.nodes[last]
	moved.pools[slices.IndexFunc(moved.pools, isThis)].index = index
	p.nodes[index], p.nodes[last] = moved, nil
	p.nodes = p.nodes[:last]
	p.masters -= n.masterCount
	n.pools = slices.DeleteFunc(n.pools, isThis)
	p.update(index)
	p.update(last)
}

func (p *pool) update(index int) {
	i := len(p.tree)/2 + index
	p.tree[i] = noNode
	if index < len(p.nodes) && !p.nodes[index].Closed {
		p.tree[i] = p.summarize(p.nodes[index])
	}
	for i /= 2; i > 0; i /= 2 {
		a, b := &p.tree[2*i], &p.tree[2*i+1]
		most := summary{
			cpu: max(a.cpu, b.cpu), memory: max(a.memory, b.memory), named: max(a.named, b.named), both: max(a.both, b.both),
			taskCPU: max(a.taskCPU, b.taskCPU), taskMemory: max(a.taskMemory, b.taskMemory),
			gained: max(a.gained, b.gained), emptiness: a.emptiness,
		}
		if b.emptiness > a.emptiness {
			most.emptiness = b.emptiness
		}
		if most == p.tree[i] {
			return
		}
		p.tree[i] = most
	}
}

func (p *pool) summarize(n *node) summary {
	t := summary{
		cpu: n.available.MilliCPU, memory: n.available.MemoryMiB, named: p.scarcest(n.available),
		taskCPU: n.Capacity.MilliCPU - n.masters.MilliCPU, taskMemory: n.Capacity.MemoryMiB - n.masters.MemoryMiB,
		both:      min(n.available.MilliCPU, n.available.MemoryMiB),
		gained:    n.gained,
		emptiness: 1 - dominantShare(n.Capacity.Sub(n.available), n.Capacity),
	}
	if len(n.Capacity.Named) > len(p.named) {
		// Other nodes come first, so that a GPU is not left without a core to drive it.
		t.emptiness--
	}
	return t
}

// scarcest is the least that r has of the pool's named resources.
func (p *pool) scarcest(r api.Resources) int64 {
	least := int64(math.MaxInt64)
	for _, name := range p.named {
		least = min(least, r.Named[name])
	}
	return least
}

// search offers accept the open nodes that pass a filter, roughly the emptiest
// first, and returns the first that it accepts. Accept must change no node.
func (p *pool) search(least *summary, accept func(*node) bool) *node {
	return p.searchBelow(1, least, accept)
}

func (p *pool) searchBelow(i int, least *summary, accept func(*node) bool) *node {
	if !p.tree[i].passes(least) {
		return nil
	}
	if first := len(p.tree) / 2; i >= first {
		if n := p.nodes[i-first]; accept(n) {
			return n
		}
		return nil
	}
	better := 2 * i
	if p.tree[better+1].emptiness > p.tree[better].emptiness {
		better++
	}
	if n := p.searchBelow(better, least, accept); n != nil {
		return n
	}
	return p.searchBelow(better^1, least, accept)
}
