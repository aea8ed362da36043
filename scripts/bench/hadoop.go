package main

import (
	"context"
	"errors"
	"fmt"
	"html"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/scripts/internal/rig"
)

const (
	hadoopName = "hadoop"
	yarnName   = "yarn"
)

type properties map[string]string

func (p properties) flags() []string {
	var flags []string
	for _, key := range slices.Sorted(maps.Keys(p)) {
		flags = append(flags, "-D"+key+"="+p[key])
	}
	return flags
}

// hadoop is the local job runner, which has no YARN, processes or HTTP, and so flatters Hadoop.
type hadoop struct{ scratch, jars, classpath string }

func (*hadoop) name() string { return hadoopName }
func (*hadoop) stop() error  { return nil }

func (h *hadoop) start(ctx context.Context) (err error) {
	if h.jars, err = rig.Output(exec.CommandContext(ctx, "scripts/lib/hadoop.sh")); err == nil {
		h.classpath, err = compile(ctx, h.scratch, h.jars, "HadoopJobs")
	}
	return err
}

func (h *hadoop) run(ctx context.Context, w workload, in, out string) error {
	cores := fmt.Sprint(runtime.NumCPU())
	settings := properties{
		"mapreduce.local.map.tasks.maximum": cores, "mapreduce.local.reduce.tasks.maximum": cores,
		"fs.local.block.size": fmt.Sprint(128 << 20), "mapreduce.task.io.sort.mb": "1",
	}
	if w.large() {
		settings["mapreduce.task.io.sort.mb"] = "512"
	} else if w.input.Files > 1 { // Small files are packed into a split for each core.
		settings["mapreduce.job.inputformat.class"] = "org.apache.hadoop.mapreduce.lib.input.CombineTextInputFormat"
		settings["mapreduce.input.fileinputformat.split.maxsize"] = fmt.Sprint(w.input.Files * w.input.FileBytes / runtime.NumCPU())
		settings["mapreduce.task.io.sort.mb"] = "64"
	}
	return h.submit(ctx, w, in, out, settings)
}

func (h *hadoop) submit(ctx context.Context, w workload, in, out string, settings properties) error {
	settings["hadoop.tmp.dir"] = filepath.Join(h.scratch, "hadoop-tmp")
	settings["mapreduce.jobtracker.staging.root.dir"] = filepath.Join(h.scratch, "hadoop-staging")
	settings["mapreduce.client.completion.pollinterval"] = "20"
	settings["mapreduce.client.progressmonitor.pollinterval"] = "20"
	reduces := 1
	if w.large() {
		reduces = runtime.NumCPU()
	}
	class, args := "HadoopJobs", []string{w.job, in, out, fmt.Sprint(reduces)}
	if w.job == "cat" {
		class, args = "org.apache.hadoop.streaming.HadoopStreaming", catArguments(in, out)
	}
	_, err := rig.Output(java(ctx, h.scratch, h.classpath, slices.Concat([]string{"-Xmx8g", "-XX:+UseParallelGC", class}, settings.flags(), args)...))
	return err
}

// yarn is a real ResourceManager and NodeManager on loopback, with short heartbeats.
type yarn struct {
	hadoop
	settings properties
	daemons  []*server
}

func (*yarn) name() string { return yarnName }

func (y *yarn) start(ctx context.Context) error {
	if err := y.hadoop.start(ctx); err != nil {
		return err
	}
	dir := filepath.Join(y.scratch, "yarn")
	y.settings = properties{
		"mapreduce.framework.name": "yarn", "yarn.resourcemanager.hostname": "127.0.0.1", "yarn.nodemanager.hostname": "127.0.0.1",
		"yarn.nodemanager.aux-services": "mapreduce_shuffle", "yarn.nodemanager.local-dirs": dir + "/local", "yarn.nodemanager.log-dirs": dir + "/logs",
		"yarn.nodemanager.vmem-check-enabled": "false", "yarn.nodemanager.disk-health-checker.enable": "false",
		// The master, and a task for each core.
		"yarn.nodemanager.resource.memory-mb":                     fmt.Sprint(2048 + 1024*runtime.NumCPU()),
		"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "100",
		"yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms":   "100",
		"yarn.scheduler.capacity.root.queues":                     "default",
		"yarn.scheduler.capacity.root.default.capacity":           "100",
		"yarn.scheduler.capacity.maximum-am-resource-percent":     "1",
		"yarn.app.mapreduce.am.staging-dir":                       dir + "/staging",
		"mapreduce.job.reduce.slowstart.completedmaps":            "1",
		"mapreduce.application.classpath":                         strings.ReplaceAll(y.classpath, ":", ","),
		"mapreduce.admin.map.child.java.opts":                     "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
	}
	var site strings.Builder
	for key, value := range y.settings {
		fmt.Fprintf(&site, "<property><name>%s</name><value>%s</value></property>\n", key, html.EscapeString(value))
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "yarn-site.xml"), []byte("<configuration>\n"+site.String()+"</configuration>\n"), 0o644); err != nil {
		return err
	}
	home, err := javaHome()
	if err != nil {
		return err
	}
	for _, class := range []string{"resourcemanager.ResourceManager", "nodemanager.NodeManager"} {
		command := java(ctx, y.scratch, dir+":"+y.jars, "org.apache.hadoop.yarn.server."+class)
		command.Env = append(os.Environ(), "JAVA_HOME="+home)
		daemon, err := startServer(command, filepath.Join(dir, class+".log"))
		if err != nil {
			return err
		}
		y.daemons = append(y.daemons, daemon)
	}
	// An untimed job waits for the daemons, and warms them.
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	if err := y.run(ctx, workload{job: "wordcount"}, filepath.Join(dir, "yarn-site.xml"), filepath.Join(dir, "warm")); err != nil {
		return errors.Join(err, y.daemons[0].failure(), y.daemons[1].failure())
	}
	return nil
}

func javaHome() (string, error) {
	program, err := exec.LookPath("java")
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	return filepath.Dir(filepath.Dir(program)), err
}

func (y *yarn) run(ctx context.Context, w workload, in, out string) error {
	return y.submit(ctx, w, in, out, maps.Clone(y.settings))
}

func (y *yarn) stop() (err error) {
	for _, daemon := range slices.Backward(y.daemons) {
		err = errors.Join(err, daemon.stop())
	}
	return err
}
