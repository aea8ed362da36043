package format

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/mrapp"
)

// Named gives a mapper or a reducer another output. What goes to the function
// that it returns is written to a file such as "rejects-r-00000", which is made
// at the first record, and committed with the task. The name may include
// directories. Call Named once for each name, above the task's loop.
func Named[K, V any](t *mrapp.Task, name string, format func() mrapp.OutputFormat[K, V]) (emit func(K, V)) {
	var w mrapp.RecordWriter[K, V]
	err := checkName(name)
	t.Fail(err)
	if t.AttemptID() == "" { // A sampler is running the mapper in the client.
		return func(K, V) {}
	}
	return func(key K, value V) {
		if err == nil && w == nil {
			if w, err = format().Create(t, name); err == nil {
				t.Defer(w.Close)
			}
		}
		if err == nil {
			err = w.Write(key, value)
		}
		t.Fail(err)
	}
}

// checkName refuses a path that would leave the output, or that later jobs would not see.
func checkName(name string) error {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || part[0] == '_' || strings.ContainsRune(part, 0) {
			return mrapp.BadInput(fmt.Errorf(`output name %.200q has a part that is empty, holds a NUL, or starts with "." or "_"; format.Partition makes any value safe`, name))
		}
	}
	return nil
}

// Partition returns the directory name "column=value", escaped as Hive, Spark and
// DuckDB expect. An empty value gets Hive's name for a missing one.
func Partition(column, value string) string {
	name := append([]byte(column), '=')
	for _, c := range []byte(cmp.Or(value, "__HIVE_DEFAULT_PARTITION__")) {
		if c < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7f{[]^", c) >= 0 {
			name = fmt.Appendf(name, "%%%02X", c)
		} else {
			name = append(name, c)
		}
	}
	return string(name)
}

// Partitioned writes each record, in the given format, to the directory inside the
// output that dir names, such as Partition("day", day). Pass its result to a job.
//
// A task keeps as many files open as its memory allows. Past that it closes the
// one least recently used, and starts another if the directory comes up again.
// Records that arrive grouped by directory never cause that.
func Partitioned[K, V any](format func() mrapp.OutputFormat[K, V], dir func(K, V) string) func() mrapp.OutputFormat[K, V] {
	return mrapp.To(partitioned[K, V]{format(), dir})
}

type partitioned[K, V any] struct {
	format mrapp.OutputFormat[K, V]
	dir    func(K, V) string
}

func (f partitioned[K, V]) Check(p *mrapp.Plan) error {
	if checker, ok := f.format.(interface{ Check(*mrapp.Plan) error }); ok {
		return checker.Check(p)
	}
	return nil
}

func (f partitioned[K, V]) Create(t *mrapp.Task, name string) (mrapp.RecordWriter[K, V], error) {
	// Memory for each open file: a few times what its buffers and its compressor take.
	share := int64(8 << 20)
	switch t.OutputCodec() {
	case "":
		share = 2 << 20
	case "zstd", "bzip2":
		share = 32 << 20
	}
	return &partitionedWriter[K, V]{
		partitioned: f, task: t, name: name, maxOpen: int(min(max(t.Memory()/share, 1), 512)),
		open: map[string]*partitionFile[K, V]{}, made: map[string]int{},
	}, nil
}

const (
	// maxExtraFiles stops a task that would make a file for nearly every record.
	maxExtraFiles = 2000
	maxPartitions = 100_000
)

type partitionedWriter[K, V any] struct {
	partitioned[K, V]
	task    *mrapp.Task
	name    string
	maxOpen int
	open    map[string]*partitionFile[K, V]
	made    map[string]int // files in each directory
	extra   int            // files that are not their directory's first
	clock   int64
}

type partitionFile[K, V any] struct {
	mrapp.RecordWriter[K, V]
	dir  string
	used int64
}

func (w *partitionedWriter[K, V]) Write(key K, value V) (err error) {
	dir := w.dir(key, value)
	file := w.open[dir]
	if file == nil {
		if file, err = w.start(strings.Clone(dir)); err != nil {
			return err
		}
	}
	w.clock++
	file.used = w.clock
	return file.Write(key, value)
}

func (w *partitionedWriter[K, V]) start(dir string) (*partitionFile[K, V], error) {
	if err := checkName(dir); err != nil {
		return nil, err
	}
	name := dir + "/" + w.name
	if n := w.made[dir]; n > 0 {
		name = fmt.Sprintf("%s.%04d", name, n) // sorts after the first, "part-..."
		w.extra++
	}
	w.made[dir]++
	switch {
	case w.extra > maxExtraFiles:
		return nil, mrapp.BadInput(fmt.Errorf("records keep alternating between %d directories, but a task of this memory can hold %d files open: start the shuffle's key with the directory",
			len(w.made), w.maxOpen))
	case len(w.made) > maxPartitions:
		return nil, mrapp.BadInput(fmt.Errorf("the task writes to more than %d directories, which is the limit", maxPartitions))
	case len(w.open) == w.maxOpen:
		oldest := slices.MinFunc(slices.Collect(maps.Values(w.open)), func(a, b *partitionFile[K, V]) int { return cmp.Compare(a.used, b.used) })
		delete(w.open, oldest.dir)
		if err := oldest.Close(); err != nil {
			return nil, err
		}
	}
	writer, err := w.format.Create(w.task, name)
	if err != nil {
		return nil, err
	}
	w.open[dir] = &partitionFile[K, V]{RecordWriter: writer, dir: dir}
	return w.open[dir], nil
}

func (w *partitionedWriter[K, V]) Close() (err error) {
	for _, file := range w.open {
		err = cmp.Or(err, file.Close())
	}
	return err
}
