package jobstate

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// Limits that keep a report within api.MaxReportBytes.
const (
	maxFailureGroups = 20
	maxMessageBytes  = 4 << 10
	maxDetailBytes   = 200
	maxSteps         = 8
	// Each class of spans has its own share, so that many maps crowd out neither reducers nor failures.
	maxSpanBytesPerClass = 400 << 10
)

// history is what a job remembers only for its report. What it has handed to a report is never changed.
type history struct {
	spans     []*pb.Span
	spanBytes [3]int // finished maps, finished reduces, the rest
	omitted   int
	failures  []failureGroup

	recovered              [2]int
	localMaps, lostOutputs int
	unstable               string // a map whose output differed between runs
}

type failureGroup struct {
	cause   string
	example *pb.Failure
}

func (h *history) addSpan(span *pb.Span) {
	class := 2
	if span.GetState() == pb.SpanState_SPAN_STATE_SUCCEEDED {
		class = slices.Index([]string{Map.String(), Reduce.String()}, span.GetPhase())
	}
	if h.spanBytes[class] > maxSpanBytesPerClass {
		h.omitted++
		return
	}
	h.spanBytes[class] += proto.Size(span)
	h.spans = append(h.spans, span)
}

// addFailure counts a failure among those that differ from it only in numbers and input, and
// returns how many they are. The failure that ends the job comes first in the report.
func (h *history) addFailure(kind Kind, f *pb.Failure, fatal bool) int {
	f.Message, f.Input = api.Head(f.GetMessage(), maxMessageBytes), api.Head(f.GetInput(), maxMessageBytes)
	f.StderrTail, f.Count = api.Tail(f.GetStderrTail(), api.MaxStderrTailBytes), 1
	firstLine, _, _ := strings.Cut(strings.TrimPrefix(f.GetMessage(), f.GetInput()), "\n")
	cause := kind.String() + strings.Join(strings.FieldsFunc(firstLine, unicode.IsDigit), "")
	i := slices.IndexFunc(h.failures, func(g failureGroup) bool { return g.cause == cause })
	if i < 0 {
		if len(h.failures) >= maxFailureGroups && !fatal {
			return 1
		}
		i, h.failures = len(h.failures), append(h.failures, failureGroup{cause: cause})
	}
	f.Count += h.failures[i].example.GetCount()
	h.failures[i].example = f
	if fatal {
		h.failures[0], h.failures[i] = h.failures[i], h.failures[0]
	}
	return int(f.GetCount())
}

func (a *attempt) span(state pb.SpanState, finished time.Time, detail string) *pb.Span {
	return newSpan(Winner{
		Attempt: a.id, Container: a.grant.GetContainer(), Node: a.grant.GetNode(),
		Started: a.started, Finished: finished, Result: Result{Steps: a.progress.Steps},
	}, state, detail)
}

func newSpan(w Winner, state pb.SpanState, detail string) *pb.Span {
	span := &pb.Span{
		Name: w.Attempt.String(), Phase: w.Attempt.Task.Kind.String(), Node: w.Node, Container: w.Container,
		StartedMs: w.Started.UnixMilli(), State: state, Detail: api.Head(detail, maxDetailBytes),
	}
	if state != pb.SpanState_SPAN_STATE_RUNNING {
		span.FinishedMs = w.Finished.UnixMilli()
	}
	for _, step := range w.Result.Steps[:min(len(w.Result.Steps), maxSteps)] {
		at := min(w.Started.Add(step.After).UnixMilli(), w.Finished.UnixMilli())
		span.Steps = append(span.Steps, &pb.Step{Name: step.Name, StartedMs: at})
	}
	return span
}

// Report describes the job as it is now. It shares nothing that later steps change.
func (j *Job) Report() *pb.Report {
	h := &j.history
	report := &pb.Report{Counters: j.allCounters(), Spans: slices.Clone(h.spans), OmittedSpans: uint32(h.omitted)}
	var partial [2]float64
	spanBytes := 0
	for _, a := range j.running {
		if a == a.task.live[0] {
			partial[a.id.Task.Kind] += min(max(a.progress.Fraction, 0), 0.99)
		}
		if spanBytes > maxSpanBytesPerClass {
			report.OmittedSpans++
			continue
		}
		detail := j.inputOf(a.task)
		if a.progress.Status != "" {
			detail = a.progress.Status
		}
		span := a.span(pb.SpanState_SPAN_STATE_RUNNING, j.now, detail)
		report.Spans, spanBytes = append(report.Spans, span), spanBytes+proto.Size(span)
	}
	for kind := range min(j.cfg.Reduces, 1) + 1 {
		p := &j.phases[kind]
		phase := &pb.Phase{
			Name: Kind(kind).String(), Total: uint32(len(p.tasks)), Running: uint32(p.running), Done: uint32(p.done),
			FailedAttempts: uint32(p.failed), Progress: 1,
		}
		if j.committed {
			phase.Done = phase.GetTotal() // Outputs that were lost after their last use do not count against it.
		} else if len(p.tasks) > 0 {
			phase.Progress = (float64(p.done) + partial[kind]) / float64(len(p.tasks))
		}
		report.Phases = append(report.Phases, phase)
		report.Progress += phase.GetProgress()
	}
	report.Progress /= float64(len(report.GetPhases()))
	for _, group := range h.failures {
		report.Failures = append(report.Failures, group.example)
	}
	if h.unstable != "" {
		report.Notes = append(report.Notes, fmt.Sprintf(
			"Map %s gave different output when it ran again, so its reducers were restarted. The mapper or combiner is not deterministic.", h.unstable))
	}
	if j.committed {
		j.describeSkew(report)
	}
	return report
}
