package format

import (
	"io"

	"github.com/bobbin/bobbin/mrapp"
)

// batched is a RecordWriter made of a function that appends one record.
type batched[K, V any] struct {
	out     io.WriteCloser
	encode  func(dst []byte, key K, value V) ([]byte, error)
	batch   []byte
	written int
}

// createBatched starts a part file with the bytes of head.
func createBatched[K, V any](t *mrapp.Task, name string, head []byte, encode func([]byte, K, V) ([]byte, error)) (mrapp.RecordWriter[K, V], error) {
	out, err := t.CreatePart(name, "")
	if err != nil {
		return nil, err
	}
	return &batched[K, V]{out: out, encode: encode, batch: head}, nil
}

func (w *batched[K, V]) Write(key K, value V) error {
	// Batches grow with the file, so that a task can have many small ones open.
	const least, most = 4 << 10, 256 << 10
	batch, err := w.encode(w.batch, key, value)
	if err != nil {
		return mrapp.BadInput(err)
	}
	if w.batch = batch; len(batch) >= min(least+w.written/16, most) {
		w.batch, w.written = batch[:0], w.written+len(batch)
		_, err = w.out.Write(batch)
	}
	return err
}

func (w *batched[K, V]) Close() error {
	if _, err := w.out.Write(w.batch); err != nil {
		return err
	}
	return w.out.Close()
}

func isNone[T any]() bool {
	_, none := any(new(T)).(*mrapp.None)
	return none
}
