package jobs

import (
	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/totalorder"
)

// Sort writes the input's lines in byte order, duplicates included. The part
// files, joined in the order of their names, are the sorted whole.
func Sort() *mrapp.Job {
	shuffle := totalorder.Sampled(mrapp.Shuffle[[]byte, mrapp.None]{Key: mrapp.BorrowedBytes, Value: mrapp.Nothing})
	job := mrapp.NewJob("sort", mrapp.BorrowedLines, mrapp.Keys, shuffle, mrapp.Identity, mrapp.Text)
	job.Summary = "Sort lines in byte order, across all part files"
	return job
}
