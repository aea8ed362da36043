package fsshell

import (
	"bufio"
	"context"
	"io"

	"github.com/bobbin/bobbin/internal/compress"
)

const (
	copyBuffer = 256 << 10
	peekBytes  = 1024 // what -head and -tail print
)

// content hands use the bytes of a file from offset on.
func (sh *shell) content(it item, offset int64, use func(io.Reader) error) error {
	switch {
	case it.IsDir:
		return about(it.shown, errIsDir)
	case !it.Mode.IsRegular():
		return about(it.shown, hadoopError("Is not a regular file"))
	}
	r, err := it.store.Open(sh.ctx, it.File)
	if err != nil {
		return about(it.shown, err)
	}
	defer r.Close()
	return use(io.NewSectionReader(r, offset, it.Size-offset))
}

// pour copies until the end of r, or of the command.
func (sh *shell) pour(w io.Writer, r io.Reader) error {
	if sh.buffer == nil {
		sh.buffer = make([]byte, copyBuffer)
	}
	_, err := io.CopyBuffer(interruptible{sh.ctx, w}, r, sh.buffer)
	return err
}

type interruptible struct {
	ctx context.Context
	w   io.Writer
}

func (i interruptible) Write(p []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.w.Write(p)
}

func (sh *shell) print(r io.Reader) error { return sh.pour(sh.out, r) }

func (sh *shell) cat(patterns []string) {
	sh.each(patterns, func(it item) error { return sh.content(it, 0, sh.print) })
}

func (sh *shell) head(patterns []string) {
	sh.each(patterns, func(it item) error {
		return sh.content(it, 0, func(r io.Reader) error { return sh.print(io.LimitReader(r, peekBytes)) })
	})
}

func (sh *shell) tail(patterns []string) {
	sh.each(patterns, func(it item) error { return sh.content(it, max(it.Size-peekBytes, 0), sh.print) })
}

// text is cat for compressed files.
func (sh *shell) text(patterns []string) {
	sh.each(patterns, func(it item) error {
		return sh.content(it, 0, func(r io.Reader) error {
			if err := sh.printUnpacked(it.URL.Path, bufio.NewReaderSize(r, copyBuffer)); err != nil {
				return pathError{it.shown, err}
			}
			return nil
		})
	})
}

func (sh *shell) printUnpacked(name string, r *bufio.Reader) error {
	codec, err := compress.ForPath(name)
	if err != nil {
		return err
	}
	if codec == compress.None {
		head, _ := r.Peek(compress.HeadSize) // a failure shows again in the copy
		if err := compress.CheckHead(head); err != nil {
			return err
		}
		return sh.print(r)
	}
	return sh.print(codec.NewReader(r))
}
