package nodemanager

import (
	"context"
	"maps"
	"slices"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container/logs"
	"github.com/bobbin/bobbin/nodemanager/internal/ledger"
)

const (
	maxLogRead = 1 << 20
	maxLogWait = 30 * time.Second
	// The keeper writes the logs, so a follower looks for more at growing intervals. An exit wakes it at once.
	firstLogPoll, lastLogPoll = 5 * time.Millisecond, 200 * time.Millisecond
	// maxListedTails keeps a listing of very many failures within the size of a message.
	maxListedTails = 200
)

func (s service) ListLogs(_ context.Context, request *pb.ListLogsRequest) (*pb.ListLogsResponse, error) {
	application := request.GetApplication()
	if _, err := api.ParseAppID(application); err != nil {
		return nil, api.Invalid(err)
	}
	var running []*pb.ContainerLog
	s.mu.Lock()
	for id, r := range s.runs {
		if ledger.ApplicationOf(id) == application {
			running = append(running, &pb.ContainerLog{Container: id, Name: r.Name})
		}
	}
	s.mu.Unlock()
	all, err := s.logs.List(application)
	if err != nil {
		return nil, api.Errorf(connect.CodeInternal, "list logs on %s: %w", s.cfg.Name, err)
	}
	for _, log := range running {
		if dir := s.logs.Dir(log.GetContainer()); all[log.GetContainer()] == nil {
			// A stream that cannot be read is listed as empty, and ReadLog says why.
			log.StdoutBytes, _ = logs.Size(dir, logs.Stdout)
			log.StderrBytes, _ = logs.Size(dir, logs.Stderr)
			all[log.GetContainer()] = log
		}
	}
	listed, tails := slices.SortedFunc(maps.Values(all), byContainer), 0
	for _, log := range listed {
		if log.Node = s.cfg.Name; log.GetExit().GetStderrTail() != "" {
			if tails++; tails > maxListedTails {
				log.Exit.StderrTail = ""
			}
		}
	}
	return &pb.ListLogsResponse{Logs: listed}, nil
}

func byContainer(a, b *pb.ContainerLog) int {
	first, _ := api.ParseContainerID(a.GetContainer()) // Both were parsed when they were admitted.
	second, _ := api.ParseContainerID(b.GetContainer())
	return first.Compare(second)
}

func (s service) ReadLog(ctx context.Context, request *pb.ReadLogRequest) (*pb.ReadLogResponse, error) {
	id, offset := request.GetContainer(), request.GetOffset()
	if _, err := api.ParseContainerID(id); err != nil {
		return nil, api.Invalid(err)
	}
	stream := logs.Stdout
	if request.GetStream() == pb.LogStream_LOG_STREAM_STDERR {
		stream = logs.Stderr
	}
	deadline := time.Now().Add(time.Duration(min(request.GetWaitMs(), maxLogWait.Milliseconds())) * time.Millisecond)
	for poll := firstLogPoll; ; poll = min(2*poll, lastLogPoll) {
		// Whether it has ended is decided before the read, so that no last words are missed.
		running, ended, gone := s.logState(id)
		piece, err := logs.Read(s.logs.Dir(id), stream, offset, maxLogRead)
		if err != nil {
			return nil, api.Errorf(connect.CodeInternal, "read the log of %s on %s: %w", id, s.cfg.Name, err)
		}
		late := !time.Now().Before(deadline)
		switch {
		case running == nil && !ended && (gone || late):
			return nil, api.Errorf(connect.CodeNotFound, "node %s has no log of %s: it has not started there, or its log was too old to keep", s.cfg.Name, id)
		case len(piece.Data) > 0 || ended || late:
			return &pb.ReadLogResponse{Data: piece.Data, NextOffset: piece.Next, End: ended && piece.AtEnd, DroppedBytes: piece.Dropped}, nil
		}
		offset = piece.Next
		select {
		case <-running:
		case <-time.After(poll):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// logState returns a channel that closes at a running container's end, or else whether it has ended or can never start.
func (s *Server) logState(id string) (running <-chan struct{}, ended, gone bool) {
	s.mu.Lock()
	r, spent, closed := s.runs[id], s.ledger.Spent(id), s.ledger.Closed(ledger.ApplicationOf(id))
	s.mu.Unlock()
	if r != nil {
		return r.done, false, false
	}
	return nil, spent && !closed || s.logs.Has(id), closed
}
