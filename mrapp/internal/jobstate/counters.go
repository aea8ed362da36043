package jobstate

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// Limits that keep the counters within a report.
const (
	maxCounters         = 4000
	maxCounterNameBytes = 200
)

// Groups of the built-in counters.
const (
	GroupJob  = "org.apache.hadoop.mapreduce.JobCounter"
	GroupTask = "org.apache.hadoop.mapreduce.TaskCounter"
)

type counterKey struct{ group, name string }

// isPeak tells the counters that keep the highest value of any task from those that are summed.
func (k counterKey) isPeak() bool { return k.group == GroupTask && strings.HasSuffix(k.name, "_MAX") }

// counterTable holds the totals of the winners.
type counterTable struct {
	index    map[counterKey]int
	rows     []counterRow
	overflow string // a counter for which there was no room
}

type counterRow struct {
	counterKey
	total int64
	users int // the winners that have it
}

// packedCounters is one winner's share, as varints of row and value, so that it can be taken back.
type packedCounters []byte

func (c *counterTable) add(counters []Counter) packedCounters {
	if c.index == nil {
		c.index = map[counterKey]int{}
	}
	var packed packedCounters
	for _, counter := range counters {
		key := counterKey{api.Head(counter.Group, maxCounterNameBytes), api.Head(counter.Name, maxCounterNameBytes)}
		i, known := c.index[key]
		if !known {
			if len(c.rows) == maxCounters {
				c.overflow = key.group + "/" + key.name
				continue
			}
			i = len(c.rows)
			c.index[key], c.rows = i, append(c.rows, counterRow{counterKey: key})
		}
		row := &c.rows[i]
		row.users++
		if key.isPeak() {
			row.total, counter.Value = max(row.total, counter.Value), 0
		}
		row.total += counter.Value
		packed = binary.AppendVarint(binary.AppendUvarint(packed, uint64(i)), counter.Value)
	}
	return packed
}

func (c *counterTable) subtract(packed packedCounters) {
	for len(packed) > 0 {
		i, n := binary.Uvarint(packed)
		value, m := binary.Varint(packed[n:])
		c.rows[i].total -= value
		c.rows[i].users--
		packed = packed[n+m:]
	}
}

// allCounters returns the job's own counters and the winners' totals, by group and name.
func (j *Job) allCounters() []*pb.Counter {
	var all []*pb.Counter
	own := func(name string, value int) {
		if value != 0 {
			all = append(all, &pb.Counter{Group: GroupJob, Name: name, Value: int64(value)})
		}
	}
	for kind, suffix := range [...]string{Map: "_MAPS", Reduce: "_REDUCES"} {
		p := &j.phases[kind]
		own("TOTAL_LAUNCHED"+suffix, p.launched)
		own("NUM_FAILED"+suffix, p.failed)
		own("NUM_KILLED"+suffix, p.killed)
		own("SPECULATIVE"+suffix, p.backup)
		own("RECOVERED"+suffix, j.history.recovered[kind])
		own("MILLIS"+suffix, int(p.busy.Milliseconds()))
	}
	own("DATA_LOCAL_MAPS", j.history.localMaps)
	own("LOST_MAP_OUTPUTS", j.history.lostOutputs)
	for _, row := range j.counters.rows {
		if row.users > 0 {
			all = append(all, &pb.Counter{Group: row.group, Name: row.name, Value: row.total})
		}
	}
	slices.SortStableFunc(all, func(a, b *pb.Counter) int {
		return cmp.Or(strings.Compare(a.GetGroup(), b.GetGroup()), strings.Compare(a.GetName(), b.GetName()))
	})
	return all
}
