package compress

import (
	"io"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// An encoder is a library's writer, kept from one stream to the next.
type encoder interface {
	io.WriteCloser
	Reset(dst io.Writer)
}

// A Writer compresses a stream, on the caller's goroutine. The bytes that it
// produces depend only on the bytes written to it.
type Writer struct {
	codec   Codec
	dst     io.Writer
	encoder encoder
	started bool
}

// Reset starts a new stream, and keeps the buffers of the last.
func (w *Writer) Reset(dst io.Writer) { w.dst, w.started = dst, false }

func (w *Writer) Write(p []byte) (int, error) {
	if w.codec == None {
		return w.dst.Write(p)
	}
	if err := w.start(); err != nil {
		return 0, err
	}
	return w.encoder.Write(p)
}

// Close ends the stream. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.codec == None {
		return nil
	}
	if err := w.start(); err != nil {
		return err
	}
	return w.encoder.Close()
}

func (w *Writer) start() error {
	switch {
	case w.started:
	case w.encoder != nil:
		w.encoder.Reset(w.dst)
	default:
		encoder, err := newEncoder(w.codec, w.dst)
		if err != nil {
			return err
		}
		w.encoder = encoder
	}
	w.started = true
	return nil
}

func newEncoder(c Codec, dst io.Writer) (encoder, error) {
	switch c {
	case Gzip:
		return gzip.NewWriter(dst), nil
	case Deflate:
		return zlib.NewWriter(dst), nil
	case Bzip2:
		w, err := bzip2.NewWriter(dst, &bzip2.WriterConfig{Level: bzip2.BestCompression})
		return bzip2Encoder{w}, err
	case Zstd:
		// The window is that of the zstd program at its default level.
		return zstd.NewWriter(dst, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2<<20), zstd.WithZeroFrames(true))
	default:
		return &blockEncoder{codec: c, dst: dst}, nil
	}
}

type bzip2Encoder struct{ *bzip2.Writer }

func (e bzip2Encoder) Reset(dst io.Writer) { _ = e.Writer.Reset(dst) } // it cannot fail
