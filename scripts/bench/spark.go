package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

const sparkName = "spark"

// spark is one warm Spark SQL session.
type spark struct {
	scratch  string
	jvm      *server
	requests io.WriteCloser
	replies  *bufio.Scanner
}

func (*spark) name() string  { return sparkName }
func (s *spark) stop() error { return s.jvm.stop() }

func (s *spark) start(ctx context.Context) error {
	jars, err := fromPyPI(ctx, "pyspark==4.3.0", "pyspark/jars")
	if err != nil {
		return err
	}
	classpath, err := compile(ctx, s.scratch, jars+"/*", "SparkJobs")
	if err != nil {
		return err
	}
	command := java(ctx, s.scratch, classpath, "-Xmx8g", "-XX:+UseParallelGC", "SparkJobs")
	command.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1")
	if s.requests, err = command.StdinPipe(); err != nil {
		return err
	}
	replies, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	s.replies = bufio.NewScanner(replies)
	s.jvm, err = startServer(command, filepath.Join(s.scratch, "spark.log"))
	return err
}

func (s *spark) run(_ context.Context, w workload, in, out string) error {
	if _, err := fmt.Fprintf(s.requests, "%s\t%s\t%s\n", w.job, in, out); err != nil {
		return s.jvm.failure()
	}
	for s.replies.Scan() {
		if s.replies.Text() == "done" {
			return nil
		}
	}
	return s.jvm.failure()
}
