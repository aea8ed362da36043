package streaming

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/pipe"
)

// children holds what all the commands of a job share.
type children struct {
	environment    environment
	reporterPrefix string
	ignoreExit     bool
}

func (p *properties) children() children {
	return children{
		environment:    p.environment(),
		reporterPrefix: p.text("stream.stderr.reporter.prefix", "reporter:"),
		ignoreExit:     !p.flag("stream.non.zero.exit.is.failure", true),
	}
}

// child is one run of a command.
type child struct {
	words   []string
	encode  pipe.Encoder
	decode  pipe.Decoder
	number  int              // of the Hadoop task that it stands for
	input   *mrapp.FileRange // nil in a reducer
	discard bool             // its counters
}

func (c children) start(task *mrapp.Task, run child, emit emitFunc) (*pipe.Process, error) {
	makeExecutable(task.Dir(), run.words[0])
	report := &reporter{task: task, prefix: []byte(c.reporterPrefix), discard: run.discard, counters: map[string]mrapp.Counter{}}
	return pipe.Command{
		Args: run.words, Env: c.environment.of(task, run.number, run.input), Encode: run.encode, Decode: run.decode,
		Stderr: report.take, IgnoreExitStatus: c.ignoreExit,
	}.Start(task, emit)
}

// makeExecutable serves a program from an archive that has lost its modes, as a zip does.
func makeExecutable(dir, program string) {
	if !filepath.IsLocal(program) {
		return
	}
	path := filepath.Join(dir, program)
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o100 == 0 {
		_ = os.Chmod(path, info.Mode()|0o111) // if it fails, so does the start, which says why
	}
}

// mapper runs a child for each piece of the split, empty ones too.
func (c children) mapper(run child, in inputProtocol) mapper {
	return func(task *mrapp.Task, records iter.Seq[*record], emit emitFunc) error {
		chain := childChain{children: c, task: task, run: run, in: in, emit: emit, piece: -1}
		defer chain.kill()
		for rec := range records {
			if rec.piece != chain.piece {
				if err := chain.advance(rec.piece, rec.types); err != nil {
					return err
				}
			}
			if !chain.process.Send(rec.key, rec.value) {
				return chain.wait()
			}
		}
		if task.Context().Err() != nil {
			return nil // The reader has failed the task, and a child must not take that for the end of its input.
		}
		if err := chain.advance(len(task.Split().Files)-1, textTypes); err != nil {
			return err
		}
		return chain.wait()
	}
}

// childChain is the children of a map task, of which one runs at a time.
type childChain struct {
	children
	task *mrapp.Task
	run  child
	in   inputProtocol
	emit emitFunc

	piece   int
	process *pipe.Process
}

// advance ends the children before the piece at index, and starts its own.
func (c *childChain) advance(index int, of types) (err error) {
	for c.piece < index {
		if err := c.wait(); err != nil {
			return err
		}
		c.piece++
		piece := pieceOf(c.task.Split(), c.piece)
		c.run.encode, c.run.number, c.run.input = c.in.encoder(of), piece.number, &piece.FileRange
		if c.process, err = c.start(c.task, c.run, c.emit); err != nil {
			return c.blame(err)
		}
	}
	return nil
}

func (c *childChain) wait() error {
	if c.process == nil {
		return nil
	}
	return c.blame(c.process.Wait())
}

// blame names the child's input, since the reader is ahead of it.
func (c *childChain) blame(err error) error {
	return mrapp.At(mrapp.Split{Files: []mrapp.FileRange{*c.run.input}}.String(), err)
}

func (c *childChain) kill() {
	if c.process != nil {
		c.process.Kill()
	}
}

// reducer is also the combiner. As on Hadoop, a child with no input runs, but nothing of it is kept.
func (c children) reducer(run child) reducer {
	return func(task *mrapp.Task, in groups, emit emitFunc) (err error) {
		run := run
		run.number = task.Index()
		input := fmt.Sprintf("partition %d", task.Index())
		if task.IsMap() {
			first := pieceOf(task.Split(), 0)
			run.number, run.input, input = first.number, &first.FileRange, task.Split().String()
		}
		var process *pipe.Process
		defer func() {
			if process != nil {
				process.Kill()
			}
			err = mrapp.At(input, err) // The key that was read last need not be the child's.
		}()
		for key, values := range in {
			if process == nil {
				if process, err = c.start(task, run, emit); err != nil {
					return err
				}
			}
			if !process.SendGroup(key, values) {
				break
			}
		}
		if process == nil {
			run.discard = true
			if process, err = c.start(task, run, func(_, _ []byte) {}); err != nil {
				return err
			}
		}
		return process.Wait()
	}
}
