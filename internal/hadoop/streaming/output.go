package streaming

import (
	"github.com/bobbin/bobbin/internal/hadoop/writable"
	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/format"
)

type (
	outputFormat = mrapp.OutputFormat[[]byte, []byte]
	recordWriter = mrapp.RecordWriter[[]byte, []byte]
)

func (p *properties) output(of types) outputFormat {
	switch class := p.word(keyOutputFormat, "TextOutputFormat"); hadoopClass(class) {
	case "TextOutputFormat":
		separator := p.separator("mapreduce.output.textoutputformat.separator")
		if of == textTypes {
			return mrapp.Text[[]byte, []byte]()
		}
		return printedOutput{of, separator}
	case "SequenceFileOutputFormat":
		return sequenceOutput{of}
	case "NullOutputFormat":
	default:
		p.refuseClass("-outputformat", class, "TextOutputFormat, SequenceFileOutputFormat and NullOutputFormat")
	}
	return nullOutput{}
}

// writerFuncs is a RecordWriter.
type writerFuncs struct {
	write func(key, value []byte) error
	close func() error
}

func (w writerFuncs) Write(key, value []byte) error { return w.write(key, value) }
func (w writerFuncs) Close() error                  { return w.close() }

// printedOutput is text output for classes other than Text. A null side is left out with the separator.
type printedOutput struct {
	types
	separator string
}

func (o printedOutput) Create(t *mrapp.Task, name string) (recordWriter, error) {
	lines, err := mrapp.Text[[]byte, mrapp.None]().Create(t, name)
	if err != nil {
		return nil, err
	}
	var line []byte
	return writerFuncs{close: lines.Close, write: func(key, value []byte) error {
		switch {
		case o.key == writable.Null && o.value == writable.Null:
			return nil
		case o.key == writable.Null:
			line = o.value.AppendText(line[:0], value)
		case o.value == writable.Null:
			line = o.key.AppendText(line[:0], key)
		default:
			line = o.value.AppendText(append(o.key.AppendText(line[:0], key), o.separator...), value)
		}
		return lines.Write(line, mrapp.None{})
	}}, nil
}

type sequenceOutput struct{ types }

func (o sequenceOutput) Create(t *mrapp.Task, name string) (recordWriter, error) {
	file, err := format.RawSequenceFileOutput(o.key.Class(), o.value.Class()).Create(t, name)
	if err != nil {
		return nil, err
	}
	var rawKey, rawValue []byte
	return writerFuncs{close: file.Close, write: func(key, value []byte) error {
		rawKey, rawValue = o.key.AppendSerialised(rawKey[:0], key), o.value.AppendSerialised(rawValue[:0], value)
		return file.Write(rawKey, rawValue)
	}}, nil
}

type nullOutput struct{}

func (nullOutput) Create(*mrapp.Task, string) (recordWriter, error) { return nullOutput{}, nil }
func (nullOutput) Write(_, _ []byte) error                          { return nil }
func (nullOutput) Close() error                                     { return nil }
