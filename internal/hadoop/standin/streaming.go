package standin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/hadoop/streaming"
	"github.com/bobbin/bobbin/internal/hadoop/yarnid"
	"github.com/bobbin/bobbin/mrapp"
)

// Hadoop Streaming's exit statuses.
const (
	statusFailed      exitStatus = 1 // or wrong usage
	statusNotLaunched exitStatus = 5
	statusInterrupted exitStatus = 6
)

func jar(ctx context.Context, env Env, args []string) error {
	if len(args) == 0 {
		return errors.New("usage: hadoop jar hadoop-streaming.jar OPTIONS")
	}
	if !strings.Contains(strings.ToLower(filepath.Base(args[0])), "streaming") {
		return fmt.Errorf("%s cannot run: Bobbin runs no Java, and stands in only for Hadoop's streaming jar", args[0])
	}
	// A glob such as hadoop-streaming*.jar may name several.
	for args = args[1:]; len(args) > 0 && strings.HasSuffix(args[0], ".jar"); {
		args = args[1:]
	}
	return streamingJob(ctx, env, args)
}

func streamingJob(ctx context.Context, env Env, args []string) error {
	status := runStreaming(ctx, env, args)
	if status != 0 {
		fmt.Fprintln(env.Stderr, "Streaming Command Failed!")
	}
	return status
}

func runStreaming(ctx context.Context, env Env, args []string) exitStatus {
	log := logger{env.Stderr}
	submission, err := streaming.Translate(args, env.Dir, env.Vars)
	if err != nil {
		log.error("%v\nTry -help for more information", err)
		return statusFailed
	}
	if submission.Help {
		fmt.Fprint(env.Stdout, "Usage: hadoop jar hadoop-streaming.jar [options]\n"+streaming.Usage)
		return 0
	}
	for _, note := range submission.Notes {
		log.print("WARN", "streaming.StreamJob", "%s", note)
	}
	if submission.Cluster != "" {
		env.Vars = append(env.Vars, client.EnvCluster+"="+submission.Cluster)
	}
	cluster, err := env.connect()
	var id string
	if err == nil {
		defer cluster.Close()
		id, err = submit(ctx, env, submission.Options)
	}
	if err != nil {
		log.error("Error Launching job : %v", err)
		return statusNotLaunched
	}
	s := session{ctx, cluster, env}
	log.print("INFO", "impl.YarnClientImpl", "Submitted application %s", yarnid.Application(appID(id)))
	log.info("The url to track the job: %s", s.trackingURL(id))
	if submission.Background {
		log.print("INFO", "streaming.StreamJob", "Job is running in background.")
	} else if status := s.monitor(id); status != 0 {
		return status
	}
	log.print("INFO", "streaming.StreamJob", "Output directory: %s", submission.Options.Output)
	return 0
}

func submit(ctx context.Context, env Env, options mrapp.Options) (id string, err error) {
	jobs, err := mrapp.Connect(mrapp.SessionOptions{Cluster: env.cluster(), NoPrivate: true, Stderr: io.Discard})
	if err != nil {
		return "", err
	}
	defer jobs.Close()
	handle, err := jobs.Submit(ctx, streaming.Job(), options)
	if err != nil {
		return "", err
	}
	return handle.ID(), nil
}

// monitor follows a job to its end, in the lines of Hadoop's client.
func (s session) monitor(id string) exitStatus {
	log, job := logger{s.Stderr}, yarnid.Job(appID(id))
	log.info("Running job: %s", job)
	var shown string
	progress := func(phases []*pb.Phase) {
		line := fmt.Sprintf(" map %d%% reduce %d%%", int(100*phase(phases, "map").GetProgress()), int(100*phase(phases, "reduce").GetProgress()))
		if line != shown {
			log.info("%s", line)
		}
		shown = line
	}
	app, report, err := console.Follow(s.ctx, s.cluster, id, console.Watch{
		Out: log, Quiet: true, Kill: true, OnChange: func(app *pb.Application) { progress(app.GetPhases()) },
	})
	if app == nil {
		log.error("Error monitoring job : %v", err)
		return statusInterrupted
	}
	progress(report.GetPhases())
	for _, failure := range report.GetFailures() {
		details := console.Failures(&pb.Report{Failures: []*pb.Failure{failure}}, "")
		log.info("Task Id : %s, Status : FAILED%s", attemptID(appID(id), failure.GetName()), details)
	}
	for _, note := range report.GetNotes() {
		log.info("%s", note)
	}
	if err == nil {
		log.info("Job %s completed successfully", job)
	} else {
		log.info("Job %s failed with state %s due to: %s", job, jobState(app), app.GetDiagnostics())
	}
	log.info("%s", counterBlock(report.GetCounters()))
	if err == nil {
		return 0
	}
	log.error("Job not successful!")
	if s.ctx.Err() != nil {
		return statusInterrupted
	}
	return statusFailed
}

// attemptID translates a name such as m-000003.1.0. Any other, such as a master's, gives the first map's.
func attemptID(app api.AppID, name string) string {
	kind, index, master, attempt := 'm', 0, 0, 0
	if _, err := fmt.Sscanf(name, "%c-%d.%d.%d", &kind, &index, &master, &attempt); err != nil {
		kind = 'm'
	}
	return yarnid.TaskAttempt(app, byte(kind), index, attempt)
}

// logger writes log4j's lines.
type logger struct{ out io.Writer }

func (l logger) print(level, source, format string, args ...any) {
	fmt.Fprintf(l.out, "%s %s %s: %s\n", time.Now().Format("2006-01-02 15:04:05,000"), level, source, console.Text(fmt.Sprintf(format, args...)))
}

func (l logger) info(format string, args ...any) { l.print("INFO", "mapreduce.Job", format, args...) }

func (l logger) error(format string, args ...any) {
	l.print("ERROR", "streaming.StreamJob", format, args...)
}

// Write logs a message of the console's, such as why the job waits.
func (l logger) Write(line []byte) (int, error) {
	l.info("%s", strings.TrimSpace(string(line)))
	return len(line), nil
}
