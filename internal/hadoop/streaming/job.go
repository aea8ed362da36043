package streaming

import (
	"fmt"
	"iter"
	"strconv"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
)

// Job returns the job that runs every Streaming command line. Translate gives its options.
func Job() *mrapp.Job {
	return mrapp.NewDynamicJob("streaming", func(config conf.Config) (*mrapp.Job, error) { return build(propertiesOf(config)) })
}

type (
	emitFunc = func(key, value []byte)
	groups   = iter.Seq2[[]byte, *mrapp.Values[[]byte]]
	mapper   = mrapp.Mapper[*record, []byte, []byte]
	reducer  = mrapp.Reducer[[]byte, []byte, []byte, []byte]
)

// childMemory is the share of a container that the sort buffer leaves to a command.
const childMemory = 0.5

func build(p *properties) (*mrapp.Job, error) {
	reduces := p.number(keyReduces, 1, 0)
	children := p.children()
	input := p.input(reduces == 0)
	mapper, mapped := p.mapper(input, children)

	var job *mrapp.Job
	if reduces == 0 {
		job = mrapp.NewMapJob("streaming", input, mapper, mrapp.To(p.output(mapped)))
	} else {
		shuffle := p.shuffle(mapped.key)
		shuffle.Combiner = p.combiner(mapped, children)
		reducer, reduced := p.reducer(mapped, children)
		job = mrapp.NewJob("streaming", input, mapper, shuffle, reducer, mrapp.To(p.output(reduced)))
	}
	job.ChildMemory = childMemory
	job.PartSuffix = func(t *mrapp.Task) string { return fmt.Sprintf("-%05d", t.Index()) }
	job.Prepare = func(plan *mrapp.Plan) error {
		maps := 0
		for _, split := range plan.Splits {
			for i := range split.Files {
				maps = max(maps, pieceOf(split, i).number+1)
			}
		}
		plan.Config()[propertyPrefix+keyMaps] = strconv.Itoa(maps)
		plan.SetReducers(int(reduces))
		return nil
	}
	return job, p.err()
}
