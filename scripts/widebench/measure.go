package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/scripts/internal/dataset"
	"github.com/bobbin/bobbin/scripts/internal/rig"
)

// bench is one run of the command.
type bench struct {
	scratch    string
	runs       int
	plain, tls rig.Cluster
	jobs       string // the program of package jobs
	outputs    int
}

// size is a column of the table.
type size struct {
	bytes, runs int
	written     map[string]string // outputs that later trials read, by title
	answers     map[answerKey]dataset.Answer
}

type answerKey struct {
	question question
	input    dataset.Kind
}

func (s *size) dir(kind dataset.Kind) (string, error) {
	const files = 4
	return dataset.Input{Kind: kind, Files: files, FileBytes: s.bytes / files}.Dir()
}

func newSize(bytes, runs int) *size {
	return &size{bytes, runs, map[string]string{}, map[answerKey]dataset.Answer{}}
}

// roots are the directories on the servers of scripts/storage-suite.sh, and the variables that tell of them.
var roots = map[place]struct{ url, variable string }{
	onS3:   {"s3://bobbin-test/wide", "BOBBIN_TEST_S3_ENDPOINT"},
	onHDFS: {"hdfs:///wide", "BOBBIN_TEST_HDFS_CONF"},
}

func available(where place) bool {
	root, remote := roots[where]
	return !remote || os.Getenv(root.variable) != ""
}

func (b *bench) start(ctx context.Context) (err error) {
	for ours, theirs := range map[string]string{
		"AWS_ENDPOINT_URL_S3": "S3_ENDPOINT", "AWS_ACCESS_KEY_ID": "S3_KEY", "AWS_SECRET_ACCESS_KEY": "S3_SECRET", "HADOOP_CONF_DIR": "HDFS_CONF",
	} {
		err = errors.Join(err, os.Setenv(ours, os.Getenv("BOBBIN_TEST_"+theirs)))
	}
	if err == nil {
		b.plain.Program, err = rig.Build(ctx, "./cmd/bobbin", b.scratch)
	}
	if err == nil {
		b.jobs, err = rig.Build(ctx, "./scripts/widebench/jobs", b.scratch)
	}
	if b.tls.Program = b.plain.Program; err != nil {
		return err
	}
	return errors.Join(b.plain.Up(ctx), b.tls.Up(ctx, "--tls"))
}

// submit runs a job, and returns its output, which is beneath root.
func (b *bench) submit(ctx context.Context, t trial, in, root string) (string, error) {
	b.outputs++
	out := fmt.Sprint(root, "/out", b.outputs)
	c, args := b.plain, append([]string{t.job, "--input", "file://" + in, "--output", out}, t.flags...)
	if strings.Contains(in, "://") {
		args[2] = in
	}
	if t.place == overTLS {
		c = b.tls
	}
	if builtIn[t.job] {
		args = slices.Insert(args, 0, "run")
	} else {
		c.Program = b.jobs
	}
	_, err := c.Run(ctx, args...)
	return out, err
}

// measure returns a trial's median time, having checked its answer.
func (b *bench) measure(ctx context.Context, t trial, s *size) (time.Duration, error) {
	in, err := b.input(ctx, t, s)
	if err != nil {
		return 0, err
	}
	root, remote := roots[t.place]
	if !remote {
		root.url = b.scratch
	}
	var out string
	times := make([]time.Duration, s.runs)
	for i := range times {
		if i > 0 && !remote {
			err = os.RemoveAll(out)
		}
		if err == nil {
			times[i], err = rig.Time(func() (err error) { out, err = b.submit(ctx, t, in, root.url); return err })
		}
		if err != nil {
			return 0, err
		}
	}
	if remote {
		if out, err = b.submit(ctx, trial{job: "copy"}, out, b.scratch); err != nil {
			return 0, err
		}
	}
	return rig.Median(times), s.check(t, out)
}

func (b *bench) input(ctx context.Context, t trial, s *size) (string, error) {
	if t.from != "" {
		if s.written[t.from] == "" {
			return "", fmt.Errorf("it reads the output of %q, which --match has left out", t.from)
		}
		return s.written[t.from], nil
	}
	dir, err := s.dir(t.input)
	if root, remote := roots[t.place]; remote && err == nil {
		return b.submit(ctx, trial{job: "copy"}, dir, root.url)
	}
	// It is read once, so that the timings find it in the page cache.
	if err == nil {
		_, err = dataset.ReadAnswer(dir, false)
	}
	return dir, err
}

func (s *size) check(t trial, out string) (err error) {
	if t.question == readLater {
		s.written[t.title] = out
		return nil
	}
	key := answerKey{t.question, t.input}
	if _, known := s.answers[key]; !known {
		if s.answers[key], err = s.expect(t, out); err != nil {
			return err
		}
	}
	return errors.Join(s.answers[key].Check(out, t.question == sorting), os.RemoveAll(out))
}

func (s *size) expect(t trial, out string) (dataset.Answer, error) {
	if t.question == agreeing {
		return dataset.ReadAnswer(out, false)
	}
	defer debug.FreeOSMemory() // Or the collector would run beside the next timing.
	in, err := s.dir(t.input)
	switch {
	case err != nil:
		return dataset.Answer{}, err
	case t.question == sorting:
		return dataset.SortLines(in)
	}
	return dataset.CountWords(in)
}
