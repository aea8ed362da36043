package main

import "github.com/bobbin/bobbin/scripts/internal/dataset"

// workload is one row of the table.
type workload struct {
	name, title string
	job         string // wordcount, sort, sessions, or cat for Streaming
	input       dataset.Input
	peers       []string
	flags       []string // for Bobbin
	// tasks, if not 0, makes the row a rate: this many files, with a container each.
	tasks int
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
	{
		name: "splits", title: "1,000 splits, a container each", job: "wordcount", input: dataset.Input{Kind: dataset.Text, Files: 1000, FileBytes: smallFile},
		peers: []string{yarnName}, flags: []string{"--split-size", "11000"}, tasks: 1000,
	},
	{name: "streaming", title: "Streaming with `cat`, 1 GB", job: "cat", input: dataset.Input{Kind: dataset.Tera, Files: 8, FileBytes: bigFile}, peers: []string{hadoopName}},
}

func (w workload) large() bool { return w.input.FileBytes >= bigFile }

// generate returns an input's directory. Only large inputs follow --scale.
func (b *bench) generate(in dataset.Input) (string, error) {
	if in.FileBytes > smallFile {
		in.FileBytes = int(float64(in.FileBytes) * b.scale)
	}
	return in.Dir()
}
