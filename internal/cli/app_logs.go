package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/applogs"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/units"
)

type logsOptions struct {
	follow, all, list, stdout, stderr bool
	asJSON                            *bool
	tail                              units.Size
	save                              string
	container                         string
}

func appLogsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "logs [ID | CONTAINER]",
		Short: "Print the logs of an application's containers",
		Long: "Print the logs of an application's containers to stdout, with headings on stderr.\n" +
			"For a failed application, only those of the containers that failed, unless --all is given.",
		Example: "  bobbin app logs --follow\n  bobbin app logs app-1767225600-7.1.3 --stderr --tail 4KiB\n" +
			"  bobbin app logs app-1767225600-7 --save s3://logs/nightly",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeApps,
	}
	o := logsOptions{asJSON: jsonFlag(command)}
	flags := command.Flags()
	flags.BoolVarP(&o.follow, "follow", "f", false, "go on printing until the application ends")
	flags.BoolVar(&o.all, "all", false, "print every container's logs, also of a failed application")
	flags.BoolVar(&o.list, "list", false, "list the containers instead")
	flags.BoolVar(&o.stdout, "stdout", false, "only what containers wrote to stdout")
	flags.BoolVar(&o.stderr, "stderr", false, "only what containers wrote to stderr")
	flags.Var(&o.tail, "tail", "only the end of each log")
	flags.StringVar(&o.save, "save", "", "copy every log into the directory at this path or `URL` instead")
	command.MarkFlagsMutuallyExclusive("follow", "list", "save", "tail")
	command.MarkFlagsMutuallyExclusive("stdout", "stderr")
	command.RunE = withClient(o.run)
	return command
}

func (o *logsOptions) run(command *cobra.Command, c *client.Client, args []string) error {
	ctx := command.Context()
	if len(args) > 0 {
		if id, err := api.ParseContainerID(args[0]); err == nil {
			o.container, args = id.String(), []string{id.App().String()}
		}
	}
	app, report, err := getApp(ctx, c, args)
	if err != nil {
		return err
	}
	if o.follow {
		return o.followLogs(command, c, app.GetId())
	}
	listed, err := c.ListLogs(ctx, &pb.ListLogsRequest{Application: app.GetId()})
	if err != nil {
		return err
	}
	logs := slices.DeleteFunc(listed.GetLogs(), func(log *pb.ContainerLog) bool { return !o.wantsContainer(log) })
	switch {
	case o.list || *o.asJSON:
		err = listLogs(command, *o.asJSON, logs)
	case o.save != "":
		err = saveLogs(command, c, logs, o.save)
	default:
		err = o.printLogs(command, c, app, report, logs)
	}
	return errors.Join(err, applogs.Missing(listed))
}

func (o *logsOptions) wantsContainer(log *pb.ContainerLog) bool {
	return o.container == "" || o.container == log.GetContainer()
}

func (o *logsOptions) wantsStream(stream pb.LogStream) bool {
	if stream == pb.LogStream_LOG_STREAM_STDOUT {
		return !o.stderr
	}
	return !o.stdout
}

func (o *logsOptions) followLogs(command *cobra.Command, c *client.Client, id string) error {
	c.Patience = console.WaitPatience
	follower := applogs.Follower{Client: c, Out: func(log *pb.ContainerLog, stream pb.LogStream) (io.Writer, string) {
		switch {
		case !o.wantsContainer(log) || !o.wantsStream(stream):
			return nil, ""
		case o.container != "":
			return command.OutOrStdout(), ""
		}
		return command.OutOrStdout(), "[" + console.Cell(cmp.Or(log.GetName(), log.GetContainer())) + "] "
	}}
	copied, err := follower.Follow(command.Context(), id)
	if command.Context().Err() != nil {
		return nil
	}
	for _, container := range copied {
		err = errors.Join(err, container.Err())
	}
	return err
}

func (o *logsOptions) printLogs(command *cobra.Command, c *client.Client, app *pb.Application, report *pb.Report, logs []*pb.ContainerLog) error {
	stderr := command.ErrOrStderr()
	if app.GetState() == pb.ApplicationState_APPLICATION_STATE_FAILED && !o.all && o.container == "" {
		if failed := failedLogs(logs, report); len(failed) > 0 {
			fmt.Fprintf(stderr, "showing %d of %s: those that tell why it failed; --all shows every one\n", len(failed), console.Count(len(logs), "container"))
			logs = failed
		}
	}
	printed := 0
	for _, log := range logs {
		for _, stream := range applogs.Streams {
			if !o.wantsStream(stream) || applogs.Size(log, stream) == 0 {
				continue
			}
			printed++
			fmt.Fprintf(stderr, "==> %s of %s (%s on %s: %s) <==\n",
				api.Word(stream), console.Cell(log.GetName()), log.GetContainer(), log.GetNode(), console.Cell(logState(log)))
			source := client.LogCopy{Container: log.GetContainer(), Node: log.GetNode(), Stream: stream, Offset: -int64(o.tail)}
			dropped, err := c.CopyLog(command.Context(), command.OutOrStdout(), source)
			if err != nil {
				return err
			}
			if dropped > 0 {
				fmt.Fprintf(stderr, "[%s]\n", applogs.DroppedNotice(dropped))
			}
		}
	}
	// The report keeps the tails of failed attempts when their nodes no longer have the logs.
	for _, failure := range report.GetFailures() {
		onNode := slices.ContainsFunc(logs, func(log *pb.ContainerLog) bool { return log.GetContainer() == failure.GetContainer() })
		if !onNode && failure.GetStderrTail() != "" && !o.stdout && (o.container == "" || o.container == failure.GetContainer()) {
			printed++
			fmt.Fprintf(stderr, "==> the end of stderr of %s (%s on %s), from the report <==\n",
				console.Cell(failure.GetName()), console.Cell(failure.GetContainer()), console.Cell(failure.GetNode()))
			fmt.Fprint(command.OutOrStdout(), failure.GetStderrTail())
		}
	}
	switch {
	case printed > 0:
	case len(logs) > 0:
		fmt.Fprintf(stderr, "%s wrote nothing\n", console.Count(len(logs), "container"))
	default:
		return fmt.Errorf("no node has logs of %s: it has not started, or its logs have expired", cmp.Or(o.container, app.GetId()))
	}
	return nil
}

// failedLogs picks one container for each cause that the report names, or else those that ended badly by themselves.
func failedLogs(logs []*pb.ContainerLog, report *pb.Report) []*pb.ContainerLog {
	named := slices.DeleteFunc(slices.Clone(logs), func(log *pb.ContainerLog) bool {
		return !slices.ContainsFunc(report.GetFailures(), func(f *pb.Failure) bool { return f.GetContainer() == log.GetContainer() })
	})
	if len(named) > 0 {
		return named
	}
	return slices.DeleteFunc(slices.Clone(logs), func(log *pb.ContainerLog) bool {
		exit := log.GetExit()
		return exit == nil || api.Succeeded(exit) || exit.GetReason() >= pb.ExitReason_EXIT_REASON_RELEASED
	})
}

func logState(log *pb.ContainerLog) string {
	if log.GetExit() == nil {
		return "running"
	}
	return api.DescribeExit(log.GetExit())
}

func listLogs(command *cobra.Command, asJSON bool, logs []*pb.ContainerLog) error {
	type logView struct {
		Container   string `json:"container"`
		Name        string `json:"name"`
		Node        string `json:"node"`
		StdoutBytes int64  `json:"stdout_bytes"`
		StderrBytes int64  `json:"stderr_bytes"`
		PeakBytes   int64  `json:"peak_memory_bytes"`
		State       string `json:"state"`
	}
	views := make([]logView, len(logs))
	for i, log := range logs {
		views[i] = logView{
			log.GetContainer(), log.GetName(), log.GetNode(), log.GetStdoutBytes(), log.GetStderrBytes(),
			log.GetExit().GetPeakMemoryBytes(), logState(log),
		}
	}
	header := []string{"CONTAINER", "NAME", "NODE", "STDOUT", "STDERR", "PEAK MEMORY", "STATE"}
	return printList(command, asJSON, views, header, func(v logView) []string {
		size := func(bytes int64) string { return units.Size(bytes).String() }
		return []string{v.Container, v.Name, v.Node, size(v.StdoutBytes), size(v.StderrBytes), size(v.PeakBytes), v.State}
	})
}

func saveLogs(command *cobra.Command, c *client.Client, logs []*pb.ContainerLog, target string) error {
	store, err := openStorage()
	if err != nil {
		return err
	}
	defer store.Close()
	dir, err := store.Resolve(target)
	if err != nil {
		return err
	}
	files, err := applogs.Gather(command.Context(), c, logs, store, dir)
	if err == nil {
		fmt.Fprintf(command.ErrOrStderr(), "saved %s in %s\n", console.Count(files, "log"), dir)
	}
	return err
}

// openStorage opens storage as this process's directory and environment describe it.
func openStorage() (*storage.Store, error) {
	dir, err := os.Getwd()
	return storage.New(storage.Env{Dir: dir, Vars: os.Environ()}), err
}
