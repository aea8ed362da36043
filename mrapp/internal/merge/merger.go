package merge

import (
	"io"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/runfile"
)

// Merger writes and merges the runs of one task, on one goroutine at a time.
type Merger struct {
	// Compare orders keys, and is nil for byte order.
	Compare engine.Compare
	// Scratch holds the spilled runs.
	Scratch *runfile.Scratch

	task      *engine.Task
	fold      engine.Fold
	width     int
	blockSize int
	tree      Tree
	spiller   *runfile.Writer
	key       []byte
	value     []byte
}

// New returns a merger for a task that sorts in memory bytes. The caller closes its Scratch.
func New(task *engine.Task, program *engine.Program, memory int) *Merger {
	m := &Merger{task: task, width: engine.MergeWidth.Get(task.Config), blockSize: min(max(memory/1024, 256), 256<<10)}
	if program.NewCompare != nil {
		m.Compare = program.NewCompare()
	}
	if program.NewFold != nil {
		m.fold = program.NewFold()
	}
	dir := task.ScratchDir
	if dir == "" {
		dir = task.Dir
	}
	m.Scratch = runfile.NewScratch(dir)
	m.spiller = m.NewWriter(m.Scratch)
	return m
}

// NewWriter returns a writer of runs that reports progress, and stops when the task does.
func (m *Merger) NewWriter(out io.Writer) *runfile.Writer {
	return runfile.NewWriter(liveWriter{out, m.task}, m.blockSize, engine.CompressMapOutput.Get(m.task.Config))
}

type liveWriter struct {
	out  io.Writer
	task *engine.Task
}

func (w liveWriter) Write(p []byte) (int, error) {
	if err := w.task.Err(); err != nil {
		return 0, err
	}
	w.task.Advance()
	return w.out.Write(p)
}

// Open merges runs. The result is valid until the merger's next call.
func (m *Merger) Open(runs []runfile.Run) *Tree {
	m.tree.Reset(runs, m.Compare)
	return &m.tree
}

// Write writes records as one run, through the job's pairwise combiner if it has one.
func (m *Merger) Write(w *runfile.Writer, records engine.Records) error {
	before := w.Records
	copyAll := copyRecords
	if m.fold != nil {
		copyAll = m.foldRecords
	}
	if err := copyAll(w, records); err != nil {
		return err
	}
	if err := records.Err(); err != nil {
		return err
	}
	m.task.Count(engine.SpilledRecords, w.Records-before)
	return w.End()
}

func copyRecords(w *runfile.Writer, records engine.Records) error {
	for key, value, ok := records.Next(); ok; key, value, ok = records.Next() {
		if err := w.Add(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (m *Merger) foldRecords(w *runfile.Writer, records engine.Records) error {
	var in, out int64
	for key, value, ok := records.Next(); ok; {
		m.key, m.value = append(m.key[:0], key...), append(m.value[:0], value...)
		folded := int64(0)
		for key, value, ok = records.Next(); ok && string(key) == string(m.key); key, value, ok = records.Next() {
			if folded == 0 {
				m.fold.Add(m.value)
			}
			m.fold.Add(value)
			folded++
			m.task.Advance()
		}
		if folded > 0 {
			m.value = m.fold.Finish(m.value[:0])
			in, out = in+folded+1, out+1
		}
		if err := w.Add(m.key, m.value); err != nil {
			return err
		}
	}
	m.task.Count(engine.CombineInputRecords, in)
	m.task.Count(engine.CombineOutputRecords, out)
	return nil
}

// Spill writes records to the scratch file as one run.
func (m *Merger) Spill(records engine.Records) (runfile.Run, error) {
	start := m.Scratch.Size()
	if err := m.Write(m.spiller, records); err != nil {
		return runfile.Run{}, err
	}
	return m.Scratch.Since(start)
}

// fitting returns how many of the first runs can be merged at once. One always can.
func (m *Merger) fitting(runs []runfile.Run, memory int) int {
	onDisk := 0
	for i, run := range runs {
		if run.OnDisk() {
			onDisk++
		}
		if memory -= run.ReaderMemory(); i >= 1 && (onDisk > m.width || memory < 0) {
			return i
		}
	}
	return len(runs)
}

// Narrow merges runs until the rest fit one merge. It joins only neighbours, so that
// equal keys keep their order, and in each pass no more of them than it must.
func (m *Merger) Narrow(runs []runfile.Run, memory int) ([]runfile.Run, error) {
	for at := 0; ; at++ {
		excess := len(runs) - m.fitting(runs, memory)
		if excess == 0 {
			return runs, nil
		}
		if at >= len(runs)-1 {
			at = 0
		}
		end := at + max(min(m.fitting(runs[at:], memory), excess+1), 2)
		merged, err := m.Spill(m.Open(runs[at:end]))
		if err != nil {
			return nil, err
		}
		runs[at] = merged
		runs = append(runs[:at+1], runs[end:]...)
	}
}
