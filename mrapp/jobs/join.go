package jobs

import (
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/format"
)

var (
	joinOp = conf.Choice("join.op", []string{"inner", "outer", "override"},
		"inner keeps the keys that every input has, outer all keys, and override the values of the last input that has the key.")
	joinFormat = conf.Choice("join.format", []string{"text", "sequencefile"}, "What join reads: key<TAB>value lines, or SequenceFiles.")
	joinTables = conf.IntIn("join.tables", 0, 2, 1000, "The number of join's inputs. It is set for you.")
)

// A cell is a value, and the number of the input that it came from.
type cell = mrapp.Pair[int, string]

// Join treats each input as a table of keys and values, and writes key<TAB>[a,b,...] for
// each combination of a key's values. The tables need not be sorted or partitioned.
func Join() *mrapp.Job {
	job := mrapp.NewDynamicJob("join", func(c conf.Config) (*mrapp.Job, error) {
		in := format.KeyValueLines
		if joinFormat.Get(c) == "sequencefile" {
			in = format.SequenceFileAsText
		}
		var tables []mrapp.Source[string, cell]
		for i := range joinTables.Get(c) {
			tables = append(tables, mrapp.From(func(p *mrapp.Plan) []string { return p.Inputs()[i : i+1] }, in, tagWith(i)))
		}
		shuffle := mrapp.Shuffle[string, cell]{Key: mrapp.String, Value: mrapp.PairOf(mrapp.Int, mrapp.String)}
		return mrapp.NewMultiJob("join", tables, shuffle, joinCells, mrapp.Text), nil
	})
	job.Summary = "Join two or more inputs of key<TAB>value lines by key"
	job.Check = func(p *mrapp.Plan) error {
		if len(p.Inputs()) < 2 || len(p.Args()) > 0 {
			return errors.New("join needs an --input for each of two or more tables, and takes no arguments")
		}
		p.Config()[joinTables.Name] = strconv.Itoa(len(p.Inputs()))
		return nil
	}
	return job
}

func tagWith(table int) mrapp.Mapper[mrapp.Pair[string, string], string, cell] {
	return mrapp.EachRecord(func(_ *mrapp.Task, row mrapp.Pair[string, string], emit func(string, cell)) error {
		if row.First != "" || row.Second != "" { // A blank line is not a row.
			emit(row.First, cell{First: table, Second: row.Second})
		}
		return nil
	})
}

// joinCells relies on a key's values arriving in the order of the inputs: it
// holds those of the earlier tables, and streams those of the last.
func joinCells(t *mrapp.Task, keys iter.Seq2[string, *mrapp.Values[cell]], emit func(string, string)) error {
	j := joiner{op: joinOp.Get(t.Config()), held: make([][]string, joinTables.Get(t.Config())), emit: emit}
	last := len(j.held) - 1
	for key, cells := range keys {
		for i := range j.held {
			clear(j.held[i])
			j.held[i] = j.held[i][:0]
		}
		room := t.Memory() / 8
		for c := range cells.All() {
			if c.First == last {
				j.held[last] = append(j.held[last][:0], c.Second)
				j.write(key)
				continue
			}
			const stringHeader = 16
			if room -= int64(len(c.Second)) + stringHeader; room < 0 {
				return mrapp.BadInput(fmt.Errorf("the key's values in input %d fill an eighth of the task's memory: name the largest input last", c.First+1))
			}
			j.held[c.First] = append(j.held[c.First], c.Second)
		}
		if len(j.held[last]) == 0 {
			j.write(key)
		}
	}
	return nil
}

type joiner struct {
	op    string
	held  [][]string // by table
	tuple []string
	emit  func(string, string)
}

func (j *joiner) write(key string) {
	if j.op != "override" {
		j.combine(key)
		return
	}
	table := len(j.held) - 1
	for len(j.held[table]) == 0 {
		table--
	}
	for _, value := range j.held[table] {
		j.emit(key, value)
	}
}

// combine extends the tuple with each value of the next table.
func (j *joiner) combine(key string) {
	table := len(j.tuple)
	if table == len(j.held) {
		j.emit(key, "["+strings.Join(j.tuple, ",")+"]")
		return
	}
	values := j.held[table]
	if len(values) == 0 && j.op == "outer" {
		values = []string{""}
	}
	for _, value := range values {
		j.tuple = append(j.tuple[:table], value)
		j.combine(key)
	}
	j.tuple = j.tuple[:table]
}
