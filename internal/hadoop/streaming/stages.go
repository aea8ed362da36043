package streaming

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/bobbin/bobbin/internal/hadoop/aggregate"
	"github.com/bobbin/bobbin/internal/hadoop/writable"
	"github.com/bobbin/bobbin/mrapp"
)

// keyShipped lists the names in a task's directory, so that a script is not taken for a class.
const keyShipped = "stream.shipped.names"

// stage returns either the words of a stage's command, or the name of its Java class.
func (p *properties) stage(key, classKey, identity string) (words []string, class string) {
	command := p.text(key, "")
	if command == "" {
		return nil, p.word(classKey, identity)
	}
	if looksLikeClass(command) && !slices.Contains(strings.Split(p.text(keyShipped, ""), ","), command) {
		return nil, command
	}
	if words = commandWords(command); len(words) == 0 {
		p.refuse("the command %q is empty", command)
		words = []string{command}
	}
	return words, ""
}

// looksLikeClass matches names such as com.example.Mapper.
func looksLikeClass(name string) bool {
	parts := strings.Split(name, ".")
	last := parts[len(parts)-1]
	foreign := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._$", r)
	}
	return len(parts) > 2 && !slices.Contains(parts, "") && unicode.IsUpper(rune(last[0])) && !strings.ContainsFunc(name, foreign)
}

func (p *properties) mapper(in *input, children children) (mapper, types) {
	words, class := p.stage(keyMapper, "mapred.mapper.class", "IdentityMapper")
	switch hadoopClass(class) {
	case "":
		protocol := p.inputProtocol("map")
		protocol.ignoreKey = p.flag("stream.map.input.ignoreKey", in.plainText) && protocol.io == ioText
		in.skipKeys = protocol.ignoreKey
		decode, mapped := p.outputProtocol("map")
		return children.mapper(child{words: words, decode: decode}, protocol), mapped
	case "FieldSelectionMapReduce":
		return selectingMapper(p.fieldSelection("map"), in.plainText), textTypes
	case "IdentityMapper":
	default:
		p.refuseClass("-mapper", class, "IdentityMapper and FieldSelectionMapReduce")
	}
	mapped := in.types
	if in.anyTypes {
		mapped = types{p.writable("key", "LongWritable"), p.writable("value", "Text")}
	}
	return identityMapper(mapped), mapped
}

// writable reads the class that the job declares for a side, "key" or "value", of its mapper's output.
func (p *properties) writable(side, fallback string) writable.Type {
	class := p.word("mapreduce.map.output."+side+".class", p.word("mapreduce.job.output."+side+".class", "org.apache.hadoop.io."+fallback))
	t, err := writable.ByClass(class)
	if err != nil {
		p.refuse("%w", err)
	}
	return t
}

func identityMapper(declared types) mapper {
	return func(_ *mrapp.Task, records iter.Seq[*record], emit emitFunc) error {
		for rec := range records {
			if rec.types != declared {
				return mrapp.BadInput(fmt.Errorf("the input holds other classes than the job declares: set mapreduce.job.output.key.class=%s and mapreduce.job.output.value.class=%s",
					rec.types.key.Class(), rec.types.value.Class()))
			}
			emit(rec.key, rec.value)
		}
		return nil
	}
}

func selectingMapper(selection fieldSelection, ignoreKey bool) mapper {
	return func(_ *mrapp.Task, records iter.Seq[*record], emit emitFunc) error {
		var line []byte
		selectFields := selection.selector(emit)
		for rec := range records {
			if line = line[:0]; !ignoreKey {
				line = rec.types.key.AppendText(line, rec.key) // Hadoop puts no separator behind it.
			}
			line = rec.types.value.AppendText(line, rec.value)
			selectFields(line)
		}
		return nil
	}
}

func (p *properties) aggregates() bool { return strings.EqualFold(p.text(keyReducer, ""), "aggregate") }

func (p *properties) reducer(mapped types, children children) (reducer, types) {
	words, class := p.stage(keyReducer, "mapred.reducer.class", "IdentityReducer")
	if p.aggregates() {
		class = "ValueAggregatorReducer"
	}
	switch hadoopClass(class) {
	case "":
		if mapped.key == writable.Long && p.text(keyMapper, "") == "" && p.text(keyInputFormat, "") == "" {
			p.refuse("without -mapper, the reducer would get each line's offset as its key; use -mapper cat")
		}
		decode, reduced := p.outputProtocol("reduce")
		return children.reducer(child{words: words, encode: p.inputProtocol("reduce").encoder(mapped), decode: decode}), reduced
	case "ValueAggregatorReducer":
		return aggregating((*aggregate.Aggregators).Reduce), textTypes
	case "FieldSelectionMapReduce":
		selection := p.fieldSelection("reduce")
		return selectingReducer(selection), selection.reduceTypes()
	case "IdentityReducer":
	default:
		p.refuseClass("-reducer", class, "IdentityReducer, FieldSelectionMapReduce and aggregate")
	}
	return identityReducer, mapped
}

func (p *properties) combiner(mapped types, children children) reducer {
	words, class := p.stage(keyCombiner, "mapred.combiner.class", "IdentityReducer")
	if p.aggregates() {
		class = "ValueAggregatorCombiner"
	}
	switch hadoopClass(class) {
	case "":
		decode, combined := p.outputProtocol("reduce")
		if combined != mapped {
			p.refuse("-combiner: stream.reduce.output must be the same as stream.map.output, since the combiner's records take the mapper's place")
		}
		return children.reducer(child{words: words, encode: p.inputProtocol("reduce").encoder(mapped), decode: decode})
	case "ValueAggregatorCombiner":
		return aggregating((*aggregate.Aggregators).Combine)
	case "IdentityReducer":
	default:
		p.refuseClass("-combiner", class, "IdentityReducer and ValueAggregatorCombiner")
	}
	return nil
}

func identityReducer(_ *mrapp.Task, in groups, emit emitFunc) error {
	for key, value := range mrapp.Flatten(in) {
		emit(key, value)
	}
	return nil
}

func aggregating(fold func(*aggregate.Aggregators, []byte, iter.Seq[[]byte], emitFunc) error) reducer {
	return func(_ *mrapp.Task, in groups, emit emitFunc) error {
		aggregators := aggregate.New()
		for key, values := range in {
			if err := fold(aggregators, key, values.All(), emit); err != nil {
				return mrapp.BadInput(err)
			}
		}
		return nil
	}
}

func selectingReducer(selection fieldSelection) reducer {
	return func(_ *mrapp.Task, in groups, emit emitFunc) error {
		var line []byte
		selectFields := selection.selector(emit)
		for key, value := range mrapp.Flatten(in) {
			line = append(append(append(line[:0], key...), selection.separator), value...)
			selectFields(line)
		}
		return nil
	}
}
