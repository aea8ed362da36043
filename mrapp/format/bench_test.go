package format_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/format"
)

func clicks(t testing.TB, name, layout string, n int) (path string) {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, layout, i*7919%100_003, 1_700_000_000+i, i%9973)
	}
	return save(t, name, text.String())
}

const (
	tabbed = "customer-%010d\t%d\t/shop/item/%05d\n"
	quoted = "\"customer-%010d\",%d,\"say \"\"%d\"\"\nagain\"\n"
	asJSON = `{"name":"customer-%010d","time":%d,"url":"/shop/item/%d"}` + "\n"
)

func drain[R any](t testing.TB, in mrapp.InputFormat[R], path string) {
	if err := walk(t, in, path, nil, func(int, R) {}); err != nil {
		t.Fatal(err)
	}
}

func TestReadersDoNotAllocatePerRecord(t *testing.T) {
	const records = 20_000
	path := clicks(t, "in", tabbed, records)
	for name, read := range map[string]func(){
		"key-value": func() { drain(t, format.KeyValueLines, path) },
		"CSV":       func() { drain(t, format.CSV(format.CSVOptions{}), path) },
		"fixed":     func() { drain(t, format.FixedLength(48), path) },
	} {
		if n := testing.AllocsPerRun(1, read); n > records/20 {
			t.Errorf("%s: %v allocations for %d records", name, n, records)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	bench := func(name, file, layout string, read func(b *testing.B, path string)) {
		b.Run(name, func(b *testing.B) {
			const records = 400_000
			info, _ := os.Stat(clicks(b, "plain", layout, records))
			b.SetBytes(info.Size())
			for path := clicks(b, file, layout, records); b.Loop(); {
				read(b, path)
			}
		})
	}
	for _, suffix := range []string{"", ".gz", ".bz2", ".zst", ".deflate", ".snappy", ".lz4"} {
		bench("lines"+suffix, "in"+suffix, tabbed, func(b *testing.B, path string) { drain(b, mrapp.Lines, path) })
	}
	bench("key-value", "in", tabbed, func(b *testing.B, path string) { drain(b, format.KeyValueLines, path) })
	bench("fixed", "in", tabbed, func(b *testing.B, path string) { drain(b, format.BorrowedFixedLength(48), path) })
	bench("CSV", "in", tabbed, func(b *testing.B, path string) { drain(b, format.CSV(format.CSVOptions{}), path) })
	bench("quoted CSV", "in", quoted, func(b *testing.B, path string) { drain(b, format.CSV(format.CSVOptions{}), path) })
	bench("JSON", "in", asJSON, func(b *testing.B, path string) { drain(b, format.JSONLines[event](), path) })
}
