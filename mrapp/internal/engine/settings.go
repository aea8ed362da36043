package engine

import (
	"time"

	"github.com/bobbin/bobbin/mrapp/conf"
)

// Limits of a job.
const (
	MaxReducers = 50_000
	MaxMaps     = 500_000
	MaxCounters = 1000 // in one task
)

// Settings of planning and of the record path.
var (
	Reducers = conf.IntIn("mapreduce.job.reduces", -1, 0, MaxReducers,
		"Number of reducers; 0 makes the job map-only. By default it follows the input's size.")
	BytesPerReducer = conf.Size("bobbin.reduce.input.size", 256<<20,
		"Bytes of the job's input for each reducer, when their number is not set.")
	MaxSplitSize = conf.Size("mapreduce.input.fileinputformat.split.maxsize", 0,
		"Bytes of input for each map. By default an eighth of the input, from 8 MiB to 128 MiB.")
	MinSplitSize = conf.Size("mapreduce.input.fileinputformat.split.minsize", 0,
		"A floor under the split size.")
	SortMiB = conf.IntIn("mapreduce.task.io.sort.mb", 0, 1, 1<<20,
		"MiB in which a task sorts and merges. The default, and the most, is what its container can spare.")
	SortSize = conf.Size("bobbin.task.sort.size", 0,
		"The same as a size, such as 64KiB. It wins over mapreduce.task.io.sort.mb.")
	SpillPercent = conf.Float("mapreduce.map.sort.spill.percent", 0.5, 0.01, 1,
		"Share of the sort memory at which a map spills. Up to 0.5, the mapper goes on meanwhile.")
	MergeWidth = conf.IntIn("mapreduce.task.io.sort.factor", 256, 2, 1<<16,
		"Most runs on disk that are merged at once.")
	ParallelFetches = conf.IntIn("mapreduce.reduce.shuffle.parallelcopies", 5, 1, 256,
		"Nodes from which a reducer fetches at once.")
	FetchStall = conf.Duration("mapreduce.reduce.shuffle.read.timeout", 5*time.Second,
		"A fetch that gets no byte for this long has failed.")
	CompressMapOutput = conf.Bool("mapreduce.map.output.compress", false,
		"Compress spills and the shuffle, with S2.")
)
