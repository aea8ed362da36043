package appmaster

import (
	"fmt"
	"os"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// A master sends ten reports a second at most, and fewer if they are large.
const (
	reportPause        = 100 * time.Millisecond
	reportPausePerSpan = 100 * time.Microsecond
)

// Publish makes report the application's report, and takes it over. It does not
// wait: only the latest is sent, and the last one is kept when the application ends.
// Spans that did not fail are left out first if it is too large.
func (m *Master) Publish(report *pb.Report) {
	for proto.Size(report) > api.MaxReportBytes && len(report.Spans) > 0 {
		halveSpans(report)
	}
	m.report.Store(report)
	m.reportReady.raise()
}

func halveSpans(report *pb.Report) {
	var failed, others []*pb.Span
	for _, span := range report.Spans {
		if span.GetState() == pb.SpanState_SPAN_STATE_FAILED {
			failed = append(failed, span)
		} else {
			others = append(others, span)
		}
	}
	keep := len(report.Spans) / 2
	report.OmittedSpans += uint32(len(report.Spans) - keep)
	report.Spans = append(failed, others...)[:keep]
}

func (m *Master) sendReports() {
	for m.reportReady.wait(m.ctx) {
		report := m.report.Load()
		if report == nil {
			continue
		}
		_, err := m.managers.Master().PublishReport(m.ctx, &pb.PublishReportRequest{Report: report})
		if err != nil && m.ctx.Err() == nil {
			fmt.Fprintf(os.Stderr, "publish the report: %v\n", err) // Progress is not worth the job.
		}
		select {
		case <-m.ctx.Done():
		case <-time.After(reportPause + time.Duration(len(report.Spans))*reportPausePerSpan):
		}
	}
}
