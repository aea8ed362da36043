// Package mrapp is the API in which Bobbin's MapReduce jobs are written.
//
// A job is an ordinary Go program. NewJob joins an input format, a mapper, a
// Shuffle, a reducer and an output format, and Main makes the program the
// job's client, its master and each of its tasks:
//
//	func split(_ *mrapp.Task, lines iter.Seq[string], emit func(string, int64)) error {
//		for line := range lines {
//			for word := range strings.FieldsSeq(line) {
//				emit(word, 1)
//			}
//		}
//		return nil
//	}
//
//	func main() {
//		shuffle := mrapp.Shuffle[string, int64]{Combine: mrapp.Sum[int64]}
//		mrapp.Main(mrapp.NewJob("wordcount", mrapp.Lines, split, shuffle, mrapp.Total, mrapp.Text))
//	}
//
// Given deterministic functions and an associative combiner, a job's output is
// the same bytes on every run: the values of a key arrive in input order unless
// the job orders them. Strings and values handed to a job are safe to keep,
// except those whose source has Borrowed in its name.
package mrapp
