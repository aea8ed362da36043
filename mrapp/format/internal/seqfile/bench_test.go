package seqfile

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/bobbin/bobbin/internal/compress"
)

func BenchmarkLayouts(b *testing.B) {
	bench := func(h Header, records int) {
		var keys, values [][]byte
		for i := range records {
			keys, values = append(keys, fmt.Appendf(nil, "customer-%010d", i*7919%100_003)), append(values, fmt.Appendf(nil, "/shop/item/%05d", i%9973))
		}
		var file bytes.Buffer
		name, size := fmt.Sprintf("%s/block=%t", h.Codec, h.Block), int64(records*(len(keys[0])+len(values[0])))
		write := func(b *testing.B) {
			file.Reset()
			w := NewWriter(&file, h)
			for i := range records {
				if err := w.Write(keys[i], values[i]); err != nil {
					b.Fatal(err)
				}
			}
			if err := w.Close(); err != nil {
				b.Fatal(err)
			}
		}
		b.Run(name+"/write", func(b *testing.B) {
			for b.SetBytes(size); b.Loop(); {
				write(b)
			}
		})
		b.Run(name+"/read", func(b *testing.B) {
			write(b)
			for b.SetBytes(size); b.Loop(); {
				r, err := NewReader(bytes.NewReader(file.Bytes()), int64(file.Len()), 1<<30)
				for i := 0; i < records && err == nil; i++ {
					_, _, err = r.Next()
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	bench(Header{}, 100_000)
	for _, codec := range compress.All() {
		bench(Header{Codec: codec}, 5000)
		bench(Header{Codec: codec, Block: true}, 100_000)
	}
}
