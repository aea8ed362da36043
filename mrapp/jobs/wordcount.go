package jobs

import (
	"iter"

	"github.com/bobbin/bobbin/mrapp"
)

// WordCount writes word<TAB>count. Words are cut at ASCII white space.
func WordCount() *mrapp.Job {
	shuffle := mrapp.Shuffle[[]byte, int64]{Key: mrapp.BorrowedBytes, Value: mrapp.Int64, Combine: mrapp.Sum[int64]}
	job := mrapp.NewJob("wordcount", mrapp.BorrowedLines, splitWords, shuffle, mrapp.Total, mrapp.Text)
	job.Summary = "Count each word"
	return job
}

func splitWords(_ *mrapp.Task, lines iter.Seq[[]byte], emit func([]byte, int64)) error {
	for line := range lines {
		for word := range mrapp.Words(line) {
			emit(word, 1)
		}
	}
	return nil
}
