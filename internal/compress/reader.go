package compress

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/bobbin/bobbin/internal/compress/internal/bunzip"
)

// ErrCorrupt marks compressed data that is damaged or cut short, as opposed to
// a failure to read it.
var ErrCorrupt = errors.New("corrupt")

const (
	inputBufferSize = 128 << 10
	// maxZstdWindow is what the zstd program accepts without a flag.
	maxZstdWindow = 128 << 20
)

// A decoder is a library's reader, kept from one stream to the next.
type decoder interface {
	io.Reader
	start(src *bufio.Reader) error
}

// A Reader decompresses a stream. It starts no goroutines and needs no Close.
type Reader struct {
	codec   Codec
	src     source
	buf     *bufio.Reader
	decoder decoder
	started bool
	err     error
}

// source remembers the underlying reader's failure, to tell it from corruption.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && err != io.EOF {
		s.err = err
	}
	return n, err
}

// Reset starts on a new stream, and keeps the buffers of the last.
func (r *Reader) Reset(src io.Reader) {
	r.src, r.started, r.err = source{Reader: src}, false, nil
}

// Read returns io.EOF only after the last member's trailer has been checked.
func (r *Reader) Read(p []byte) (n int, err error) {
	if r.codec == None {
		return r.src.Reader.Read(p)
	}
	if !r.started {
		r.started = true
		r.err = r.start()
	}
	if r.err != nil {
		return 0, r.err
	}
	n, err = r.decoder.Read(p)
	r.err = r.explain(err)
	return n, r.err
}

func (r *Reader) start() error {
	if r.buf == nil {
		r.buf = bufio.NewReaderSize(nil, inputBufferSize)
		r.decoder = newDecoder(r.codec)
	}
	r.buf.Reset(&r.src)
	if _, err := r.buf.Peek(1); err != nil {
		return err // an empty file is an empty stream
	}
	return r.explain(noEOF(r.decoder.start(r.buf)))
}

func (r *Reader) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case r.src.err != nil:
		return r.src.err
	case err == io.EOF: //nolint:errorlint // only a bare EOF ends a stream
		return io.EOF
	case errors.Is(err, io.ErrUnexpectedEOF):
		// Not wrapped: callers of io.ReadFull take that error for a short last read.
		return fmt.Errorf("%w %s data: it is truncated", ErrCorrupt, r.codec)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("%w: zstd data is damaged, or needs a window over the limit of %d MiB", ErrUnsupported, maxZstdWindow>>20)
	}
	return fmt.Errorf("%w %s data: %w", ErrCorrupt, r.codec, err)
}

// noEOF is for places where the stream must go on.
func noEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func newDecoder(c Codec) decoder {
	switch c {
	case Gzip:
		return new(gzipDecoder)
	case Bzip2:
		return new(bzip2Decoder)
	case Zstd:
		return new(zstdDecoder)
	case Deflate:
		return new(zlibDecoder)
	default:
		return &blockDecoder{codec: c}
	}
}

type gzipDecoder struct {
	gzip.Reader
	src *bufio.Reader
}

func (d *gzipDecoder) start(src *bufio.Reader) error {
	d.src = src
	err := d.Reset(src)
	d.Multistream(false)
	return err
}

func (d *gzipDecoder) Read(p []byte) (int, error) { return readMembers(&d.Reader, d, d.src, p) }

type zlibDecoder struct {
	member io.Reader
	src    *bufio.Reader
}

func (d *zlibDecoder) start(src *bufio.Reader) (err error) {
	d.src = src
	if member, ok := d.member.(zlib.Resetter); ok {
		return member.Reset(src, nil)
	}
	d.member, err = zlib.NewReader(src)
	return err
}

func (d *zlibDecoder) Read(p []byte) (int, error) { return readMembers(d.member, d, d.src, p) }

// readMembers reads from member, and restarts d at its end if more follows.
func readMembers(member io.Reader, d decoder, src *bufio.Reader, p []byte) (int, error) {
	for {
		n, err := member.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		if _, err := src.Peek(1); err != nil {
			return n, err
		}
		if err := d.start(src); err != nil || n > 0 {
			return n, noEOF(err)
		}
	}
}

type bzip2Decoder struct{ bunzip.Reader }

func (d *bzip2Decoder) start(src *bufio.Reader) error {
	d.Reset(src)
	return nil
}

type zstdDecoder struct{ *zstd.Decoder }

func (d *zstdDecoder) start(src *bufio.Reader) (err error) {
	if d.Decoder != nil {
		return d.Reset(src)
	}
	d.Decoder, err = zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	return err
}
