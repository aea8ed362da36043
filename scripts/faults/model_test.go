//go:build linux

package main

import (
	"math"
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"
)

func TestTheModelTellsGoodHistoriesFromBad(t *testing.T) {
	outage := strings.Repeat("submit:no answer, kill:no answer, ", 100)
	for history, legal := range map[string]bool{
		"status:absent, submit:live, kill:stopping, status:killed, submit:killed": true,
		"submit:accepted, kill:too late, status:succeeded, kill:succeeded":        true,
		"submit:no answer, status:absent, status:live":                            true,
		"submit:live, kill:no answer, status:live, status:killed":                 true,
		"submit:live, kill:no answer, status:succeeded":                           true,

		outage + "status:absent, submit:live, kill:stopping, status:killed": true,

		outage + "status:live, status:absent":          false,
		"submit:accepted, status:absent":               false, // lost
		"submit:live, kill:stopping, status:live":      false, // stale
		"submit:live, kill:stopping, status:succeeded": false,
		"submit:live, status:committing, kill:killed":  false,
		"submit:live, kill:killed, submit:live":        false, // ran again
		"submit:live, kill:live":                       false,
		"submit:live, status:killed":                   false,
		"submit:live, status:failed":                   false,
	} {
		var ops []porcupine.Operation
		for i, text := range strings.Split(history, ", ") {
			v, answer, _ := strings.Cut(text, ":")
			op := porcupine.Operation{Input: call{verb(v), "a"}, Output: phase(answer), Call: int64(2 * i), Return: int64(2*i + 1)}
			if phase(answer) == unknown {
				op.Return = math.MaxInt64
			}
			ops = append(ops, op)
		}
		if porcupine.CheckOperations(model, ops) != legal {
			t.Errorf("%s: want legal = %t", history, legal)
		}
	}
}
