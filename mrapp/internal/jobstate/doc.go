// Package jobstate decides everything that a MapReduce master does: what to
// ask for, what to run where, what to retry, and when the job is over. It does
// no I/O and reads no clock: [Job.Step] takes an event and the time, and
// returns effects. The same events always give the same effects.
//
// It keeps these invariants:
//
//   - A task has at most one winning attempt, and only winners are counted and committed.
//   - All reducers that are committed read the same bytes from each map.
//   - No reducer holds a container for long while a map waits for one.
//   - An event costs time in proportion to what it changes. A [Tick] visits the running attempts.
//
// Attempts never ask for leave to commit. Each writes to a place of its own, the
// first to finish wins, and the job's commit takes the winners' files alone.
//
// Retries are asked for ahead of fresh tasks. So a job whose every task fails ends
// after a few attempts, with no need to guess from a failure rate that it is doomed.
package jobstate
