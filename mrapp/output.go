package mrapp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/compress"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

// OutputFormat says how records are written. If it also has a method
// Check(*Plan) error, that runs in the client, and may refuse the job.
type OutputFormat[K, V any] interface {
	// Create starts one of a task's files. Name is "part" for the task's main output;
	// Task.CreatePart and Task.PartName turn it into a name that no other task uses.
	Create(t *Task, name string) (RecordWriter[K, V], error)
}

// RecordWriter writes records. It must not keep their bytes after Write returns.
type RecordWriter[K, V any] interface {
	Write(key K, value V) error
	Close() error
}

// To turns an output format into the function that NewJob takes.
func To[K, V any](format OutputFormat[K, V]) func() OutputFormat[K, V] {
	return func() OutputFormat[K, V] { return format }
}

// PartName returns name with the task's suffix, such as "part-r-00007".
func (t *Task) PartName(name string) string {
	if t.job.PartSuffix != nil {
		return name + t.job.PartSuffix(t)
	}
	return fmt.Sprintf("%s-%c-%05d", name, t.state.Kind, t.Index())
}

// OutputCodec returns the name of the codec with which the user wants the output compressed, or "".
func (t *Task) OutputCodec() string {
	if codec := t.outputCodec(); codec != compress.None {
		return codec.String()
	}
	return ""
}

func (t *Task) outputCodec() compress.Codec {
	codec, named := outputCodec.Lookup(t.Config())
	if on, set := compressOutput.Lookup(t.Config()); on || named && !set {
		return codec
	}
	return compress.None
}

// OutputDir returns the path or URL of a directory whose files are committed with the task, or "" if there is none.
// If the directory cannot be made, the task fails.
func (t *Task) OutputDir() string {
	if t.state.OutputDir == nil {
		return ""
	}
	dir, err := t.state.OutputDir()
	t.state.Fail(err)
	return dir
}

// CreatePart starts the output file PartName(name) + extension. If the job's output
// is to be compressed, the file is, and gets the codec's suffix too.
func (t *Task) CreatePart(name, extension string) (io.WriteCloser, error) {
	codec := t.outputCodec()
	return t.create(t.PartName(name)+extension+codec.Suffix(), codec)
}

// Create starts a file with exactly this path inside the job's output, which appears if the task
// commits. Writes are buffered. A file that is still open when the task ends is closed.
func (t *Task) Create(path string) (io.WriteCloser, error) { return t.create(path, compress.None) }

func (t *Task) create(path string, codec compress.Codec) (io.WriteCloser, error) {
	if t.state.Output == nil {
		return nil, errors.New("only a reducer, or the map of a map-only job, can write output")
	}
	if !filepath.IsLocal(path) {
		return nil, BadInput(fmt.Errorf("output file %q is not inside the job's output", path))
	}
	stored, err := t.state.Output.Create(t.Context(), path)
	if err != nil {
		return nil, err
	}
	buffer := bufio.NewWriterSize(countedWriter{stored, t.state, t.state.Counter(engine.OutputGroup, engine.BytesWritten)}, 32<<10)
	f := &outputFile{Writer: buffer, closers: []func() error{buffer.Flush, stored.Close}}
	if codec != compress.None {
		packer := codec.NewWriter(buffer)
		f = &outputFile{Writer: packer, closers: append([]func() error{packer.Close}, f.closers...)}
	}
	t.Defer(f.Close)
	return f, nil
}

type outputFile struct {
	io.Writer
	closers []func() error
	err     error
}

// Close may be repeated, and lets go of the buffers.
func (f *outputFile) Close() error {
	for _, next := range f.closers {
		if err := next(); f.err == nil {
			f.err = err
		}
	}
	f.Writer, f.closers = closedFile{}, nil
	return f.err
}

type closedFile struct{}

func (closedFile) Write([]byte) (int, error) { return 0, errors.New("write to a closed output file") }

type countedWriter struct {
	out   io.Writer
	state *engine.Task
	count *atomic.Int64
}

func (w countedWriter) Write(p []byte) (int, error) {
	n, err := w.out.Write(p)
	w.count.Add(int64(n))
	w.state.Advance()
	return n, err
}

// writeOutput gives body an emit function that writes the task's main output.
func writeOutput[K, V any](t *Task, format OutputFormat[K, V], counter string, body func(emit func(K, V)) error) error {
	var writer RecordWriter[K, V]
	open := func() bool {
		created, err := format.Create(t, outputName.Get(t.Config()))
		if t.Fail(err); err == nil {
			writer = created
		}
		return err == nil
	}
	if !lazyOutput.Get(t.Config()) && !open() {
		return t.state.Err()
	}
	meter := t.state.Meter(counter)
	err := engine.Protect(func() error {
		return body(func(key K, value V) {
			if meter.Tick() && (writer != nil || open()) {
				if err := writer.Write(key, value); err != nil {
					t.Fail(err)
				}
			}
		})
	})
	meter.Close()
	if writer != nil {
		if closeErr := writer.Close(); err == nil {
			err = closeErr
		}
	}
	return err
}
