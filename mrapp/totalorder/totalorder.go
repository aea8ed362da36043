// Package totalorder partitions keys by range, so that a job's part files, joined
// in the order of their names, are sorted as a whole.
//
// The client chooses cut points, from a sample of the mapper's keys or from a
// partition file, and ships them to the tasks. A key goes to the reducer whose
// number is the count of cut points at or below it. Order is the shuffle's own:
// its key codec's, or its Compare. A group is never divided.
package totalorder

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/format"
)

var partitionFile = conf.String("mapreduce.totalorderpartitioner.path", "",
	"Hadoop's partition file, whose cut points a total order uses instead of a sample.")

// Sampled returns s with a range partitioner. Its cut points come from running the
// job's mapper, in the client, on a small sample of the input that depends only on
// the input and the configuration. If the configuration names a partition file, they come from that.
func Sampled[K, V any](s mrapp.Shuffle[K, V]) mrapp.Shuffle[K, V] {
	return byRange(s, func(p *mrapp.Plan, o order[K], run sampleFunc[K, V]) ([]point[K], error) {
		if path := partitionFile.Get(p.Config()); path != "" {
			keys, err := ReadPartitionFile[K](p, path)
			if err != nil {
				return nil, err
			}
			return o.given(keys, p.Reducers())
		}
		if p.Reducers() < 2 {
			return nil, nil
		}
		points, err := sample(p, o, run)
		return o.cuts(points, p.Reducers()), err
	})
}

// With returns s with a range partitioner on the cut points that cuts returns in
// the client. They must ascend strictly, and be one fewer than the reducers.
func With[K, V any](s mrapp.Shuffle[K, V], cuts func(*mrapp.Plan) ([]K, error)) mrapp.Shuffle[K, V] {
	return byRange(s, func(p *mrapp.Plan, o order[K], _ sampleFunc[K, V]) ([]point[K], error) {
		keys, err := cuts(p)
		if err != nil {
			return nil, err
		}
		return o.given(keys, p.Reducers())
	})
}

// ReadPartitionFile returns the keys of a partition file as Hadoop's InputSampler
// writes it: a SequenceFile of keys without values. path may name a shipped file.
func ReadPartitionFile[K any](p *mrapp.Plan, path string) (keys []K, err error) {
	if shipped := p.Task().File(path); exists(shipped) {
		path = shipped
	}
	file, err := p.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("partition file: %w", err)
	}
	records, err := format.SequenceFile[K, mrapp.None]().Open(p.Task(), mrapp.Split{Files: []mrapp.FileRange{file.Whole()}})
	if err != nil {
		return nil, err
	}
	defer records.Close()
	for {
		record, err := records.Next()
		if errors.Is(err, io.EOF) {
			return keys, nil
		} else if err != nil {
			return nil, fmt.Errorf("partition file %s at offset %d: %w", path, records.Offset(), err)
		}
		keys = append(keys, record.First)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

type sampleFunc[K, V any] = func(split mrapp.Split, records int, emit func(K, V)) error

// cutsFile holds each cut point's encoding after its length. It has no version,
// since only the executable that wrote it reads it.
const cutsFile = "_cut-points"

// byRange wraps the shuffle's own Prepare and Setup, which may set its order.
func byRange[K, V any](s mrapp.Shuffle[K, V], choose func(*mrapp.Plan, order[K], sampleFunc[K, V]) ([]point[K], error)) mrapp.Shuffle[K, V] {
	own := s
	setup := func(t *mrapp.Task, s *mrapp.Shuffle[K, V]) (order[K], error) {
		if own.Setup != nil {
			if err := own.Setup(t, s); err != nil {
				return order[K]{}, err
			}
		}
		return order[K]{s.Key, s.Compare, s.Group}, nil
	}
	s.Prepare = func(p *mrapp.Plan, run sampleFunc[K, V]) error {
		if own.Prepare != nil {
			if err := own.Prepare(p, run); err != nil {
				return err
			}
		}
		o, err := setup(p.Task(), new(own))
		if err != nil {
			return err
		}
		cuts, err := choose(p, o, run)
		if err == nil && p.Reducers() > 1 {
			p.Ship(cutsFile, packCuts(cuts))
		}
		return err
	}
	s.Setup = func(t *mrapp.Task, s *mrapp.Shuffle[K, V]) error {
		o, err := setup(t, s)
		if err != nil || t.Reducers() < 2 {
			return err
		}
		file, err := os.ReadFile(t.File(cutsFile))
		if err != nil {
			return err
		}
		cuts, err := o.unpackCuts(file)
		s.Partition = partitioner[K, V](o, cuts)
		return err
	}
	return s
}

func packCuts[K any](cuts []point[K]) []byte {
	file := []byte{}
	for _, cut := range cuts {
		file = append(binary.AppendUvarint(file, uint64(len(cut.encoded))), cut.encoded...)
	}
	return file
}

func (o order[K]) unpackCuts(file []byte) (cuts []point[K], err error) {
	decode := o.codec.Decoder()
	for len(file) > 0 {
		size, n := binary.Uvarint(file)
		if n <= 0 || size > uint64(len(file)-n) {
			return nil, errors.New("the file of cut points is damaged")
		}
		cut := point[K]{encoded: file[n:][:size]}
		if cut.key, err = decode(cut.encoded); err != nil {
			return nil, err
		}
		cuts, file = append(cuts, cut), file[n:][size:]
	}
	return cuts, nil
}
