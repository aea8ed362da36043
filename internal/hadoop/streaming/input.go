package streaming

import (
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/internal/compress"
	"github.com/bobbin/bobbin/internal/hadoop/writable"
	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/format"
)

// input is one of Hadoop's input formats, with its splits.
type input struct {
	open      source
	types     types
	anyTypes  bool // each file declares its own
	plainText bool // exactly TextInputFormat, whose keys a command does not get
	skipKeys  bool // the mapper has no use for them

	rule     splitRule
	lines    bool // which Hadoop can split inside bzip2
	nLines   bool
	combine  bool
	mapOnly  bool
	mayPack  bool
	sequence bool
}

// minSequenceSplit is the distance between a SequenceFile's sync points.
const minSequenceSplit = 100 << 10

func (p *properties) input(mapOnly bool) *input {
	in := &input{mapOnly: mapOnly, mayPack: p.flag("bobbin.input.pack", true), rule: p.splitRule(), types: types{writable.Long, writable.Text}}
	class := p.word(keyInputFormat, "")
	if reader := p.word(keyRecordReader, ""); reader != "" && hadoopClass(class) != "TextInputFormat" {
		if name := hadoopClass(reader); name != "StreamXmlRecordReader" && name != "StreamXmlRecord" {
			p.refuseClass("-inputreader", reader, "StreamXmlRecordReader")
		}
		in.open, in.types = p.xmlSource(), textTypes
		return in
	}
	switch hadoopClass(class) {
	case "", "TextInputFormat":
		in.open, in.plainText, in.lines = in.withOffsets(mrapp.BorrowedLines, writable.Text), true, true
	case "CombineTextInputFormat":
		in.open, in.combine = in.withOffsets(mrapp.BorrowedLines, writable.Text), true
	case "NLineInputFormat":
		in.open, in.nLines = in.withOffsets(nLines(), writable.Text), true
	case "FixedLengthInputFormat":
		if p.number("fixedlengthinputformat.record.length", 0, 0) == 0 {
			p.refuse("FixedLengthInputFormat needs fixedlengthinputformat.record.length")
		}
		in.open, in.types.value = in.withOffsets(format.BorrowedFixedLength(0), writable.Bytes), writable.Bytes
	case "KeyValueTextInputFormat", "StreamInputFormat":
		in.open, in.types, in.lines = keyValueSource, textTypes, true
	case "SequenceFileInputFormat":
		in.open, in.anyTypes, in.sequence = sequenceSource(false), true, true
	case "SequenceFileAsTextInputFormat":
		in.open, in.types, in.sequence = sequenceSource(true), textTypes, true
	case "AutoInputFormat":
		in.open, in.anyTypes = autoSource(in.withOffsets(mrapp.BorrowedLines, writable.Text)), true
	default:
		p.refuseClass("-inputformat", class, "the input formats Text, KeyValueText, NLine, FixedLength, CombineText, SequenceFile, SequenceFileAsText and Auto")
	}
	if in.sequence {
		in.rule.minSize = max(in.rule.minSize, minSequenceSplit)
	}
	return in
}

func nLines() mrapp.InputFormat[[]byte] { return format.NLines(mrapp.BorrowedLines, 0) }

// Splits makes Hadoop's splits. A map-only job's show in its part files, so they are never packed.
func (in *input) Splits(plan *mrapp.Plan, paths []string) ([]mrapp.Split, error) {
	if in.combine {
		return combinedSplits(plan, paths)
	}
	pieces, err := in.pieces(plan, paths)
	if err != nil {
		return nil, err
	}
	perSplit := 1
	if in.mapOnly {
		pieces = inNumberOrder(pieces)
	} else if in.mayPack && !in.nLines {
		perSplit = len(pieces) / int(max(in.rule.maps, packedTasks))
	}
	splits := pack(pieces, perSplit)
	return splits, plan.Locate(splits)
}

func (in *input) pieces(plan *mrapp.Plan, paths []string) ([]piece, error) {
	if in.nLines {
		return linePieces(plan, paths)
	}
	files, err := plan.List(paths...)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		if _, err := compress.ForPath(f.Path); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	pieces, err := in.rule.cut(files, func(f mrapp.File) bool {
		// The first range of a bzip2 file reads it all. The others keep the part files' numbers as on Hadoop.
		return in.sequence || !f.Compressed() || in.lines && strings.HasSuffix(strings.ToLower(f.Path), ".bz2")
	})
	number(pieces, func(i int) int64 { return pieces[i].Length })
	return pieces, err
}

// linePieces makes NLineInputFormat's splits.
func linePieces(plan *mrapp.Plan, paths []string) ([]piece, error) {
	splits, err := nLines().Splits(plan, paths)
	pieces, lengths := make([]piece, len(splits)), make([]int64, len(splits))
	var start int64
	for i, split := range splits {
		r := split.Files[0]
		pieces[i] = piece{FileRange: r, data: split.Data}
		// On Hadoop, a file's first split is a byte shorter than its lines.
		lengths[i] = r.Start + r.Length - max(start, 1)
		if start = r.Start + r.Length; start == r.Size {
			start = 0
		}
	}
	number(pieces, func(i int) int64 { return lengths[i] })
	return pieces, err
}

// combinedSplits makes CombineTextInputFormat's splits, in which all pieces have their task's number.
func combinedSplits(plan *mrapp.Plan, paths []string) ([]mrapp.Split, error) {
	splits, err := mrapp.BorrowedLines.Splits(plan, paths)
	for i, native := range splits {
		splits[i] = mrapp.Split{Hosts: native.Hosts}
		for _, r := range native.Files {
			addPiece(&splits[i], piece{FileRange: r, number: i})
		}
	}
	return splits, err
}
