package main

import (
	"github.com/bobbin/bobbin/scripts/internal/dataset"
)

// A trial is one row of the table.
type trial struct {
	title string
	job   string // a built-in one, or one of package jobs
	flags []string
	// Its input is generated, or else the output of the trial with the title in from.
	input    dataset.Kind
	from     string
	question question
	place    place
}

// question says how a trial's output is checked.
type question uint8

const (
	readLater question = iota // by the trial that reads it
	sorting                   // against a sort in memory
	counting                  // against a word count in memory
	agreeing                  // against the first trial with this question
)

// place is where a trial runs.
type place uint8

const (
	plain place = iota
	overTLS
	onS3
	onHDFS
)

// A family is trials that are compared with its first.
type family struct {
	name   string
	trials []trial
}

var builtIn = map[string]bool{"sort": true, "wordcount": true}

func families() []family {
	sortOf := func(title, job string, input dataset.Kind, flags ...string) trial {
		return trial{title: title, job: job, input: input, flags: flags, question: sorting}
	}
	at := func(where place, t trial) trial {
		t.place = where
		return t
	}
	countOf := func(title, job string) trial {
		return trial{title: title, job: job, input: dataset.Text, question: counting}
	}
	readOf := func(title, job, from string) trial {
		return trial{title: title, job: job, from: from, question: agreeing}
	}
	codecs := []trial{{title: "Write uncompressed", job: "copy", input: dataset.Clicks}}
	decoders := []trial{readOf("Read uncompressed", "read-text", "Write uncompressed")}
	for _, codec := range []string{"snappy", "lz4", "zstd", "gzip", "deflate", "bzip2"} {
		flags := []string{"-D", "mapreduce.output.fileoutputformat.compress.codec=" + codec}
		codecs = append(codecs, trial{title: "Write " + codec, job: "copy", input: dataset.Clicks, flags: flags})
		decoders = append(decoders, readOf("Read "+codec, "read-text", "Write "+codec))
	}
	return []family{
		{"sort", []trial{
			sortOf("`sort` of 100-byte lines", "sort", dataset.Tera),
			sortOf("A user's sort, of strings", "sort-strings", dataset.Tera),
			sortOf("Struct keys", "sort-structs", dataset.Tera),
			sortOf("A custom comparator", "sort-comparator", dataset.Tera),
			sortOf("Fixed-length records", "sort-fixed", dataset.Tera),
			sortOf("Keys of 10 kB", "sort", dataset.Long),
			sortOf("Values of 10 kB", "sort-values", dataset.Long),
			sortOf("Keys that share 80 bytes", "sort", dataset.Prefixed),
			sortOf("Sorted input", "sort", dataset.Sorted),
			sortOf("All keys equal", "sort", dataset.Equal),
			{title: "Keys that never repeat, under a combiner", job: "wordcount", input: dataset.Tera, question: counting},
			sortOf("1,000 reducers", "sort", dataset.Tera, "--reduces", "1000"),
			sortOf("Containers of 48 MiB", "sort", dataset.Tera, "--memory", "48MiB"),
			sortOf("Compressed map output", "sort", dataset.Tera, "-D", "mapreduce.map.output.compress=true"),
			at(overTLS, sortOf("A cluster with TLS", "sort", dataset.Tera)),
			at(onS3, sortOf("From and to S3", "sort", dataset.Tera)),
			at(onHDFS, sortOf("From and to HDFS", "sort", dataset.Tera)),
		}},
		{"count", []trial{
			countOf("`wordcount`", "wordcount"),
			countOf("A user's word count, of strings", "count"),
			countOf("A reducer-style combiner", "count-combiner"),
			countOf("No combiner", "count-uncombined"),
			countOf("A combiner under a custom comparator", "count-comparator"),
		}},
		{"formats", []trial{
			{title: "Write text", job: "write-text", input: dataset.Clicks},
			{title: "Write CSV", job: "write-csv", input: dataset.Clicks},
			{title: "Write JSON Lines", job: "write-json", input: dataset.Clicks},
			{title: "Write a SequenceFile", job: "write-sequence", input: dataset.Clicks},
		}},
		{"formats", []trial{
			readOf("Read text", "read-text", "Write text"),
			readOf("Read key-value text", "read-pairs", "Write text"),
			readOf("Read N lines", "read-nlines", "Write text"),
			readOf("Read whole files", "read-whole", "Write text"),
			readOf("Read CSV", "read-csv", "Write CSV"),
			readOf("Read JSON Lines", "read-json", "Write JSON Lines"),
			readOf("Read a SequenceFile", "read-sequence", "Write a SequenceFile"),
		}},
		{"codecs", codecs},
		{"codecs", decoders},
	}
}
