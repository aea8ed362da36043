// Package sim runs a whole cluster on one goroutine and a virtual clock, so
// that a seed replays a history of faults exactly.
//
// The decisions are made by production code: the replicated state machine and
// its snapshots, the leader, the scheduler, a master's ledger of asks, and the
// MapReduce master's core. Around them are models, written from the protocol's
// contracts, of the Raft log, the network, the RPC shells, nodes, tasks and storage.
//
// Each seed makes a small cluster and a few jobs, and strikes them with faults
// for a while (faults.go). Safety is checked whenever anything is committed,
// heard, started or published. Then the faults stop, and every job must end
// as it should and leave nothing behind (check.go).
package sim
