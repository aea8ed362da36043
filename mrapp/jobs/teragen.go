package jobs

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/format"
)

var (
	teraRowCount = conf.New("mapreduce.terasort.num-rows", 0, "", "Rows that teragen writes, such as 1000, 5k, 10m or 1b.", parseRows)
	teraMaps     = conf.IntIn("mapreduce.job.maps", 0, 1, mrapp.MaxMaps, "Files that teragen writes. By default one for each million rows, and at least 2.")
)

func parseRows(text string) (int64, error) {
	const most = 1e13
	digits, scale := text, int64(1)
	for suffix, factor := range map[string]int64{"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12} {
		if before, ok := strings.CutSuffix(text, suffix); ok {
			digits, scale = before, factor
		}
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || n < 0 || n > most/scale {
		return 0, errors.New("want a number of rows from 0 to 10t, such as 1000 or 10m")
	}
	return n * scale, nil
}

// TeraGen takes the argument ROWS, and writes that many 100-byte rows of the sort benchmark.
func TeraGen() *mrapp.Job {
	job := mrapp.NewMapJob("teragen", rowRanges{}, sumRows, format.BinaryOutput)
	job.Summary = "Write ROWS rows of 100 bytes for terasort"
	job.Check = func(p *mrapp.Plan) error {
		if len(p.Args()) == 1 {
			p.Config()[teraRowCount.Name] = p.Args()[0]
		}
		if _, set := p.Config()[teraRowCount.Name]; !set || len(p.Args()) > 1 || len(p.Inputs()) > 0 {
			return errors.New("teragen takes the number of rows as its one argument, and no --input")
		}
		return p.Config().Check()
	}
	return job
}

// sumRows counts the checksum that teravalidate will find.
func sumRows(t *mrapp.Task, rows iter.Seq[[]byte], emit func(key, value []byte)) error {
	var sum int64
	for row := range rows {
		sum += int64(crc32.ChecksumIEEE(row))
		emit(row, nil)
	}
	t.Counter("TeraGen", "CHECKSUM").Add(sum)
	return nil
}

// rowRanges is an InputFormat whose splits are ranges of row numbers.
type rowRanges struct{}

const rowRange = "rows %d to %d"

func (rowRanges) Splits(p *mrapp.Plan, _ []string) (splits []mrapp.Split, _ error) {
	rows := teraRowCount.Get(p.Config())
	maps := min(max((rows+999_999)/1_000_000, 2), mrapp.MaxMaps)
	if n, set := teraMaps.Lookup(p.Config()); set {
		maps = int64(n)
	}
	for i := range maps {
		first, end := (rows*i+maps-1)/maps, (rows*(i+1)+maps-1)/maps
		splits = append(splits, mrapp.Split{Data: fmt.Appendf(nil, rowRange, first, end), Size: (end - first) * teraRowSize})
	}
	return splits, nil
}

func (rowRanges) Open(_ *mrapp.Task, split mrapp.Split) (mrapp.RecordReader[[]byte], error) {
	var first, end uint64
	_, err := fmt.Sscanf(string(split.Data), rowRange, &first, &end)
	return rowReader{teraRowsFrom(first), end}, err
}

type rowReader struct {
	rows *teraRows
	end  uint64
}

func (r rowReader) Next() ([]byte, error) {
	if r.rows.number == r.end {
		return nil, io.EOF
	}
	return r.rows.next(), nil
}

func (r rowReader) Offset() int64 { return int64(r.rows.number-1) * teraRowSize }
func (rowReader) Close() error    { return nil }
