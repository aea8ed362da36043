package streaming

import (
	"fmt"
	"math"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/keyfield"
	"github.com/bobbin/bobbin/internal/hadoop/writable"
	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/pipe"
)

type shuffle = mrapp.Shuffle[[]byte, []byte]

func (p *properties) shuffle(key writable.Type) shuffle {
	s := pipe.Shuffle()
	s.Key = p.keyCodec(key)
	hash := key.Hash
	switch class := p.word(keyPartitioner, "HashPartitioner"); hadoopClass(class) {
	case "HashPartitioner":
	case "KeyFieldBasedPartitioner":
		hash = p.partitionFields(key).Hash
	case "TotalOrderPartitioner":
		return p.totalOrder(s, key)
	default:
		p.refuseClass("-partitioner", class, "HashPartitioner, KeyFieldBasedPartitioner and TotalOrderPartitioner")
	}
	s.Partition = func(key, _ []byte, n int) int { return int(uint32(hash(key)&math.MaxInt32) % uint32(n)) }
	return s
}

func (p *properties) partitionFields(key writable.Type) keyfield.Selector {
	const property = "mapreduce.partition.keypartitioner.options"
	if fields := p.number("num.key.fields.for.partition", 0, 0); fields > 0 {
		return p.keyFields(key, property, fmt.Sprintf("-k1,%d", fields))
	}
	return p.keyFields(key, property, p.text(property, ""))
}

func (p *properties) keyFields(key writable.Type, property, options string) keyfield.Selector {
	if key != writable.Text {
		p.refuse("key fields need keys of text, but the mapper's are %s", key.Class())
	}
	selector, ignored, err := keyfield.Parse(options, p.separator("mapreduce.map.output.key.field.separator"))
	if err != nil {
		p.refuse("%s: %w", property, err)
	}
	if len(ignored) > 0 {
		p.note("%s: %s means nothing here, as on Hadoop", property, strings.Join(ignored, " "))
	}
	return selector
}

// keyCodec returns an encoding whose byte order is the job's. Like BorrowedBytes, it lends the keys that it decodes.
func (p *properties) keyCodec(key writable.Type) mrapp.Codec[[]byte] {
	// A command sees no groups, and KeyFieldBasedComparator groups whole keys.
	const grouping, sorting = "mapreduce.job.output.group.comparator.class", "mapreduce.job.output.key.comparator.class"
	if class := p.word(grouping, "KeyFieldBasedComparator"); hadoopClass(class) != "KeyFieldBasedComparator" {
		p.refuseClass(grouping, class, "KeyFieldBasedComparator")
	}
	switch class := p.word(sorting, "Text$Comparator"); hadoopClass(class) {
	case "KeyFieldBasedComparator":
		const property = "mapreduce.partition.keycomparator.options"
		fields := p.keyFields(key, property, p.text(property, ""))
		return mrapp.NewCodec(fields.AppendSortKey, func(src []byte) ([]byte, error) { return fields.Key(src), nil })
	case "Text$Comparator", "BytesWritable$Comparator":
	default:
		p.refuseClass(sorting, class, "KeyFieldBasedComparator")
	}
	if key.SortsAsBytes() {
		return mrapp.BorrowedBytes
	}
	return mrapp.NewCodec(key.AppendSortKey, func(src []byte) ([]byte, error) { return src[writable.SortPrefixSize:], nil })
}
