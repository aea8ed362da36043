package state

import (
	"errors"
	"fmt"
	"slices"
)

// Format is the version of log entries and snapshots. An entry is
//
//	| format | leader's term | entries before it | op, fields | op, fields | ...
const Format = 1

// entryBytes is where the Journal starts another entry.
const entryBytes = 256 << 10

// ErrStale marks a command that was planned against a state that no longer holds.
var ErrStale = errors.New("the plan is out of date")

// ErrOutOfTurn marks an entry that was ignored whole: it reached the log in a
// later term than it was planned in, or an entry before it did not reach it.
var ErrOutOfTurn = errors.New("the entry does not follow the state that it was planned on")

// Command is one change to a State.
type Command interface {
	op() op
	code(*codec)
	apply(*State) error
}

// op is a command's number in the log. Numbers are never reused.
type op uint8

const (
	opClock op = iota + 1
	opGrant
	opEndContainer
	opAcknowledge
	opStopContainer
	opFound
	opReserveIDs
	opSubmit
	opAbort
	opRegister
	opSaveCheckpoint
	opBeginCommit
	opKeepReport
	opFinish
	opEndAttempt
	opRetire
	opForget
	opJoinNode
	opOpenNode
	opLoseNode
	opSetDrain
	opResizeNode
	opRemoveNode
	opSetQueues
	opPin
	opCollect
	opSetToken
	opDropToken
	opSetManager
	opRestore
	opEnd
)

// blankCommands returns one command of each kind, by op.
func blankCommands() (byOp [opEnd]Command) {
	for _, command := range []Command{
		new(clock), new(Grant), new(EndContainer), new(Acknowledge), new(StopContainer), new(Found), new(ReserveIDs),
		new(Submit), new(Abort), new(Register), new(SaveCheckpoint), new(BeginCommit), new(KeepReport), new(Finish),
		new(EndAttempt), new(Retire), new(Forget), new(JoinNode), new(OpenNode), new(LoseNode), new(SetDrain),
		new(ResizeNode), new(RemoveNode), new(SetQueues), new(Pin), new(Collect), new(SetToken), new(DropToken),
		new(SetManager), new(Restore),
	} {
		byOp[command.op()] = command
	}
	return byOp
}

// Applier applies log entries. It decodes into commands that it reuses.
type Applier struct {
	commands [opEnd]Command
	in       codec
}

// NewApplier returns an Applier, which serves any number of States, one call at a time.
func NewApplier() *Applier { return &Applier{commands: blankCommands()} }

// Apply applies an entry that the log holds under term, and counts the commands
// that were refused. ErrOutOfTurn changes nothing. After any other error the
// replica must stop, since it cannot know what the others hold.
func (a *Applier) Apply(s *State, term uint64, entry []byte) (refused int, err error) {
	a.in = codec{buf: entry, reading: true}
	in := &a.in
	if err := codeFormat(in, "log entry"); err != nil {
		return 0, err
	}
	var plannedTerm, before uint64
	number(in, &plannedTerm)
	number(in, &before)
	if in.err == nil && (plannedTerm != term || before != s.Entries) {
		return 0, ErrOutOfTurn
	}
	for len(in.buf) > 0 {
		var kind op
		if number(in, &kind); kind == 0 || kind >= opEnd {
			return refused, fmt.Errorf("%w: unknown command %d", ErrCorrupt, kind)
		}
		command := a.commands[kind]
		if command.code(in); in.err == nil && command.apply(s) != nil {
			refused++
		}
	}
	s.Entries++
	return refused, in.err
}

func codeFormat(c *codec, what string) error {
	format := uint64(Format)
	if number(c, &format); format > Format {
		return fmt.Errorf("a %s has format %d, but this release reads up to %d: upgrade this manager", what, format, Format)
	}
	return c.err
}

// Journal applies a leader's commands to its own State, and writes the entries
// that bring every replica to the same State.
type Journal struct {
	state *State
	term  uint64
	out   codec
	full  [][]byte
	clock clock
}

// NewJournal returns the journal of a leader in term. It takes s over.
func NewJournal(s *State, term uint64, observer Observer) *Journal {
	s.observer = observer
	return &Journal{state: s, term: term}
}

// Do applies a command at a time, and records it unless it is refused. The caller may reuse the command.
func (j *Journal) Do(nowMs int64, command Command) error {
	before := j.state.NowMs
	j.state.NowMs = max(before, nowMs)
	if err := command.apply(j.state); err != nil {
		j.state.NowMs = before
		return err
	}
	if len(j.out.buf) == 0 {
		j.out.fail(codeFormat(&j.out, "log entry"))
		number(&j.out, &j.term)
		number(&j.out, &j.state.Entries)
	}
	if nowMs > before {
		j.clock.ms = nowMs
		j.write(&j.clock)
	}
	j.write(command)
	return nil
}

func (j *Journal) write(command Command) {
	kind := command.op()
	number(&j.out, &kind)
	if command.code(&j.out); j.out.err != nil {
		panic(fmt.Errorf("encode %T: %w", command, j.out.err))
	}
}

// Cut lets the journal start another entry here. Commands between two cuts commit together.
func (j *Journal) Cut() {
	if len(j.out.buf) >= entryBytes {
		j.seal()
	}
}

func (j *Journal) seal() {
	j.full = append(j.full, slices.Clone(j.out.buf))
	j.state.Entries++
	if j.out.buf = j.out.buf[:0]; cap(j.out.buf) > 2*entryBytes {
		j.out.buf = nil
	}
}

// Empty reports whether nothing has been recorded since the last Take.
func (j *Journal) Empty() bool { return len(j.out.buf) == 0 && len(j.full) == 0 }

// Take returns the entries recorded since the last call, to be proposed in order.
func (j *Journal) Take() [][]byte {
	if len(j.out.buf) > 0 {
		j.seal()
	}
	entries := j.full
	j.full = nil
	return entries
}

// clock tells replicas the leader's time.
type clock struct{ ms int64 }

func (*clock) op() op          { return opClock }
func (k *clock) code(c *codec) { number(c, &k.ms) }

func (k *clock) apply(s *State) error {
	s.NowMs = max(s.NowMs, k.ms)
	return nil
}
