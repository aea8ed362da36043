package hdfs

import (
	"context"
	"io/fs"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

// writer needs the NameNode at each block's start and at the end. The library
// cannot repeat those steps, so the writer waits out a failover just before them.
type writer struct {
	ctx       context.Context
	fs        *FS
	file      *hdfs.FileWriter // nil once closed
	blockSize int64
	written   int64
}

func (w *writer) awaitNameNode() error {
	_, err := w.fs.Stat(w.ctx, "/")
	return err
}

func (w *writer) Write(p []byte) (int, error) {
	if w.file == nil {
		return 0, fs.ErrClosed
	}
	if len(p) == 0 { // the library would start a block for it
		return 0, nil
	}
	if inBlock := w.written % w.blockSize; inBlock == 0 || inBlock+int64(len(p)) >= w.blockSize {
		if err := w.awaitNameNode(); err != nil {
			return 0, err
		}
	}
	n, err := w.file.Write(p)
	w.written += int64(n)
	return n, translate(err)
}

func (w *writer) Close() error {
	if w.file == nil {
		return fs.ErrClosed
	}
	defer w.Discard()
	deadline := time.Now().Add(patience)
	for failures := 0; ; failures++ {
		if err := w.awaitNameNode(); err != nil {
			return err
		}
		// The NameNode completes a file only once the DataNodes have reported its last block.
		err := w.file.Close()
		if err == nil {
			w.file = nil
		}
		if !hdfs.IsErrReplicating(err) || time.Now().After(deadline) {
			return translate(err)
		}
		if err := driver.Pause(w.ctx, failures); err != nil {
			return err
		}
	}
}

func (w *writer) Discard() {
	if w.file != nil {
		_ = w.file.Abandon() // it only has to drop the connection to the DataNode
		w.file = nil
	}
}
