package task

import (
	"fmt"
	"sync"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/runfile"
	"github.com/bobbin/bobbin/mrapp/internal/sortbuf"
)

// stage is an engine.Collector that fills a sort buffer, and has it drained whenever it is full.
// With a spare buffer it goes on meanwhile. Buffers are drained one at a time, in order.
type stage struct {
	task    *engine.Task
	memory  int
	fill    float64 // the share of memory that one buffer takes
	overlap bool
	drain   func(*sortbuf.Buffer) error

	current, spare *sortbuf.Buffer
	started        bool
	draining       sync.WaitGroup
}

func newStage(t *engine.Task, memory int, fill float64, drain func(*sortbuf.Buffer) error) *stage {
	return &stage{task: t, memory: memory, fill: fill, overlap: fill <= 0.5, drain: drain, current: sortbuf.New(0, 0)}
}

func (s *stage) Reserve() int {
	share := s.memory / 3
	s.memory -= share
	return share
}

func (s *stage) Add(partition int, key, value []byte) {
	if !s.current.Add(partition, key, value) && s.makeRoom(len(key)+len(value)) {
		s.current.Add(partition, key, value)
	}
}

func (s *stage) makeRoom(record int) bool {
	if limit := int(min(s.task.MemoryBytes/7, runfile.MaxRecord)); record > limit {
		s.task.Fail(engine.BadInput(fmt.Errorf("an emitted record has %d bytes, and the limit is %d, a seventh of the task's memory", record, limit)))
	}
	s.draining.Wait()
	if s.task.Err() != nil {
		return false
	}
	if !s.started {
		size := int(float64(s.memory) * s.fill)
		s.started, s.current, s.spare = true, sortbuf.New(size, s.task.Reducers), sortbuf.New(size, s.task.Reducers)
	} else {
		full := s.current
		drain := func() { s.task.Fail(engine.Protect(func() error { return s.drain(full) })) }
		if s.overlap {
			s.current, s.spare = s.spare, full
			s.draining.Go(drain)
		} else {
			drain()
		}
	}
	err := s.current.Reset(record)
	s.task.Fail(err)
	return err == nil
}

// last waits for the drain that is running, and returns the buffer that holds the last records, if any.
func (s *stage) last() (*sortbuf.Buffer, error) {
	s.draining.Wait()
	if s.started {
		s.spare.Close()
	}
	if s.current.Len() == 0 {
		return nil, s.task.Err()
	}
	return s.current, s.task.Err()
}

func (s *stage) close() {
	s.draining.Wait()
	s.current.Close()
	if s.started {
		s.spare.Close()
	}
}
