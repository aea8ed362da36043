package shell

import (
	"bytes"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

const phase = "commands"

// report describes the run. With an end, commands that still run are shown as killed then.
func (r *run) report(end time.Time) *pb.Report {
	done := bytes.Count(r.Done, []byte{1})
	report := &pb.Report{Progress: float64(done) / float64(r.plan.Count), Failures: r.failures}
	report.Phases = []*pb.Phase{{
		Name: phase, Total: uint32(r.plan.Count), Done: uint32(done), FailedAttempts: uint32(r.failed), Progress: report.Progress,
	}}
	if end.IsZero() {
		report.Phases[0].Running = uint32(len(r.running))
	}
	if r.status != 0 {
		report.Counters = []*pb.Counter{{Group: counterGroup, Name: counterStatus, Value: int64(r.status)}}
	}
	for _, t := range r.spans {
		report.Spans = append(report.Spans, t.span(end))
	}
	return report
}

func (t *try) span(end time.Time) *pb.Span {
	span := &pb.Span{
		Name: name(t.rank), Phase: phase, Node: t.grant.GetNode(), Container: t.grant.GetContainer(),
		StartedMs: t.started.UnixMilli(), FinishedMs: t.ended.UnixMilli(), State: pb.SpanState_SPAN_STATE_KILLED,
	}
	switch {
	case t.exit == nil && end.IsZero():
		span.State, span.FinishedMs = pb.SpanState_SPAN_STATE_RUNNING, 0
	case t.exit == nil:
		span.FinishedMs = end.UnixMilli()
	case api.Succeeded(t.exit):
		span.State = pb.SpanState_SPAN_STATE_SUCCEEDED
	default:
		if span.Detail = api.DescribeExit(t.exit); t.exit.GetReason() < pb.ExitReason_EXIT_REASON_RELEASED {
			span.State = pb.SpanState_SPAN_STATE_FAILED
		}
	}
	return span
}
