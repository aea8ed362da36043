package fetch

import (
	"io"
	"slices"
	"sync"

	"github.com/bobbin/bobbin/mrapp/internal/arena"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/merge"
	"github.com/bobbin/bobbin/mrapp/internal/runfile"
)

// Store holds the segments that a reducer has fetched, in memory while they fit.
//
// When memory is full, a large segment goes straight to disk, which is cheaper
// than a merge. A small one makes room instead: neighbouring maps' segments are
// merged into runs on disk, while other maps are still awaited.
type Store struct {
	merger      *merge.Merger
	size        int // of the memory for segments
	mergeMemory int

	receiving sync.RWMutex // held for writing to empty the memory

	mu     sync.Mutex
	memory arena.Arena
	used   int
	runs   []runfile.Run // by map; a run that joins several is at its first, and the others are empty
	held   []bool
}

const copyBuffer = 256 << 10

// NewStore returns a store for the segments of maps, within memory bytes. The caller must Close it.
func NewStore(merger *merge.Merger, maps, memory int) (*Store, error) {
	s := &Store{merger: merger, size: memory / 4 * 3, mergeMemory: memory / 4, runs: make([]runfile.Run, maps), held: make([]bool, maps)}
	var err error
	s.memory, err = arena.New(s.size, arena.Edge)
	return s, err
}

// localError is a failure of this task, and not of the fetch.
type localError struct{ error }

func (e localError) Unwrap() error { return e.error }

// put reads the segment of one map. Calls for different maps may overlap.
func (s *Store) put(mapIndex int, size int64, segment io.Reader) error {
	if size <= int64(s.size/64) && !s.hasRoom(size) {
		s.receiving.Lock()
		var err error
		if !s.hasRoom(size) {
			err = engine.Protect(s.empty) // It runs the job's comparator and combiner.
		}
		s.receiving.Unlock()
		if err != nil {
			return localError{err}
		}
	}
	s.receiving.RLock()
	defer s.receiving.RUnlock()
	run, err := s.receive(size, segment)
	if err != nil {
		return err
	}
	s.runs[mapIndex], s.held[mapIndex] = run, true
	return nil
}

func (s *Store) hasRoom(size int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return size <= int64(s.size-s.used)
}

func (s *Store) receive(size int64, segment io.Reader) (runfile.Run, error) {
	s.mu.Lock()
	fits := size <= int64(s.size-s.used)
	var room []byte
	if fits {
		room = s.memory.Bytes[s.used:][:size]
		s.used += int(size)
	}
	s.mu.Unlock()
	if !fits {
		return s.merger.Scratch.Store(segment, size, make([]byte, min(size, copyBuffer)))
	}
	// Small reads, so that each is checksummed while it is in the cache.
	for piece := range slices.Chunk(room, copyBuffer) {
		if _, err := io.ReadFull(segment, piece); err != nil {
			return runfile.Run{}, err
		}
	}
	return runfile.InMemory(room)
}

// empty moves the segments in memory to disk, merging those of neighbouring maps.
func (s *Store) empty() error {
	for first := 0; first < len(s.runs); first++ {
		var stretch []runfile.Run
		at, memory := first, s.mergeMemory
		for ; at < len(s.runs) && s.held[at] && !s.runs[at].OnDisk() && (memory > 0 || len(stretch) == 0); at++ {
			if run := s.runs[at]; run.Size() > 0 {
				stretch, memory = append(stretch, run), memory-run.ReaderMemory()
			}
		}
		if len(stretch) > 0 {
			merged, err := s.merger.Spill(s.merger.Open(stretch))
			if err != nil {
				return err
			}
			clear(s.runs[first:at])
			s.runs[first] = merged
		}
		first = max(first, at-1)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used = 0
	return nil
}

// Runs returns all that was fetched, in the order of the maps, as few enough runs for one merge.
func (s *Store) Runs() ([]runfile.Run, error) {
	nonEmpty := func() []runfile.Run {
		return slices.DeleteFunc(slices.Clone(s.runs), func(r runfile.Run) bool { return r.Size() == 0 })
	}
	runs, need := nonEmpty(), 0
	for _, run := range runs {
		need += run.ReaderMemory()
	}
	if spare := s.mergeMemory + (s.size-s.used)/2; need <= spare {
		return s.merger.Narrow(runs, spare)
	}
	if err := s.empty(); err != nil {
		return nil, err
	}
	s.Close()
	return s.merger.Narrow(nonEmpty(), 2*s.mergeMemory)
}

// Close releases the memory, and with it the runs that it holds.
func (s *Store) Close() { s.memory.Free() }
