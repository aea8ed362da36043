package mrapp_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bobbin/bobbin/internal/segfile"
	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/task"
)

// bare runs a job's tasks one after another with no master, so that a test controls the order of fetches.
type bare struct {
	dir    string
	config conf.Config
	seed   uint64
	memory int64
	// output, if set, takes the place of files in memory.
	output engine.Output

	files    map[string]*bytes.Buffer
	counters engine.Counters
	hot      []engine.HotKey
}

func newBare(tb testing.TB, settings ...string) *bare {
	b := &bare{dir: tb.TempDir(), config: conf.Config{}}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		b.config[name] = value
	}
	return b
}

// inputs writes one file for each content, and returns their directory.
func (b *bare) inputs(tb testing.TB, contents ...string) string {
	dir := tb.TempDir()
	for i, content := range contents {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("in-%03d", i)), []byte(content), 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	return dir
}

func (b *bare) run(job *mrapp.Job, inputs ...string) error {
	ctx := context.Background()
	plan, err := job.Engine().Plan(ctx, engine.Request{Config: b.config, Inputs: inputs})
	if err != nil {
		return err
	}
	b.files, b.counters, b.hot = map[string]*bytes.Buffer{}, engine.Counters{}, nil
	attempt := func(a engine.Assignment, link engine.Link) (*engine.Result, error) {
		a.Config, a.Maps, a.Reducers, a.Dir, a.MemoryBytes, a.Output = plan.Config, len(plan.Splits), plan.Reducers, b.dir, b.memory, b
		if b.output != nil {
			a.Output = b.output
		}
		result, err := task.Run(ctx, job.Engine(), a, link)
		if err == nil {
			b.counters.Merge(result.Counters)
			b.hot = append(b.hot, result.HotKeys...)
		}
		return result, err
	}
	for name, content := range plan.Files {
		if err := os.WriteFile(filepath.Join(b.dir, name), content, 0o600); err != nil {
			return err
		}
	}
	var events []engine.MapEvent
	for i, split := range plan.Splits {
		file := filepath.Join(b.dir, fmt.Sprint("map-", i))
		defer os.Remove(file) //nolint:errcheck // A map-only job makes none.
		result, err := attempt(engine.Assignment{Kind: engine.Map, Index: i, Split: split.Data, MapOutput: file}, new(fileLink))
		if err != nil {
			return err
		}
		events = append(events, engine.MapEvent{Map: i, Node: fmt.Sprint("node-", i%3), File: file, Checksum: result.Checksum})
	}
	random := rand.New(rand.NewPCG(b.seed, 1))
	for i := range plan.Reducers {
		random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		if _, err := attempt(engine.Assignment{Kind: engine.Reduce, Index: i}, &fileLink{events: events}); err != nil {
			return err
		}
	}
	return nil
}

var bareFiles sync.Mutex

func (b *bare) Create(_ context.Context, name string) (io.WriteCloser, error) {
	bareFiles.Lock()
	defer bareFiles.Unlock()
	b.files[name] = new(bytes.Buffer)
	return nopCloser{b.files[name]}, nil
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

// text returns the output's files, joined in the order of their names.
func (b *bare) text() string {
	var all strings.Builder
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		all.Write(b.files[name].Bytes())
	}
	return all.String()
}

func (b *bare) count(name string) int64 { return b.counters[engine.TaskGroup][name] }

// fileLink reads map outputs from their files, and announces them a few at a time.
type fileLink struct{ events []engine.MapEvent }

func (*fileLink) Progress(engine.Progress) {}

func (*fileLink) FetchFailed(_ engine.MapEvent, cause error) { panic(cause) }

func (l *fileLink) MapEvents(ctx context.Context) ([]engine.MapEvent, error) {
	if len(l.events) == 0 {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	batch := slices.Clone(l.events[:min(len(l.events), 3)])
	l.events = l.events[len(batch):]
	return batch, nil
}

func (*fileLink) Fetch(_ context.Context, _ string, files []string, partition int, each func(int, int64, io.Reader) error) error {
	one := func(i int) error {
		f, err := os.Open(files[i])
		if err != nil {
			return err
		}
		defer f.Close()
		size, err := f.Seek(0, io.SeekEnd)
		if err != nil {
			return err
		}
		segment, err := segfile.Locate(f, size, uint32(partition))
		if err != nil {
			return err
		}
		return each(i, segment.Size, segment.Open(f))
	}
	for i := range files {
		if err := one(i); err != nil {
			return err
		}
	}
	return nil
}
