package totalorder

import (
	"math/rand/v2"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
)

var (
	sampleSize = conf.IntIn("bobbin.totalorder.samples", 0, 1, 10_000_000,
		"Records that a total order samples. By default 1,000 for each reducer, from 4,000 to 200,000.")
	sampleSeed = conf.Int("bobbin.totalorder.seed", 0, "Picks the places that a total order samples.")
)

const (
	// maxSampleBytes bounds the keys that the client holds.
	maxSampleBytes = 64 << 20
	// A probe's range is at first just long enough for records of usual size, since
	// readers buffer by it. If no record starts there, it is tried again with farReach.
	usualRecordSize = 256
	farReach        = 4 << 20
)

// A probe is a place in the input from which a run of records is read.
type probe struct {
	split  mrapp.Split
	moved  bool // its one range starts at a chosen byte, and may be shortened
	weight int  // the number of runs that it stands for
}

// sample reads a short run of records at each of several places per reducer,
// so that input which is already sorted is cut evenly too.
func sample[K, V any](p *mrapp.Plan, o order[K], run sampleFunc[K, V]) ([]point[K], error) {
	points, err := sampleAt(p, o, run, true)
	if err == nil && len(points) == 0 { // as in UTF-16, or a SequenceFile of one block
		return sampleAt(p, o, run, false)
	}
	return points, err
}

// sampleAt reads only the starts of ranges, unless midway is set.
func sampleAt[K, V any](p *mrapp.Plan, o order[K], run sampleFunc[K, V], midway bool) (points []point[K], err error) {
	records, set := sampleSize.Lookup(p.Config())
	if !set {
		records = min(max(1000*p.Reducers(), 4000), 200_000)
	}
	runs := min(max(8*p.Reducers(), 32), 2000, records)
	rng := rand.New(rand.NewPCG(uint64(sampleSeed.Get(p.Config())), 0))
	encode, decode := o.codec.Encoder(), o.codec.Decoder()
	for _, probe := range probes(p.Splits, runs, rng, midway) {
		before, want, room := len(points), probe.weight*(records/runs), probe.weight*(maxSampleBytes/runs)
		keep := func(key K, _ V) {
			if room > 0 {
				encoded := encode(nil, key)
				points, room = append(points, point[K]{encoded: encoded}), room-len(encoded)-usualRecordSize
			}
		}
		near := int64(want) * usualRecordSize
		if err := run(probe.within(near), want, keep); err != nil {
			return nil, err
		}
		if len(points) == before && probe.moved && probe.split.Files[0].Length > near {
			if err := run(probe.within(farReach), want, keep); err != nil {
				return nil, err
			}
		}
	}
	if o.compare != nil || o.group != nil { // The mapper's own keys may have been borrowed.
		for i := 0; i < len(points) && err == nil; i++ {
			points[i].key, err = decode(points[i].encoded)
		}
	}
	return points, err
}

func (p probe) within(length int64) mrapp.Split {
	if p.moved {
		r := p.split.Files[0]
		r.Length = min(r.Length, length)
		p.split.Files = []mrapp.FileRange{r}
	}
	return p.split
}

// probes picks a random byte from each of n equal stretches of the input. Input
// that cannot be entered midway is read from its start, once for all that fall in it.
func probes(splits []mrapp.Split, n int, rng *rand.Rand, midway bool) (picked []probe) {
	var pieces []mrapp.Split
	var total int64
	for _, split := range splits {
		for _, piece := range piecesOf(split) {
			pieces, total = append(pieces, piece), total+piece.Size
		}
	}
	i, start, last := 0, int64(0), -1
	for stretch := 0; stretch < n && total > 0; stretch++ {
		at := min(int64((float64(stretch)+rng.Float64())/float64(n)*float64(total)), total-1)
		for ; at >= start+pieces[i].Size; i++ {
			start += pieces[i].Size
		}
		// In a small piece, a chosen byte might well have no record after it.
		const leastDivided = 16 << 10
		switch piece := pieces[i]; {
		case midway && piece.Divisible && !piece.Files[0].Compressed() && piece.Size >= leastDivided:
			r := piece.Files[0]
			r.Start, r.Length = r.Start+at-start, r.Length-(at-start)
			piece.Files = []mrapp.FileRange{r}
			picked = append(picked, probe{piece, true, 1})
		case i == last:
			picked[len(picked)-1].weight++
		default:
			picked, last = append(picked, probe{piece, false, 1}), i
		}
	}
	return picked
}

// piecesOf returns the parts of a split that can be read alone, each with its Size set.
func piecesOf(split mrapp.Split) (pieces []mrapp.Split) {
	if len(split.Data) > 0 || len(split.Files) == 0 { // Only its format knows what it holds.
		split.Divisible = false
		if split.Size == 0 {
			for _, r := range split.Files {
				split.Size += r.Length
			}
		}
		split.Size = max(split.Size, 1)
		return []mrapp.Split{split}
	}
	for i, r := range split.Files {
		piece := split
		piece.Files, piece.Size = split.Files[i:i+1], r.Length
		pieces = append(pieces, piece)
	}
	return pieces
}
