//go:build linux

package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/bobbin/bobbin/api/pb"
)

// A phase is what a client can learn of an application. Pending and running are one,
// since a lost master takes an application from the second back to the first.
type phase string

const (
	absent     phase = "absent"
	live       phase = "live"
	committing phase = "committing"
	succeeded  phase = "succeeded"
	stopping   phase = "stopping"
	killed     phase = "killed"
	failed     phase = "failed"

	// Answers that are not phases.
	unknown  phase = "no answer"
	accepted phase = "accepted" // a submission, by a command that does not tell the state
	tooLate  phase = "too late" // a kill, after the point of no return
)

func phaseOf(state pb.ApplicationState) phase {
	return [...]phase{failed, live, live, committing, stopping, succeeded, failed, killed}[state]
}

// drifts has the changes that need no call. No application of the run may fail.
var drifts = map[phase][]phase{live: {committing, succeeded}, committing: {succeeded}, stopping: {killed}}

func reaches(from, to phase) bool { return from == to || slices.Contains(drifts[from], to) }

type verb string

const submit, status, kill verb = "submit", "status", "kill"

type call struct {
	verb verb
	app  string
}

// step takes the last phase that was seen. A call without an answer lasts for
// ever, so it can take effect at any later time, or last, which is as good as never.
func step(now phase, v verb, answer phase) (legal bool, next phase) {
	switch {
	case v == submit && now == absent:
		now = live
	case v == kill && answer == tooLate:
		return reaches(now, committing), committing
	case v == kill && now == live && answer != succeeded:
		now = stopping
	}
	if answer == unknown || answer == accepted {
		return true, now
	}
	return reaches(now, answer), answer
}

// byApplication splits a history, and keeps only the earliest of the like calls that got no answer.
// At most one of them can take effect, and the earliest can at any time that a later one could.
// Each further one would double the checker's search.
func byApplication(history []porcupine.Operation) [][]porcupine.Operation {
	byApp, unanswered := map[string][]porcupine.Operation{}, map[call]bool{}
	for _, op := range slices.SortedFunc(slices.Values(history), func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) }) {
		c := op.Input.(call)
		if op.Output == unknown {
			if unanswered[c] {
				continue
			}
			unanswered[c] = true
		}
		byApp[c.app] = append(byApp[c.app], op)
	}
	return slices.Collect(maps.Values(byApp))
}

var model = porcupine.Model{
	Init: func() any { return absent },
	Step: func(state, input, output any) (bool, any) {
		return step(state.(phase), input.(call).verb, output.(phase))
	},
	Partition: byApplication,
	DescribeOperation: func(input, output any) string {
		return fmt.Sprintf("%s %s: %s", input.(call).verb, input.(call).app, output)
	},
}
