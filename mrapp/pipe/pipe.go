// Package pipe runs child processes, written in any language, as a job's
// mappers, combiners and reducers. Records go to a child's standard input and
// come back from its standard output.
//
//	split := pipe.Command{Args: []string{"python3", "split.py"}}
//	total := pipe.Command{Args: []string{"python3", "total.py"}}
//	job := mrapp.NewJob("wordcount", mrapp.BorrowedLines, split.Map, pipe.Shuffle(), total.Reduce, mrapp.Text)
//	job.ChildMemory = 0.5
package pipe

import (
	"cmp"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/mrapp"
)

// A child may succeed without reading all of its input, as head does. This
// counter says how many did so before the input had fitted into their pipe.
const (
	CounterGroup   = "Child processes"
	StoppedReading = "STOPPED_READING"
)

// Command describes a child process. Only Args is required.
type Command struct {
	// Args are the program and its arguments; no shell reads them. The program is
	// looked for in the task's directory, where it runs, and then on PATH.
	Args []string
	// Env is the child's environment. The default is the task's.
	Env []string
	// Encode defaults to EncodeValues in Map, and to lines cut by a tab elsewhere.
	Encode Encoder
	// Decode defaults to lines, whose key ends at the first tab.
	Decode Decoder
	// Stderr, if set, sees each line of standard error, and returns true to keep it out of the log.
	Stderr func(line []byte) bool
	// IgnoreExitStatus makes any status a success. A child that a signal ended still fails.
	IgnoreExitStatus bool
	// Linger is how long a process that the child left behind may hold the
	// output open in silence before the task fails. The default is 30 s.
	Linger time.Duration
}

func (c Command) withDefaults(task *mrapp.Task) Command {
	if c.Env == nil {
		c.Env = task.Env()
	}
	if c.Encode == nil {
		c.Encode = EncodeLines("\t")
	}
	if c.Decode == nil {
		c.Decode = DecodeLines("\t", 1)
	}
	c.Linger = cmp.Or(c.Linger, 30*time.Second)
	return c
}

// String returns the command for a message.
func (c Command) String() string {
	words := make([]string, len(c.Args))
	for i, word := range c.Args {
		if words[i] = word; word == "" || strings.ContainsAny(word, " \t\r\n\"'") {
			words[i] = strconv.Quote(word)
		}
	}
	return "`" + strings.Join(words, " ") + "`"
}

// Shuffle returns the fastest shuffle for children. It lends its keys and values.
func Shuffle() mrapp.Shuffle[[]byte, []byte] {
	return mrapp.Shuffle[[]byte, []byte]{Key: mrapp.BorrowedBytes, Value: mrapp.BorrowedBytes, Repeats: true}
}

// Map is a mapper that sends each record to the command as a value without a key.
func (c Command) Map(task *mrapp.Task, records iter.Seq[[]byte], emit func(key, value []byte)) error {
	if c.Encode == nil {
		c.Encode = EncodeValues
	}
	return c.run(task, emit, func(child *Process) {
		records(func(record []byte) bool { return child.Send(nil, record) })
	})
}

// Reduce is a reducer or a combiner that sends the command each value with its key, in order.
func (c Command) Reduce(task *mrapp.Task, groups iter.Seq2[[]byte, *mrapp.Values[[]byte]], emit func(key, value []byte)) error {
	return c.run(task, emit, func(child *Process) { groups(child.SendGroup) })
}

func (c Command) run(task *mrapp.Task, emit func(key, value []byte), feed func(*Process)) error {
	child, err := c.Start(task, emit)
	if err != nil {
		return err
	}
	defer child.Kill()
	feed(child)
	return child.Wait()
}
