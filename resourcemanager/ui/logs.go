package ui

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/applogs"
)

// shownBytes is how much of a log's end a page holds.
const shownBytes = 256 << 10

type logsPage struct {
	App         string
	Unreachable []string
	paged[*pb.ContainerLog]
}

func loadLogs(r *http.Request, c *client.Client) (logsPage, error) {
	answer, err := c.ListLogs(r.Context(), &pb.ListLogsRequest{Application: r.PathValue("id")})
	return logsPage{r.PathValue("id"), answer.GetUnreachableNodes(), pageOf(r, answer.GetLogs())}, err
}

type logPage struct {
	App     string
	Log     *pb.ContainerLog
	Streams []logText
}

type logText struct {
	Name, Text string
	Cut        bool
}

func loadLog(r *http.Request, c *client.Client) (logPage, error) {
	id, err := api.ParseContainerID(r.PathValue("container"))
	if err != nil {
		return logPage{}, err
	}
	page := logPage{App: id.App().String()}
	answer, err := c.ListLogs(r.Context(), &pb.ListLogsRequest{Application: page.App})
	if err != nil {
		return logPage{}, err
	}
	at := slices.IndexFunc(answer.GetLogs(), func(log *pb.ContainerLog) bool { return log.GetContainer() == id.String() })
	if at < 0 {
		return logPage{}, errors.Join(applogs.Missing(answer), fmt.Errorf("no node has logs of %s: it has not started, or its logs have expired", id))
	}
	page.Log = answer.GetLogs()[at]
	for _, stream := range slices.Backward(applogs.Streams) {
		chunk, err := c.ReadLog(r.Context(), &pb.ReadLogRequest{Container: id.String(), Node: page.Log.GetNode(), Stream: stream, Offset: -shownBytes})
		if err != nil {
			return logPage{}, err
		}
		text := strings.ToValidUTF8(string(chunk.GetData()), "\uFFFD")
		page.Streams = append(page.Streams, logText{api.Word(stream), text, chunk.GetNextOffset() > int64(len(chunk.GetData()))})
	}
	return page, nil
}
