package segfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/bobbin/bobbin/api"
)

// A response has a header for each requested segment, in order, and then the
// bytes of those that were found. Its length is known before its first byte,
// which is what lets net/http use sendfile.
//
//	response:  | "BSGS" | version u32 | header ... | segment ... |
//	header:    | status u16 | message's size u16 | checksum u32 | size u64 | message |
const (
	wireMagic       = "BSGS"
	headerSize      = 16
	maxMessageBytes = 512
)

// MaxSegments is how many segments one request may name.
const MaxSegments = 4096

type status uint16

const (
	statusOK status = iota
	statusMissing
	statusCorrupt
	statusFailed
)

// Header is the server's answer about one requested segment.
type Header struct {
	Size     int64
	Checksum uint32
	// Err is why the segment is not in the response. It wraps ErrMissing or
	// ErrCorrupt unless asking again may help.
	Err error
}

// refusal is an error from the other side.
type refusal struct {
	status  status
	message string
}

func (r refusal) Error() string { return r.message }

func (r refusal) Is(target error) bool {
	return r.status == statusMissing && target == ErrMissing || r.status == statusCorrupt && target == ErrCorrupt
}

func statusOf(err error) status {
	switch {
	case err == nil:
		return statusOK
	case errors.Is(err, ErrMissing), errors.Is(err, fs.ErrNotExist):
		return statusMissing
	case errors.Is(err, ErrCorrupt):
		return statusCorrupt
	}
	return statusFailed
}

func appendPreamble(b []byte) []byte { return le.AppendUint32(append(b, wireMagic...), version) }

func appendHeader(b []byte, segment Segment, err error) []byte {
	var message string
	if err != nil {
		message = api.Head(err.Error(), maxMessageBytes)
	}
	b = le.AppendUint16(le.AppendUint16(b, uint16(statusOf(err))), uint16(len(message)))
	return append(le.AppendUint64(le.AppendUint32(b, segment.Checksum), uint64(segment.Size)), message...)
}

func readHeaders(body io.Reader, count int) ([]Header, error) {
	var raw [headerSize]byte
	if _, err := io.ReadFull(body, raw[:8]); err != nil {
		return nil, err
	}
	if string(raw[:4]) != wireMagic {
		return nil, errors.New("the answer is not a stream of segments")
	}
	if found := le.Uint32(raw[4:]); found > version {
		return nil, fmt.Errorf("the answer has segment stream format %d, but this release reads up to %d", found, version)
	}
	headers := make([]Header, count)
	for i := range headers {
		if _, err := io.ReadFull(body, raw[:]); err != nil {
			return nil, err
		}
		message := make([]byte, le.Uint16(raw[2:]))
		if _, err := io.ReadFull(body, message); err != nil {
			return nil, err
		}
		if code := status(le.Uint16(raw[:])); code != statusOK {
			headers[i].Err = refusal{code, string(message)}
			continue
		}
		headers[i] = Header{Checksum: le.Uint32(raw[4:]), Size: int64(le.Uint64(raw[8:]))}
		if headers[i].Size < 0 {
			return nil, errors.New("the answer gives a segment a negative size")
		}
	}
	return headers, nil
}
