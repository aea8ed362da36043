package engine

import "strings"

// Counters holds values by group and then by name.
type Counters map[string]map[string]int64

// Add adds n to a counter. Of a peak, whose name ends in _MAX, it keeps the larger value.
func (c Counters) Add(group, name string, n int64) {
	if c[group] == nil {
		c[group] = map[string]int64{}
	}
	if group == TaskGroup && strings.HasSuffix(name, "_MAX") {
		c[group][name] = max(c[group][name], n)
		return
	}
	c[group][name] += n
}

// Merge adds all of other to c.
func (c Counters) Merge(other Counters) {
	for group, counters := range other {
		for name, n := range counters {
			c.Add(group, name, n)
		}
	}
}

// Hadoop's groups of task counters.
const (
	TaskGroup   = "org.apache.hadoop.mapreduce.TaskCounter"
	InputGroup  = "org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter"
	OutputGroup = "org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter"
)

// Hadoop's task counters. All are in TaskGroup but the last two.
const (
	MapInputRecords      = "MAP_INPUT_RECORDS"
	MapOutputRecords     = "MAP_OUTPUT_RECORDS"
	MapOutputBytes       = "MAP_OUTPUT_BYTES"
	MapMaterializedBytes = "MAP_OUTPUT_MATERIALIZED_BYTES"
	SplitRawBytes        = "SPLIT_RAW_BYTES"
	CombineInputRecords  = "COMBINE_INPUT_RECORDS"
	CombineOutputRecords = "COMBINE_OUTPUT_RECORDS"
	ReduceInputGroups    = "REDUCE_INPUT_GROUPS"
	ReduceInputRecords   = "REDUCE_INPUT_RECORDS"
	ReduceOutputRecords  = "REDUCE_OUTPUT_RECORDS"
	ReduceShuffleBytes   = "REDUCE_SHUFFLE_BYTES"
	SpilledRecords       = "SPILLED_RECORDS"
	ShuffledMaps         = "SHUFFLED_MAPS"
	MergedMapOutputs     = "MERGED_MAP_OUTPUTS"
	FailedShuffle        = "FAILED_SHUFFLE"
	GCTimeMillis         = "GC_TIME_MILLIS"
	CPUMilliseconds      = "CPU_MILLISECONDS"
	PhysicalMemoryBytes  = "PHYSICAL_MEMORY_BYTES"
	MapPeakMemory        = "MAP_PHYSICAL_MEMORY_BYTES_MAX"
	ReducePeakMemory     = "REDUCE_PHYSICAL_MEMORY_BYTES_MAX"

	BytesRead    = "BYTES_READ"    // in InputGroup
	BytesWritten = "BYTES_WRITTEN" // in OutputGroup
)
