package task

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/bobbin/bobbin/internal/segfile"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/merge"
	"github.com/bobbin/bobbin/mrapp/internal/runfile"
	"github.com/bobbin/bobbin/mrapp/internal/sortbuf"
)

// published describes a map's output file.
type published struct {
	sizes    []int64
	checksum uint32
}

// mapTask turns sort buffers into a map's output.
type mapTask struct {
	*engine.Task
	merger *merge.Merger
	spills [][]runfile.Run // by partition, in order; nil until the first spill
}

func runMap(t *engine.Task, program *engine.Program, memory int) (published, error) {
	m := &mapTask{Task: t, merger: merge.New(t, program, memory)}
	defer m.merger.Scratch.Close()
	fill := engine.SpillPercent.Get(t.Config)

	var sorted *stage
	var err error
	if program.Combine == nil {
		sorted = newStage(t, memory, fill, m.spill)
		defer sorted.close()
		err = m.feed(program, sorted)
	} else {
		// A combiner may emit any key, so its output is sorted again, in a stage of its own.
		sorted = newStage(t, memory/4, 1, m.spill)
		defer sorted.close()
		err = m.feedThroughCombiner(program, memory-memory/4, fill, sorted)
	}
	if err != nil {
		return published{}, err
	}
	last, err := sorted.last()
	if err != nil {
		return published{}, err
	}
	if m.spills == nil && last != nil {
		last.Sort(m.merger.Compare, t.Advance)
		return m.publish(func(partition int) (engine.Records, error) { return last.Partition(partition), nil })
	}
	if last != nil {
		if err := m.spill(last); err != nil {
			return published{}, err
		}
	}
	sorted.close()
	return m.publish(func(partition int) (engine.Records, error) {
		if m.spills == nil {
			return m.merger.Open(nil), nil
		}
		runs, err := m.merger.Narrow(m.spills[partition], memory/2)
		return m.merger.Open(runs), err
	})
}

func (m *mapTask) feed(program *engine.Program, s *stage) error {
	err := program.Map(s)
	m.Fail(err) // stops a spill that is under way
	m.Enter(engine.PhaseSort, func() float64 { return engine.MapShare })
	return err
}

func (m *mapTask) feedThroughCombiner(program *engine.Program, memory int, fill float64, out *stage) error {
	var compare engine.Compare
	if program.NewCompare != nil {
		compare = program.NewCompare()
	}
	combine := func(b *sortbuf.Buffer) error {
		b.Sort(compare, m.Advance)
		if err := program.Combine(b.All(), out); err != nil {
			return fmt.Errorf("combiner: %w", err)
		}
		return nil
	}
	raw := newStage(m.Task, memory, fill, combine)
	defer raw.close()
	if err := m.feed(program, raw); err != nil {
		return err
	}
	last, err := raw.last()
	if last == nil || err != nil {
		return err
	}
	return combine(last)
}

func (m *mapTask) spill(b *sortbuf.Buffer) error {
	if m.spills == nil {
		m.spills = make([][]runfile.Run, m.Reducers)
	}
	b.Sort(m.merger.Compare, m.Advance)
	for partition := range m.spills {
		run, err := m.merger.Spill(b.Partition(partition))
		if err != nil {
			return err
		}
		if run.Size() > 0 {
			m.spills[partition] = append(m.spills[partition], run)
		}
	}
	return nil
}

// publish writes the output under a hidden name, and renames it once it is whole. It is
// not synced: after a crash of the machine its checksums fail, and the map runs again.
func (m *mapTask) publish(records func(partition int) (engine.Records, error)) (_ published, err error) {
	hidden := filepath.Join(filepath.Dir(m.MapOutput), "."+filepath.Base(m.MapOutput)+".part")
	file, err := os.OpenFile(hidden, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640)
	if err != nil {
		return published{}, fmt.Errorf("write the map's output: %w", err)
	}
	var segments []segfile.Segment
	err = engine.Protect(func() (err error) {
		segments, err = m.writeSegments(segfile.NewWriter(file), records)
		return err
	})
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(hidden, m.MapOutput)
	}
	if err != nil {
		return published{}, errors.Join(fmt.Errorf("write the map's output: %w", err), os.Remove(hidden))
	}
	var sizes []int64
	var sums []byte
	for _, segment := range segments {
		sizes, sums = append(sizes, segment.Size), binary.LittleEndian.AppendUint32(sums, segment.Checksum)
		m.Count(engine.MapMaterializedBytes, segment.Size)
	}
	return published{sizes, crc32.Checksum(sums, crc32.MakeTable(crc32.Castagnoli))}, nil
}

func (m *mapTask) writeSegments(out *segfile.Writer, records func(partition int) (engine.Records, error)) ([]segfile.Segment, error) {
	w := m.merger.NewWriter(out)
	for partition := range m.Reducers {
		in, err := records(partition)
		if err != nil {
			return nil, err
		}
		if err := m.merger.Write(w, in); err != nil {
			return nil, err
		}
		out.EndSegment()
	}
	return out.Finish()
}
