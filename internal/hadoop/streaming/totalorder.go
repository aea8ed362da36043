package streaming

import (
	"github.com/bobbin/bobbin/internal/hadoop/writable"
	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/totalorder"
)

// totalOrder is TotalOrderPartitioner, whose cut points are in a SequenceFile.
func (p *properties) totalOrder(s shuffle, key writable.Type) shuffle {
	if key != writable.Text && key != writable.Bytes {
		p.refuse("TotalOrderPartitioner needs keys of text or raw bytes, but the mapper's are %s", key.Class())
	}
	path := p.word("mapreduce.totalorderpartitioner.path", "_partition.lst")
	return totalorder.With(s, func(plan *mrapp.Plan) ([][]byte, error) { return totalorder.ReadPartitionFile[[]byte](plan, path) })
}
