package main

import (
	"fmt"
	"time"

	"github.com/bobbin/bobbin/scripts/internal/dataset"
	"github.com/bobbin/bobbin/scripts/internal/rig"
)

// workload is one row of the table.
type workload struct {
	name, title string
	job         string // wordcount, sort, sessions, or cat for Streaming
	input       dataset.Input
	peers       []string
	flags       []string // for Bobbin
	// taskPerFile gives each file a container, and makes the row a rate.
	taskPerFile bool
}

const (
	bigFile   = 125_000_000
	smallFile = 10_000
)

var workloads = []workload{
	{name: "wordcount", title: "`wordcount`, 1 GB", job: "wordcount", input: dataset.Input{Kind: dataset.Text, Files: 8, FileBytes: bigFile}, peers: []string{duckdbName, sparkName, hadoopName}},
	{name: "sort", title: "`sort`, 2 GB", job: "sort", input: dataset.Input{Kind: dataset.Tera, Files: 8, FileBytes: 2 * bigFile}, peers: []string{duckdbName, sparkName, hadoopName}},
	{name: "sessions", title: "`sessions`, 1 GB", job: "sessions", input: dataset.Input{Kind: dataset.Clicks, Files: 8, FileBytes: bigFile}, peers: []string{duckdbName, sparkName, hadoopName}},
	{name: "files", title: "`wordcount`, 2,000 files of 10 kB", job: "wordcount", input: dataset.Input{Kind: dataset.Text, Files: 2000, FileBytes: smallFile}, peers: []string{duckdbName, sparkName, hadoopName}},
	{name: "tiny", title: "`wordcount`, 10 kB", job: "wordcount", input: dataset.Input{Kind: dataset.Text, Files: 1, FileBytes: smallFile}, peers: []string{duckdbName, sparkName, hadoopName, yarnName}},
	splits("splits", "1,000 splits, a container each", 1000),
	splits("fewsplits", "40 splits, a container each", 40, yarnName), // YARN would take over a quarter of an hour for 1,000.
	{name: "streaming", title: "Streaming with `cat`, 1 GB", job: "cat", input: dataset.Input{Kind: dataset.Tera, Files: 8, FileBytes: bigFile}, peers: []string{hadoopName}},
}

func splits(name, title string, files int, peers ...string) workload {
	return workload{
		name: name, title: title, job: "wordcount", input: dataset.Input{Kind: dataset.Text, Files: files, FileBytes: smallFile},
		peers: peers, flags: []string{"--split-size", "11000"}, taskPerFile: true,
	}
}

func (w workload) format(took time.Duration) string {
	if w.taskPerFile {
		return fmt.Sprintf("%.3g tasks/s", float64(w.input.Files)/took.Seconds())
	}
	return rig.Seconds(took)
}

func (w workload) large() bool { return w.input.FileBytes >= bigFile }

// generate returns an input's directory. Only large inputs follow --scale.
func (b *bench) generate(in dataset.Input) (string, error) {
	if in.FileBytes > smallFile {
		in.FileBytes = int(float64(in.FileBytes) * b.scale)
	}
	return in.Dir()
}
