package jobs

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/format"
)

var (
	grepPattern = conf.New("mapreduce.mapper.regex", nil, "", "What grep looks for, in Go's syntax.", regexp.Compile)
	grepGroup   = conf.IntIn("mapreduce.mapper.regexmapper..group", 0, 0, 1000, "The group of grep's pattern that is counted; 0 is the whole match.")
)

// Grep takes the arguments PATTERN [GROUP], and writes count<TAB>match to one file, the
// most frequent first. One job counts the matches, and a second sorts them.
func Grep() *mrapp.Driver {
	counts := mrapp.Shuffle[string, int64]{Key: mrapp.String, Value: mrapp.Int64, Combine: mrapp.Sum[int64]}
	search := mrapp.NewJob("grep-search", mrapp.Lines, findMatches, counts, mrapp.Total, format.SequenceFileOutput)
	search.Check = checkGrep

	ranks := mrapp.Shuffle[int64, string]{Key: mrapp.Descending(mrapp.Int64), OrderBy: mrapp.ByValue(mrapp.String)}
	rank := mrapp.NewJob("grep-sort", format.SequenceFile[string, int64](), mrapp.EachRecord(byCount), ranks, mrapp.Identity, mrapp.Text)
	rank.Prepare = oneReducer

	return &mrapp.Driver{
		Name: "grep", Summary: "Count the matches of PATTERN [GROUP], most frequent first", Jobs: []*mrapp.Job{search, rank},
		Run: func(ctx context.Context, s *mrapp.Session, opts mrapp.Options) error {
			first, second := opts, opts
			first.Output = s.TempOutput(opts, "matches")
			second.Inputs, second.Args = []string{first.Output}, nil
			if _, err := s.Run(ctx, search, first); err != nil {
				return err
			}
			_, err := s.Run(ctx, rank, second)
			return err
		},
	}
}

func checkGrep(p *mrapp.Plan) error {
	if len(p.Args()) > 2 {
		return fmt.Errorf("grep takes PATTERN [GROUP], but was given %q", p.Args())
	}
	for i, arg := range p.Args() {
		p.Config()[[]string{grepPattern.Name, grepGroup.Name}[i]] = arg
	}
	if err := p.Config().Check(); err != nil {
		return err
	}
	pattern, group := grepPattern.Get(p.Config()), grepGroup.Get(p.Config())
	switch {
	case pattern == nil:
		return errors.New("grep needs a pattern as its argument; put it first, since words after --input are inputs")
	case group > pattern.NumSubexp():
		return fmt.Errorf("the pattern %q has no group %d", pattern, group)
	case p.Reducers() == 0:
		return errors.New("grep needs reducers")
	}
	return nil
}

func findMatches(t *mrapp.Task, lines iter.Seq[string], emit func(string, int64)) error {
	pattern, group := grepPattern.Get(t.Config()), grepGroup.Get(t.Config())
	for line := range lines {
		for _, match := range pattern.FindAllStringSubmatchIndex(line, -1) {
			if start, end := match[2*group], match[2*group+1]; start >= 0 {
				emit(line[start:end], 1)
			}
		}
	}
	return nil
}

func byCount(_ *mrapp.Task, match mrapp.Pair[string, int64], emit func(int64, string)) error {
	emit(match.Second, match.First)
	return nil
}
