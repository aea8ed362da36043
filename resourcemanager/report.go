package resourcemanager

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/klauspost/compress/snappy"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
)

// A stored report keeps its spans apart, so that a summary is cheap to read:
//
//	| format | length of the summary, a varint | summary | spans |
//
// Each part is a pb.Report in a Snappy block.
const (
	reportFormat = 1
	listedPhases = 16
)

// packReport takes over a report. It returns nil for nil.
func packReport(report *pb.Report) (*leader.Report, error) {
	if report == nil {
		return nil, nil
	}
	spansOnly := &pb.Report{Spans: report.GetSpans()}
	report.Spans = nil
	summary, summaryErr := proto.Marshal(report)
	spans, spansErr := proto.Marshal(spansOnly)
	if err := errors.Join(summaryErr, spansErr); err != nil {
		return nil, err
	}
	if size := len(summary) + len(spans); size > api.MaxReportBytes {
		return nil, fmt.Errorf("the report has %d bytes, and the limit is %d", size, api.MaxReportBytes)
	}
	summary, spans = snappy.Encode(nil, summary), snappy.Encode(nil, spans)
	packed := &leader.Report{Content: append(append(binary.AppendUvarint([]byte{reportFormat}, uint64(len(summary))), summary...), spans...)}
	if report.GetProgress() > 0 { // Not NaN.
		packed.Progress = min(report.GetProgress(), 1)
	}
	for _, phase := range report.GetPhases()[:min(len(report.GetPhases()), listedPhases)] {
		packed.Phases = append(packed.Phases, &pb.Phase{
			Name: api.Head(phase.GetName(), api.MaxNameBytes), Total: phase.GetTotal(), Running: phase.GetRunning(), Done: phase.GetDone(),
			FailedAttempts: phase.GetFailedAttempts(), Progress: phase.GetProgress(),
		})
	}
	return packed, nil
}

func unpackReport(content []byte, withSpans bool) (*pb.Report, error) {
	if len(content) > 0 && content[0] > reportFormat {
		return nil, fmt.Errorf("it has format %d, but this release reads up to %d", content[0], reportFormat)
	}
	content = content[min(len(content), 1):]
	length, size := binary.Uvarint(content)
	if size <= 0 || length > uint64(len(content)-size) {
		return nil, errors.New("it is damaged")
	}
	parts := [][]byte{content[size:][:length], content[size:][length:]}
	if !withSpans {
		parts = parts[:1]
	}
	report := &pb.Report{}
	for _, part := range parts {
		if size, err := snappy.DecodedLen(part); err != nil || size > api.MaxReportBytes {
			return nil, errors.New("it is damaged")
		}
		plain, err := snappy.Decode(nil, part)
		if err == nil {
			err = proto.UnmarshalOptions{Merge: true}.Unmarshal(plain, report)
		}
		if err != nil {
			return nil, err
		}
	}
	return report, nil
}

// readReport returns an application's report, or nil. One that cannot be read does not hide the application's state.
func (s *Server) readReport(ctx context.Context, status leader.Status, detail pb.ReportDetail) *pb.Report {
	if detail == pb.ReportDetail_REPORT_DETAIL_UNSPECIFIED || status.Report == nil && status.ReportKey.SHA256 == "" {
		return nil
	}
	content, err := status.Report, error(nil)
	if content == nil {
		content, err = s.readArtifact(ctx, status.ReportKey, status.ReportSize)
	}
	var report *pb.Report
	if err == nil {
		report, err = unpackReport(content, detail == pb.ReportDetail_REPORT_DETAIL_FULL)
	}
	if err != nil {
		return &pb.Report{Notes: []string{api.Head("The report cannot be read: "+err.Error(), api.MaxDiagnosticsBytes)}}
	}
	return report
}

func (s *Server) readArtifact(ctx context.Context, key blob.Key, size int64) ([]byte, error) {
	file, err := s.artifacts.Open(ctx, key, size)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// fileReports moves reports from the state to the artifact store, until the term ends.
func (t *term) fileReports() {
	for {
		select {
		case <-time.After(time.Second):
		case <-t.ctx.Done():
			return
		}
		var unfiled map[blob.Key][]byte
		_, _ = t.enter(func(l *leader.Leader) error {
			unfiled = maps.Clone(l.State().Unfiled)
			return nil
		})
		var group errgroup.Group
		group.SetLimit(4)
		for key, content := range unfiled {
			group.Go(func() error { return t.fileReport(key, content) })
		}
		if err := group.Wait(); err != nil && t.ctx.Err() == nil {
			t.server.log.Warn("cannot file reports", "waiting", len(unfiled), "error", err)
		}
	}
}

func (t *term) fileReport(key blob.Key, content []byte) error {
	if err := t.ctx.Err(); err != nil {
		return err
	}
	if err := t.server.artifacts.Put(key, bytes.NewReader(content)); err != nil {
		return err
	}
	size, err := t.server.artifacts.Spread(t.ctx, key)
	if err != nil {
		return err
	}
	return t.tell(t.ctx, func(l *leader.Leader) error {
		l.FileReport(key, size)
		return nil
	})
}
