package master

import (
	"context"
	"sync"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
	"github.com/bobbin/bobbin/mrapp/internal/link"
)

const outputsPerMessage = 4096

// outputLog is the news of map outputs. Each reducer reads it at its own pace, so a slow one holds up nobody.
type outputLog struct {
	mu      sync.Mutex
	entries []outputEntry
	current map[int]int   // by map, the entry of its output
	grown   chan struct{} // closed at the next entry; nil while nobody waits
}

type outputEntry struct {
	event     engine.MapEvent // its Attempt is the position of the output's first entry
	empty     []byte
	withdrawn bool
}

func (l *outputLog) publish(w jobstate.Winner) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil {
		l.current = map[int]int{}
	}
	index, r := w.Attempt.Task.Index, w.Result
	l.current[index] = len(l.entries)
	l.add(outputEntry{
		event: engine.MapEvent{Map: index, Attempt: len(l.entries), Node: w.NodeURL, File: r.File, Checksum: uint32(r.Checksum)},
		empty: r.Empty,
	})
}

func (l *outputLog) withdraw(index int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry := &l.entries[l.current[index]]
	entry.withdrawn, entry.empty = true, nil
	event := entry.event
	event.Obsolete = true
	l.add(outputEntry{event: event})
}

func (l *outputLog) add(entry outputEntry) {
	l.entries = append(l.entries, entry)
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
}

// follow tells a reducer of every output, until ctx ends or tell fails. It
// never mentions an output that was withdrawn before the reducer heard of it.
func (l *outputLog) follow(ctx context.Context, partition int, tell func(link.Outputs) error) {
	skipped := map[int]bool{}
	for next := 0; ; {
		var batch link.Outputs
		l.mu.Lock()
		for ; next < len(l.entries) && len(batch) < outputsPerMessage; next++ {
			if entry := l.entries[next]; entry.withdrawn {
				skipped[next] = true
			} else if !skipped[entry.event.Attempt] {
				entry.event.Empty = partition/8 < len(entry.empty) && entry.empty[partition/8]&(1<<(partition%8)) != 0
				batch = append(batch, entry.event)
			}
		}
		if l.grown == nil {
			l.grown = make(chan struct{})
		}
		grown := l.grown
		l.mu.Unlock()

		if len(batch) > 0 {
			if tell(batch) != nil {
				return
			}
			continue
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return
		}
	}
}
