package compress

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// ErrUnsupported marks a file that is in a format that cannot be read.
var ErrUnsupported = errors.New("unsupported format")

// HeadSize is how many of a file's first bytes CheckHead wants to see.
const HeadSize = 262

const (
	tarMagic   = "ustar"
	tarMagicAt = 257
	// magicSpan is how far after a short magic number binary bytes confirm it.
	magicSpan = 64
)

// A foreign format is one that is recognised only to be refused.
type foreign struct {
	name     string
	suffixes []string
	magic    string
	advice   string
}

const (
	convert    = "convert it to text, CSV, JSON Lines or a SequenceFile"
	recompress = "unpack it, or compress it with gzip, bzip2 or zstd"
)

var lzo = foreign{"LZO", []string{".lzo", ".lzo_deflate"}, "\x89LZO\x00\r\n\x1a\n", recompress}

var tar = foreign{"a tar archive", []string{".tar", ".tgz", ".tbz2"}, "", "unpack it"}

var foreigners = []foreign{
	{"Parquet", []string{".parquet", ".parq"}, "PAR1", convert},
	{"ORC", []string{".orc"}, "ORC", convert},
	{"Avro", []string{".avro"}, "Obj\x01", convert},
	lzo,
	{"xz", []string{".xz"}, "\xfd7zXZ\x00", recompress},
	{"an Excel workbook", []string{".xlsx", ".xls"}, "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "save it as CSV"},
	{"a zip archive", []string{".zip"}, "PK\x03\x04", recompress},
	tar,
}

func (f foreign) refusal() error {
	return fmt.Errorf("%w: this is %s, which Bobbin cannot read; %s", ErrUnsupported, f.name, f.advice)
}

func refuseSuffix(suffix string) error {
	for _, f := range foreigners {
		if slices.Contains(f.suffixes, suffix) {
			return f.refusal()
		}
	}
	return nil
}

// CheckHead refuses data that is about to be read as text although its first
// bytes show it to be something else: Parquet, ORC, Avro, LZO, tar, a SequenceFile,
// or a compressed file without its suffix. head is the first HeadSize bytes
// after any decompression, or all of them if there are fewer. The error wraps
// ErrUnsupported, and does not name the file.
func CheckHead(head []byte) error {
	head = head[:min(len(head), HeadSize)]
	starts := func(magic string) bool { return magic != "" && bytes.HasPrefix(head, []byte(magic)) }
	misnamed := func(c Codec) error {
		return fmt.Errorf("%w: this is %s data, but only a name that ends in %s is decompressed, and only once", ErrUnsupported, c, c.Suffix())
	}
	switch {
	case starts("\x1f\x8b\x08"):
		return misnamed(Gzip)
	case starts("\x28\xb5\x2f\xfd"):
		return misnamed(Zstd)
	case starts(lz4FrameMagic):
		return misnamed(LZ4)
	case starts("BZh") && len(head) >= 10 && string(head[4:10]) == "1AY&SY":
		return misnamed(Bzip2)
	case bytes.HasPrefix(head[min(len(head), tarMagicAt):], []byte(tarMagic)) && head[tarMagicAt-1] == 0:
		return tar.refusal()
	case starts("SEQ\x06"):
		return fmt.Errorf("%w: this is a SequenceFile, not text; read it with a SequenceFile input format", ErrUnsupported)
	}
	// Text may begin "ORCHARD" or "PAR1", but has no NUL or like byte after it.
	// Byte 1 is left out: it is Hive's field separator.
	binary := slices.ContainsFunc(head[:min(len(head), magicSpan)], func(b byte) bool { return b == 0 || b > 1 && b < '\t' || b == 0x15 })
	for _, f := range foreigners {
		if binary && starts(f.magic) {
			return f.refusal()
		}
	}
	return nil
}
