package jobstate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

const (
	maxPartitionRows = 1000
	maxHotKeys       = 10
	// A reducer dominates if it has this many times the mean records of the others, and enough to matter.
	skewFactor     = 3
	minSkewRecords = 10_000
)

// describeSkew adds the sizes of the partitions, largest first, and the hot keys of a reducer that dominates.
func (j *Job) describeSkew(report *pb.Report) {
	var partitions []*outcome
	var records int64
	for i := range j.phases[Reduce].tasks {
		won := j.phases[Reduce].tasks[i].won
		partitions, records = append(partitions, won), records+won.result.Records
	}
	if len(partitions) < 2 {
		return
	}
	slices.SortStableFunc(partitions, func(a, b *outcome) int { return cmp.Compare(b.result.Records, a.result.Records) })
	share := func(n int64) string { return fmt.Sprintf("%.1f%%", 100*float64(n)/float64(max(records, 1))) }
	number := func(n int64) string { return strconv.FormatInt(n, 10) }

	sizes := &pb.Table{Title: "Partitions", Columns: []string{"Partition", "Bytes", "Records", "Share"}}
	for _, p := range partitions[:min(len(partitions), maxPartitionRows)] {
		cells := []string{strconv.Itoa(p.attempt.Task.Index), number(p.result.Bytes), number(p.result.Records), share(p.result.Records)}
		sizes.Rows = append(sizes.Rows, &pb.Row{Cells: cells})
	}
	report.Tables = append(report.Tables, sizes)

	top := partitions[0].result
	if top.Records < max(minSkewRecords, skewFactor*(records-top.Records)/int64(len(partitions)-1)) {
		return
	}
	index := partitions[0].attempt.Task.Index
	note := fmt.Sprintf("The job is skewed: reducer %d of %d had %s of the records (%s).",
		index, len(partitions), share(top.Records), humanize.IBytes(uint64(top.Bytes)))
	hot := &pb.Table{Title: "Hot keys", Columns: []string{"Key", "Partition", "Records", "Share"}}
	keys := slices.SortedStableFunc(slices.Values(top.HotKeys), func(a, b HotKey) int { return cmp.Compare(b.Records, a.Records) })
	for _, key := range keys[:min(len(keys), maxHotKeys)] {
		cells := []string{api.Head(key.Key, maxDetailBytes), strconv.Itoa(index), number(key.Records), share(key.Records)}
		hot.Rows = append(hot.Rows, &pb.Row{Cells: cells})
	}
	if len(keys) > 0 {
		note += fmt.Sprintf(" Its hottest key, %s, had %s.", api.Head(keys[0].Key, maxDetailBytes), share(keys[0].Records))
		report.Tables = append(report.Tables, hot)
	}
	report.Notes = append(report.Notes, note)
}
