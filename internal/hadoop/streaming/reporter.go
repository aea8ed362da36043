package streaming

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/mrapp"
)

const maxStatusBytes = 512

// reporter acts on the reporter: lines of a child's standard error.
type reporter struct {
	task     *mrapp.Task
	prefix   []byte
	discard  bool                     // counters
	counters map[string]mrapp.Counter // by "group,name"
}

// take reports whether it has understood the line. One that it has not goes to the task's log.
func (r *reporter) take(line []byte) bool {
	report, ok := bytes.CutPrefix(line, r.prefix)
	if !ok {
		return false
	}
	if status, ok := bytes.CutPrefix(report, []byte("status:")); ok {
		r.task.SetStatus(api.Head(string(bytes.TrimSpace(status)), maxStatusBytes))
		return true
	}
	report, ok = bytes.CutPrefix(report, []byte("counter:"))
	report = bytes.TrimSpace(report)
	if !ok || bytes.Count(report, []byte(",")) != 2 {
		return false
	}
	comma := bytes.LastIndexByte(report, ',')
	amount, err := strconv.ParseInt(string(bytes.TrimSpace(report[comma+1:])), 10, 64)
	if err == nil && !r.discard {
		r.counter(report[:comma]).Add(amount)
	}
	return err == nil
}

func (r *reporter) counter(groupAndName []byte) mrapp.Counter {
	counter, known := r.counters[string(groupAndName)]
	if !known {
		group, name, _ := strings.Cut(string(groupAndName), ",")
		counter = r.task.Counter(group, name)
		r.counters[string(groupAndName)] = counter
	}
	return counter
}
