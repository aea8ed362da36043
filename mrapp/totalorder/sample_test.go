package totalorder

import (
	"bytes"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/format"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

var numbers = mrapp.Shuffle[int, mrapp.None]{Key: mrapp.Int}

// planCuts returns the cut points for four reducers, and how many records the mapper saw.
func planCuts(t *testing.T, in mrapp.InputFormat[string], shuffle mrapp.Shuffle[int, mrapp.None], dir string, config conf.Config) (cuts []int, seen int, err error) {
	parse := func(_ *mrapp.Task, lines iter.Seq[string], emit func(int, mrapp.None)) error {
		for line := range lines {
			n, err := strconv.Atoi(line)
			if err != nil {
				return err
			}
			emit(n, mrapp.None{})
			seen++
		}
		return nil
	}
	config = config.Clone()
	config[engine.Reducers.Name] = "4"
	plan, err := mrapp.NewJob("sort", in, parse, shuffle, mrapp.Identity, mrapp.Text).Engine().Plan(t.Context(), engine.Request{Inputs: []string{dir}, Config: config})
	if err != nil {
		return nil, 0, err
	}
	points, err := order[int]{codec: mrapp.Int}.unpackCuts(plan.Files[cutsFile])
	for _, p := range points {
		cuts = append(cuts, p.key)
	}
	return cuts, seen, err
}

// ascending writes the numbers below total, in order, into files of equal size.
func ascending(t *testing.T, total, files int, encode func([]byte) []byte) (dir string) {
	dir = t.TempDir()
	for f := range files {
		var text []byte
		for n := range total / files {
			text = fmt.Appendf(text, "%07d\n", f*total/files+n)
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%04d", f)), encode(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestASmallSampleCutsSortedInputEvenly(t *testing.T) {
	const total = 200_000
	for name, c := range map[string]struct {
		in    mrapp.InputFormat[string]
		files int
	}{
		"one file": {mrapp.Lines, 1}, "small files": {mrapp.Lines, 200}, "the format's own splits": {format.NLines(mrapp.Lines, 1000), 2},
	} {
		dir := ascending(t, total, c.files, bytes.Clone)
		cuts, seen, err := planCuts(t, c.in, Sampled(numbers), dir, nil)
		if err != nil || len(cuts) != 3 || seen > 4000 {
			t.Fatalf("%s: cuts %v from %d records, %v", name, cuts, seen, err)
		}
		for i, cut := range cuts {
			if off := cut - (i+1)*total/4; max(off, -off) > total/20 {
				t.Errorf("%s: cuts are %v", name, cuts)
			}
		}
		again, _, _ := planCuts(t, c.in, Sampled(numbers), dir, nil)
		other, _, _ := planCuts(t, c.in, Sampled(numbers), dir, conf.Config{sampleSeed.Name: "1"})
		if fmt.Sprint(again) != fmt.Sprint(cuts) || fmt.Sprint(other) == fmt.Sprint(cuts) {
			t.Errorf("%s: cuts are %v, then %v, and with another seed %v", name, cuts, again, other)
		}
	}
}

func TestInputThatCannotBeEnteredMidwayIsStillSampled(t *testing.T) {
	dir := ascending(t, 4000, 1, func(text []byte) []byte {
		utf16 := []byte("\xff\xfe")
		for _, c := range text {
			utf16 = append(utf16, c, 0)
		}
		return utf16
	})
	if cuts, _, err := planCuts(t, mrapp.Lines, Sampled(numbers), dir, nil); fmt.Sprint(cuts) != "[1000 2000 3000]" {
		t.Errorf("cuts are %v, %v", cuts, err)
	}
}

func TestGivenCutPointsAreChecked(t *testing.T) {
	dir := ascending(t, 1, 1, bytes.Clone)
	for want, keys := range map[string][]int{"[-1 2 3]": {-1, 2, 3}, "make 3 reducers": {1, 2}, "out of order": {1, 2, 2}} {
		cuts, _, err := planCuts(t, mrapp.Lines, With(numbers, func(*mrapp.Plan) ([]int, error) { return keys, nil }), dir, nil)
		if got := fmt.Sprint(cuts, err); !strings.Contains(got, want) {
			t.Errorf("%v: got %s, want %q", keys, got, want)
		}
	}
	for want, path := range map[string]string{"there are 10 cut points": "../format/testdata/plain.seq", "not a SequenceFile": dir + "/0000", "partition file": "_missing"} {
		if _, _, err := planCuts(t, mrapp.Lines, Sampled(numbers), dir, conf.Config{partitionFile.Name: path}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
