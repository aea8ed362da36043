//go:build linux

package main

import (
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

var model = porcupine.Model{
	Init: func() any { return absent },
	Step: func(state, input, output any) (bool, any) {
		return step(state.(phase), input.(call).verb, output.(phase))
	},
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byApp := map[string][]porcupine.Operation{}
		for _, op := range history {
			app := op.Input.(call).app
			byApp[app] = append(byApp[app], op)
		}
		return slices.Collect(maps.Values(byApp))
	},
	DescribeOperation: func(input, output any) string {
		return fmt.Sprintf("%s %s: %s", input.(call).verb, input.(call).app, output)
	},
}
