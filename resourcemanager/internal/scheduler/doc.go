// Package scheduler decides which container goes to which node. It is pure:
// it has no clock, goroutine or randomness, and the same calls always give the
// same plans. Nothing in it is replicated; a new leader builds one from the
// replicated state, and masters send their asks again.
//
// Like asks of an application form a group. Queues, applications and groups
// make one tree of heaps (turn.go), whose top is the group most entitled to the
// next container. A pool (pool.go) indexes the nodes that a request may use,
// and finds the emptiest one that fits in logarithmic time. A group that
// cannot be served is parked on whatever holds it, and costs nothing until that
// changes. Reservations and preemption both work by holding room on a node for
// one group (hold.go), and held room counts as that group's in every share.
//
// Three things hold after every call:
//   - no grant takes a node past its capacity, or a queue or user past a limit;
//   - a gang is granted in one pass or not at all;
//   - no master is placed where it leaves a running application without room
//     for the largest container or gang that it declared.
//
// docs/scheduling.md describes the policies as users see them.
package scheduler
