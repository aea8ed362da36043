package streaming

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/writable"
	"github.com/bobbin/bobbin/mrapp/pipe"
)

// types are the classes of a record. The record itself is two payloads; see package writable.
type types struct{ key, value writable.Type }

var textTypes = types{writable.Text, writable.Text}

// The values of -io.
const (
	ioText        = "text"
	ioKeyOnlyText = "keyonlytext"
	ioRawBytes    = "rawbytes"
	ioTypedBytes  = "typedbytes"
)

func (p *properties) io(key string) string {
	switch name := strings.ToLower(p.word(key, ioText)); name {
	case ioText, ioKeyOnlyText, ioRawBytes, ioTypedBytes:
		return name
	default:
		p.note("%s is %q, which is not keyonlytext, rawbytes or typedbytes, so it is text, as on Hadoop", key, name)
		return ioText
	}
}

// inputProtocol is how records are written to a child.
type inputProtocol struct {
	io        string
	separator string
	ignoreKey bool // in text alone
}

// inputProtocol reads the properties of a side, which is "map" or "reduce".
func (p *properties) inputProtocol(side string) inputProtocol {
	return inputProtocol{io: p.io("stream." + side + ".input"), separator: p.separator("stream." + side + ".input.field.separator")}
}

func (in inputProtocol) encoder(of types) pipe.Encoder {
	switch {
	case in.io == ioRawBytes:
		return func(dst, key, value []byte) []byte { return appendRaw(appendRaw(dst, of.key, key), of.value, value) }
	case in.io == ioTypedBytes:
		return func(dst, key, value []byte) []byte { return of.value.AppendTyped(of.key.AppendTyped(dst, key), value) }
	case in.io == ioKeyOnlyText:
		return func(dst, key, _ []byte) []byte { return append(appendLine(dst, of.key, key), '\n') }
	case in.ignoreKey && of.value == writable.Text:
		return pipe.EncodeValues
	case in.ignoreKey:
		return func(dst, _, value []byte) []byte { return append(appendLine(dst, of.value, value), '\n') }
	case of == textTypes:
		return pipe.EncodeLines(in.separator)
	}
	return func(dst, key, value []byte) []byte {
		return append(appendLine(append(appendLine(dst, of.key, key), in.separator...), of.value, value), '\n')
	}
}

// appendLine prints a value for a child, which gets bytes as they are.
func appendLine(dst []byte, t writable.Type, payload []byte) []byte {
	if t == writable.Bytes || t == writable.TypedBytes {
		t = writable.Text
	}
	return t.AppendText(dst, payload)
}

// appendRaw frames bytes as they are, and any other value in its serialised form.
func appendRaw(dst []byte, t writable.Type, payload []byte) []byte {
	if t == writable.Bytes || t == writable.TypedBytes {
		return t.AppendSerialised(dst, payload)
	}
	start := len(dst)
	dst = t.AppendSerialised(append(dst, 0, 0, 0, 0), payload)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// outputProtocol returns how a side's children are read, and the classes of what they write.
func (p *properties) outputProtocol(side string) (pipe.Decoder, types) {
	prefix := "stream." + side + ".output"
	separator, keyFields := p.separator(prefix+".field.separator"), p.number("stream.num."+side+".output.key.fields", 1, 1)
	switch p.io(prefix) {
	case ioRawBytes:
		return decodePairs(cutRaw), types{writable.Bytes, writable.Bytes}
	case ioTypedBytes:
		return decodePairs(cutTyped), types{writable.TypedBytes, writable.TypedBytes}
	case ioKeyOnlyText:
		return pipe.DecodeLines(separator, 0), types{writable.Text, writable.Null}
	}
	return pipe.DecodeLines(separator, int(keyFields)), textTypes
}

// decodePairs reads keys and values in turn. Cut returns the value that starts data and its size, which is 0 if it is not whole.
func decodePairs(cut func(data []byte) (payload []byte, size int, err error)) pipe.Decoder {
	return func(data []byte, end bool, emit func(key, value []byte)) (taken int, err error) {
		for {
			key, keySize, keyErr := cut(data[taken:])
			value, valueSize, valueErr := cut(data[taken+keySize:])
			switch {
			case keyErr != nil:
				return taken, keyErr
			case valueSize > 0:
				emit(key, value)
				taken += keySize + valueSize
			case valueErr == nil && end && taken < len(data):
				return taken, fmt.Errorf("it ends inside a record that starts %.40q", data[taken:])
			default:
				return taken, valueErr
			}
		}
	}
}

func cutRaw(data []byte) ([]byte, int, error) {
	if len(data) < 4 {
		return nil, 0, nil
	}
	length := int(int32(binary.BigEndian.Uint32(data)))
	if length < 0 {
		return nil, 0, errors.New("a length in raw bytes is negative")
	}
	if length > len(data)-4 {
		return nil, 0, nil
	}
	return data[4 : 4+length], 4 + length, nil
}

func cutTyped(data []byte) ([]byte, int, error) {
	size, err := writable.TypedSize(data)
	return data[:size], size, err
}
