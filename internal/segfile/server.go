package segfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// Segments smaller than this are copied, so that many share one write to the socket.
const sendfileBytes = 32 << 10

var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 2*sendfileBytes) }}

// Servable reports whether a file of this name may be listed and served.
func Servable(name string) bool {
	return name != "" && name[0] != '.' && !strings.ContainsAny(name, "/\x00")
}

// Opener opens a file, whose name is Servable, for reading.
type Opener func(name string) (*os.File, error)

// Dir opens the files of a trusted directory.
func Dir(dir string) Opener {
	return func(name string) (*os.File, error) { return os.Open(filepath.Join(dir, name)) }
}

// ServeHTTP answers POST /v1/files, and checks no credential.
func (open Opener) ServeHTTP(w http.ResponseWriter, r *http.Request) { open.Serve(w, r) }

// Served counts what one request got.
type Served struct {
	Sent, Missing, Corrupt, Failed int // segments
	Bytes                          int64
}

// Serve is ServeHTTP for a caller that keeps metrics. It holds one file open at a time.
func (open Opener) Serve(w http.ResponseWriter, r *http.Request) (served Served) {
	refs, err := readRequest(w, r)
	if err != nil {
		code := http.StatusBadRequest
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			code = http.StatusRequestEntityTooLarge
		}
		http.Error(w, err.Error(), code)
		return served
	}
	head := appendPreamble(make([]byte, 0, 8+headerSize*len(refs)))
	segments := make([]Segment, len(refs))
	var total int64
	for i, ref := range refs {
		if segments[i], err = open.locate(ref); err != nil {
			err = fmt.Errorf("%s: %w", ref.GetFile(), err)
		}
		head = appendHeader(head, segments[i], err)
		total += segments[i].Size
		served.count(statusOf(err))
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(int64(len(head))+total, 10))

	// Any failure from here on leaves the response short of its length, which the client sees.
	buffer := buffers.Get().(*bufio.Writer)
	buffer.Reset(struct{ io.Writer }{w}) // Hides ReadFrom, which would bypass the buffer.
	defer func() {
		_ = buffer.Flush()
		buffer.Reset(nil)
		buffers.Put(buffer)
	}()
	_, _ = buffer.Write(head)
	for i, segment := range segments {
		if segment.Size > 0 && open.send(w, buffer, refs[i].GetFile(), segment) != nil {
			break
		}
		served.Bytes += segment.Size
	}
	return served
}

func (s *Served) count(code status) {
	switch code {
	case statusOK:
		s.Sent++
	case statusMissing:
		s.Missing++
	case statusCorrupt:
		s.Corrupt++
	default:
		s.Failed++
	}
}

func readRequest(w http.ResponseWriter, r *http.Request) ([]*pb.SegmentRef, error) {
	if r.ContentLength > api.MaxRequestBytes {
		return nil, &http.MaxBytesError{Limit: api.MaxRequestBytes}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, api.MaxRequestBytes))
	if err != nil {
		return nil, err
	}
	unmarshal := proto.Unmarshal
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		unmarshal = protojson.Unmarshal
	}
	var request pb.ReadFilesRequest
	if err := unmarshal(body, &request); err != nil {
		return nil, fmt.Errorf("the body is not a ReadFilesRequest: %w", err)
	}
	if count := len(request.GetSegments()); count > MaxSegments {
		return nil, fmt.Errorf("%d segments are more than the limit of %d in one request", count, MaxSegments)
	}
	return request.GetSegments(), nil
}

func (open Opener) locate(ref *pb.SegmentRef) (Segment, error) {
	if !Servable(ref.GetFile()) {
		return Segment{}, ErrMissing
	}
	file, err := open(ref.GetFile())
	if statusOf(err) == statusMissing {
		return Segment{}, ErrMissing
	} else if err != nil {
		return Segment{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Segment{}, err
	}
	return Locate(file, info.Size(), ref.GetSegment())
}

func (open Opener) send(w io.Writer, buffer *bufio.Writer, name string, segment Segment) error {
	file, err := open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if segment.Size < sendfileBytes {
		_, err := io.CopyN(buffer, io.NewSectionReader(file, segment.Offset, segment.Size), segment.Size)
		return err
	}
	if err := buffer.Flush(); err != nil {
		return err
	}
	if _, err := file.Seek(segment.Offset, io.SeekStart); err != nil {
		return err
	}
	_, err = io.CopyN(w, file, segment.Size)
	return err
}
