// Package compress reads and writes the compressed streams that Hadoop does:
// gzip, bzip2, zstd, and Hadoop's own framings of deflate, snappy and lz4.
//
// Readers accept concatenated members and an empty file, hold a bounded amount
// of memory, and report truncation and corruption as errors. The package also
// recognises the formats that Bobbin cannot read, so that they are refused by
// name and never taken for text.
package compress

import (
	"fmt"
	"io"
	"path"
	"strings"
)

// A Codec is one compressed stream format. The zero value is None.
type Codec uint8

// The codecs. Their numbers are not stored anywhere; their names are.
const (
	None Codec = iota
	Gzip
	Bzip2
	Zstd
	Deflate // a zlib stream, as Hadoop's DefaultCodec writes
	Snappy  // raw Snappy blocks in Hadoop's framing
	LZ4     // raw LZ4 blocks in Hadoop's framing
)

const hadoopPackage = "org.apache.hadoop.io.compress."

var codecs = [...]struct{ name, suffix, class string }{
	None:    {"none", "", ""},
	Gzip:    {"gzip", ".gz", "GzipCodec"},
	Bzip2:   {"bzip2", ".bz2", "BZip2Codec"},
	Zstd:    {"zstd", ".zst", "ZStandardCodec"},
	Deflate: {"deflate", ".deflate", "DefaultCodec"},
	Snappy:  {"snappy", ".snappy", "SnappyCodec"},
	LZ4:     {"lz4", ".lz4", "Lz4Codec"},
}

// All returns every codec but None.
func All() []Codec { return []Codec{Gzip, Bzip2, Zstd, Deflate, Snappy, LZ4} }

// String returns the name that ByName accepts, such as "gzip".
func (c Codec) String() string { return codecs[c].name }

// Suffix returns the file name suffix with its dot, or "" for None.
func (c Codec) Suffix() string { return codecs[c].suffix }

// HadoopClass returns the full name of Hadoop's class for c, or "" for None.
func (c Codec) HadoopClass() string {
	if c == None {
		return ""
	}
	return hadoopPackage + codecs[c].class
}

// ByName finds a codec by its name, its suffix or its Hadoop class, in any
// case. The empty name is None.
func ByName(name string) (Codec, error) {
	short := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), hadoopPackage)
	for i, c := range codecs {
		if short == c.name || short == c.suffix || "."+short == c.suffix || strings.EqualFold(short, c.class) {
			return Codec(i), nil
		}
	}
	switch {
	case short == "deflatecodec" || short == "default":
		return Deflate, nil
	case strings.Contains(short, "lzo"):
		return None, fmt.Errorf("codec %q: %w", name, lzo.refusal())
	}
	return None, fmt.Errorf("unknown compression codec %q: use gzip, bzip2, zstd, deflate, snappy, lz4 or none", name)
}

// ForPath chooses a file's codec by its suffix, in any case. It returns None
// for a plain file, and an error that wraps ErrUnsupported for a suffix such
// as ".parquet". The error does not repeat the file's name.
func ForPath(name string) (Codec, error) {
	suffix := strings.ToLower(path.Ext(name))
	switch suffix {
	case "":
		return None, nil
	case ".gzip":
		return Gzip, nil
	case ".zstd":
		return Zstd, nil
	}
	for i, c := range codecs {
		if suffix == c.suffix {
			return Codec(i), nil
		}
	}
	return None, refuseSuffix(suffix)
}

// NewReader returns a reader of the plain bytes of src. It reads nothing yet,
// so a bad header is reported by the first Read.
func (c Codec) NewReader(src io.Reader) *Reader {
	r := &Reader{codec: c}
	r.Reset(src)
	return r
}

// NewWriter returns a writer that compresses into dst.
func (c Codec) NewWriter(dst io.Writer) *Writer {
	return &Writer{codec: c, dst: dst}
}
