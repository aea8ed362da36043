package standin

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/hadoop/yarnid"
)

func logs(ctx context.Context, env Env, args []string) error {
	const usage = "yarn logs -applicationId ID [-containerId ID] [-am ALL|N,...] [-log_files stdout stderr] [-size -BYTES] [-appOwner USER]"
	return clusterCommand(ctx, env, args, usage, func(s session, o options) error {
		if len(o["applicationId"]) != 1 {
			return errUsage
		}
		var tail int64
		if o.has("size") {
			var err error
			if tail, err = strconv.ParseInt(strings.Join(o["size"], " "), 10, 64); err != nil || tail >= 0 {
				return errUsage
			}
		}
		app, _, err := s.getApplication(o["applicationId"][0])
		if err != nil {
			return err
		}
		listing, err := s.cluster.ListLogs(ctx, &pb.ListLogsRequest{Application: app.GetId()})
		if err != nil {
			return err
		}
		for _, log := range listing.GetLogs() {
			if err := s.printLogs(log, o, tail); err != nil {
				return err
			}
		}
		if nodes := listing.GetUnreachableNodes(); len(nodes) > 0 {
			return fmt.Errorf("the logs on %s cannot be reached", strings.Join(nodes, ", "))
		}
		return nil
	})
}

// printLogs prints those of a container's logs that the options ask for, from offset.
func (s session) printLogs(log *pb.ContainerLog, o options, offset int64) error {
	id, err := api.ParseContainerID(log.GetContainer())
	if err != nil {
		return err
	}
	wantedMaster := log.GetName() == "master" && matches(o.list("am"), "ALL", fmt.Sprint(id.Attempt.Number))
	if !matches(o["containerId"], yarnid.Container(id)) || o.has("am") && !wantedMaster {
		return nil
	}
	for _, file := range []struct {
		stream pb.LogStream
		size   int64
	}{{pb.LogStream_LOG_STREAM_STDERR, log.GetStderrBytes()}, {pb.LogStream_LOG_STREAM_STDOUT, log.GetStdoutBytes()}} {
		name := api.Word(file.stream)
		if !matches(o.list("log_files"), name, "ALL", ".*") {
			continue
		}
		title := fmt.Sprintf("Container: %s on %s", yarnid.Container(id), log.GetNode())
		fmt.Fprintf(s.Stdout, "%s\nLogAggregationType: LOCAL\n%s\nLogType:%s\nLogLength:%d\nLogContents:\n", title, strings.Repeat("=", len(title)), name, file.size)
		if _, err := s.cluster.CopyLog(s.ctx, s.Stdout, client.LogCopy{Container: log.GetContainer(), Node: log.GetNode(), Stream: file.stream, Offset: offset}); err != nil {
			return err
		}
		fmt.Fprintf(s.Stdout, "\nEnd of LogType:%s\n\n", name)
	}
	return nil
}
