package jobs

import (
	"bytes"
	"fmt"
	"iter"
	"strconv"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
)

var visitGap = conf.IntIn("sessions.gap", 1800, 0, 1<<31-1, "Seconds without a click after which the next one starts a visit.")

// Sessions reads user<TAB>unix-seconds<TAB>... lines, and writes user<TAB>visits.
func Sessions() *mrapp.Job {
	shuffle := mrapp.Shuffle[[]byte, int]{Key: mrapp.BorrowedBytes, Value: mrapp.Int, OrderBy: mrapp.ByValue(mrapp.Int)}
	job := mrapp.NewJob("sessions", mrapp.BorrowedLines, parseClicks, shuffle, countVisits, mrapp.Text)
	job.Summary = "Count each user's visits in a log of user<TAB>unix-seconds lines"
	return job
}

func parseClicks(_ *mrapp.Task, lines iter.Seq[[]byte], emit func([]byte, int)) error {
	for line := range lines {
		user, rest := cutField(line)
		field, _ := cutField(rest)
		seconds, err := strconv.Atoi(string(field))
		if err == nil {
			emit(user, seconds)
		} else if len(bytes.TrimSpace(line)) > 0 {
			return mrapp.BadInput(fmt.Errorf("want user<TAB>unix-seconds, but the line is %.100q", line))
		}
	}
	return nil
}

func cutField(line []byte) (field, rest []byte) {
	if i := bytes.IndexByte(line, '\t'); i >= 0 { //nolint:modernize // bytes.Cut is not inlined, and costs two more calls.
		return line[:i], line[i+1:]
	}
	return line, nil
}

// countVisits gets each user's times in ascending order, so it holds only the last.
func countVisits(t *mrapp.Task, users iter.Seq2[[]byte, *mrapp.Values[int]], emit func([]byte, int)) error {
	gap := uint(visitGap.Get(t.Config()))
	for user, times := range users {
		visits, last := 0, 0
		for now := range times.All() {
			if visits == 0 || uint(now-last) > gap {
				visits++
			}
			last = now
		}
		emit(user, visits)
	}
	return nil
}
