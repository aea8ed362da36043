package ui

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

const (
	// A browser draws this many bars without a pause, and no eye wants more.
	maxBars = 3000
	// The style sheet has this many colours for phases, and shades for steps.
	colours, shades = 5, 4
	laneHeight      = 18
	maxTicks        = 8
)

// timeline lays attempts out by node. Horizontal positions are percentages, vertical ones pixels.
type timeline struct {
	Nodes   []timelineNode
	Ticks   []tick
	Legend  []legendEntry
	Omitted int
}

type timelineNode struct {
	Name   string
	Height int
	Bars   []bar
}

type bar struct {
	Y                      int
	Container, State, Text string
	Pieces                 []piece
}

// piece is one step of a bar, or all of a bar without steps.
type piece struct {
	X, Width string
	Class    string
}

type tick struct{ X, Label string }

type legendEntry struct {
	phase        string
	Class, Label string
}

// axis maps an application's life onto the page's width.
type axis struct{ from, to int64 }

func (a axis) percent(ms int64) string {
	return fmt.Sprintf("%.3f%%", 100*float64(ms)/float64(a.to-a.from))
}

// newTimeline returns nil if nothing has run.
func newTimeline(app *pb.Application, report *pb.Report, now time.Time) *timeline {
	spans, omitted := notable(report.GetSpans())
	spans = append(spans, masterSpans(app)...)
	if len(spans) == 0 {
		return nil
	}
	slices.SortStableFunc(spans, func(a, b *pb.Span) int { return cmp.Compare(a.GetStartedMs(), b.GetStartedMs()) })
	scale := axis{from: min(app.GetSubmittedMs(), spans[0].GetStartedMs()), to: cmp.Or(app.GetFinishedMs(), now.UnixMilli())}
	for _, span := range spans {
		scale.to = max(scale.to, span.GetStartedMs()+1, span.GetFinishedMs())
	}
	t := &timeline{Ticks: ticks(scale), Omitted: omitted + int(report.GetOmittedSpans())}
	byNode := map[string][]*pb.Span{}
	for _, span := range spans {
		byNode[span.GetNode()] = append(byNode[span.GetNode()], span)
	}
	var palette palette
	for _, span := range spans { // So that colours follow the order in which phases began.
		palette.pieces(span, scale)
	}
	for _, name := range slices.Sorted(maps.Keys(byNode)) {
		t.Nodes = append(t.Nodes, layOut(name, byNode[name], scale, &palette))
	}
	t.Legend = palette.legend
	return t
}

// notable keeps at most maxBars spans: those that did not succeed, then the longest.
func notable(spans []*pb.Span) (kept []*pb.Span, omitted int) {
	kept = slices.Clone(spans)
	weight := func(span *pb.Span) int64 {
		if span.GetState() != pb.SpanState_SPAN_STATE_SUCCEEDED {
			return math.MaxInt64
		}
		return span.GetFinishedMs() - span.GetStartedMs()
	}
	if len(kept) <= maxBars {
		return kept, 0
	}
	slices.SortStableFunc(kept, func(a, b *pb.Span) int { return cmp.Compare(weight(b), weight(a)) })
	return kept[:maxBars], len(spans) - maxBars
}

const masterPhase = "master"

func masterSpans(app *pb.Application) []*pb.Span {
	var spans []*pb.Span
	for _, attempt := range app.GetAttempts() {
		if attempt.GetContainer() != "" {
			spans = append(spans, &pb.Span{
				Name: fmt.Sprint("master ", attempt.GetNumber()), Phase: masterPhase, Node: attempt.GetNode(), Container: attempt.GetContainer(),
				StartedMs: attempt.GetStartedMs(), FinishedMs: attempt.GetFinishedMs(), Detail: attempt.GetDiagnostics(),
			})
		}
	}
	return spans
}

// layOut puts each of a node's spans, which are in order of starting, into the first lane that is free.
func layOut(name string, spans []*pb.Span, scale axis, palette *palette) timelineNode {
	node := timelineNode{Name: name}
	var busyUntil []int64
	for _, span := range spans {
		end := cmp.Or(span.GetFinishedMs(), scale.to)
		lane := slices.IndexFunc(busyUntil, func(until int64) bool { return until <= span.GetStartedMs() })
		if lane < 0 {
			lane, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		busyUntil[lane] = end
		text := fmt.Sprintf("%s, %s", span.GetName(), time.Duration(end-span.GetStartedMs())*time.Millisecond)
		if span.GetState() != pb.SpanState_SPAN_STATE_UNSPECIFIED {
			text += ", " + api.Word(span.GetState())
		}
		node.Bars = append(node.Bars, bar{
			Y: lane * laneHeight, Container: span.GetContainer(), State: api.Word(span.GetState()),
			Text: strings.TrimSpace(text + "\n" + api.Head(span.GetDetail(), 300)), Pieces: palette.pieces(span, scale),
		})
	}
	node.Height = len(busyUntil) * laneHeight
	return node
}

// palette gives each phase a colour and each of its steps a shade, as it meets them.
type palette struct {
	phases []string
	legend []legendEntry
}

func (p *palette) pieces(span *pb.Span, scale axis) []piece {
	steps := span.GetSteps()
	if len(steps) == 0 {
		steps = []*pb.Step{{}}
	}
	from, end := span.GetStartedMs(), cmp.Or(span.GetFinishedMs(), scale.to)
	var pieces []piece
	for i, step := range steps {
		to := end
		if i+1 < len(steps) {
			to = min(steps[i+1].GetStartedMs(), end)
		}
		to = max(to, from)
		pieces = append(pieces, piece{scale.percent(from - scale.from), scale.percent(max(to-from, 1)), p.class(span.GetPhase(), step.GetName())})
		from = to
	}
	return pieces
}

func (p *palette) class(phase, step string) string {
	label, shade := phase, 0
	if step != "" && step != phase {
		label += ": " + step
	}
	for _, entry := range p.legend {
		if entry.Label == label {
			return entry.Class
		}
		if entry.phase == phase {
			shade++
		}
	}
	class := masterPhase
	if phase != masterPhase {
		if !slices.Contains(p.phases, phase) && len(p.phases) < colours {
			p.phases = append(p.phases, phase)
		}
		class = fmt.Sprintf("colour%d shade%d", max(slices.Index(p.phases, phase), 0), shade%shades)
	}
	if len(p.legend) < colours*shades {
		p.legend = append(p.legend, legendEntry{phase, class, label})
	}
	return class
}

// ticks marks the axis at a round interval.
func ticks(scale axis) []tick {
	const ms, s, m, h = time.Millisecond, time.Second, time.Minute, time.Hour
	length := time.Duration(scale.to-scale.from) * ms
	step := (length/maxTicks/(24*h) + 1) * 24 * h
	for _, round := range slices.Backward([]time.Duration{
		5 * ms, 10 * ms, 20 * ms, 50 * ms, 100 * ms, 200 * ms, 500 * ms, s, 2 * s, 5 * s, 10 * s, 30 * s, m, 2 * m, 5 * m, 10 * m, 30 * m, h, 3 * h, 12 * h,
	}) {
		if length/round <= maxTicks {
			step = round
		}
	}
	var marks []tick
	for at := time.Duration(0); at < length-step/3; at += step {
		marks = append(marks, tick{scale.percent(at.Milliseconds()), strings.Replace(strings.Replace(at.String(), "m0s", "m", 1), "h0m", "h", 1)})
	}
	return marks
}
