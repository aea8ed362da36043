package format

import (
	"cmp"
	"errors"
	"io"

	"github.com/bobbin/bobbin/internal/compress"
	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/format/internal/seqfile"
)

var (
	compressionType = conf.Choice("mapreduce.output.fileoutputformat.compress.type", []string{"BLOCK", "RECORD", "NONE"},
		"What a compressed SequenceFile compresses: blocks of records, each value, or nothing.")
	syncInterval = conf.Size("io.seqfile.compress.blocksize", 0,
		"Plain bytes between the points at which a SequenceFile can be split. By default 1 MB for blocks, and otherwise 100 KiB.")
)

// SequenceFile reads Hadoop's SequenceFiles, in any of their three layouts.
//
//	string, []byte             Text, BytesWritable
//	int, int64, int32, ...     any of the integer Writables, if the value fits
//	float32, float64           FloatWritable; float64 also DoubleWritable
//	bool                       BooleanWritable
//	mrapp.None                 any class, which is ignored
//	a Writable                 its own class
func SequenceFile[K, V any]() mrapp.InputFormat[mrapp.Pair[K, V]] {
	return checked[mrapp.Pair[K, V]]{decodedSequenceFile(decoderOf[K], decoderOf[V]), sequenceOutput[K, V]{}.Check}
}

// SequenceFileAsText reads SequenceFiles of Hadoop's basic Writables, and
// gives keys and values as Java prints them.
var SequenceFileAsText = decodedSequenceFile(printerOf, printerOf)

// RawRecord is a serialised key and value, which are valid only until the next record is read.
type RawRecord struct {
	KeyClass, ValueClass string
	Key, Value           []byte
}

// RawSequenceFile reads SequenceFiles of any classes.
var RawSequenceFile = sequenceFile(func(h seqfile.Header) (func(key, value []byte) (RawRecord, error), error) {
	return func(key, value []byte) (RawRecord, error) {
		return RawRecord{h.KeyClass, h.ValueClass, key, value}, nil
	}, nil
})

func decodedSequenceFile[K, V any](
	keys func(class string) (func([]byte) (K, error), error), values func(class string) (func([]byte) (V, error), error),
) mrapp.FileFormat[mrapp.Pair[K, V]] {
	return sequenceFile(func(h seqfile.Header) (func(key, value []byte) (mrapp.Pair[K, V], error), error) {
		decodeKey, keyErr := keys(h.KeyClass)
		decodeValue, valueErr := values(h.ValueClass)
		return func(key, value []byte) (pair mrapp.Pair[K, V], err error) {
			if pair.First, err = decodeKey(key); err == nil {
				pair.Second, err = decodeValue(value)
			}
			return pair, err
		}, cmp.Or(keyErr, valueErr)
	})
}

// sequenceFile makes a format from a function that picks each file's decoder.
// A file's header names its codec, so a suffix such as .snappy does not count.
func sequenceFile[R any](decoder func(seqfile.Header) (func(key, value []byte) (R, error), error)) mrapp.FileFormat[R] {
	return mrapp.FileFormat[R]{Splittable: true, Read: func(t *mrapp.Task, r mrapp.FileRange) (mrapp.RecordReader[R], error) {
		stored, err := t.Open(r.File, 0)
		if err != nil {
			return nil, err
		}
		s := &sequenceReader[R]{ReadCloser: stored}
		if s.records, err = seqfile.NewReader(&s.source, r.Start+r.Length, t.MaxRecordSize()); err == nil {
			s.decode, err = decoder(s.records.Header)
		}
		if err != nil {
			return abandon[R](&s.source, 0, err)
		}
		if r.Start > 0 {
			if _, err = s.Seek(r.Start, io.SeekStart); err == nil {
				err = s.records.Restart(&s.source, r.Start)
			}
		}
		if err != nil {
			return abandon[R](&s.source, r.Start, err)
		}
		return s, nil
	}}
}

type sequenceReader[R any] struct {
	source
	records *seqfile.Reader
	decode  func(key, value []byte) (R, error)
}

func (s *sequenceReader[R]) Offset() int64 { return s.records.Offset() }

func (s *sequenceReader[R]) Next() (record R, err error) {
	key, value, err := s.records.Next()
	if err == nil {
		record, err = s.decode(key, value)
		return record, mrapp.BadInput(err)
	}
	return record, s.blame(err)
}

// SequenceFileOutput writes SequenceFiles. A string is a Text, []byte a BytesWritable,
// int and int64 a LongWritable, int32 an IntWritable, mrapp.None a NullWritable, and
// so on for the types that SequenceFile reads. If the job's output is compressed,
// the files are so inside, and get no suffix. Pass it to a job without calling it.
func SequenceFileOutput[K, V any]() mrapp.OutputFormat[K, V] { return sequenceOutput[K, V]{} }

type sequenceOutput[K, V any] struct{}

func (sequenceOutput[K, V]) mappings() (mapping[K], mapping[V], error) {
	keys, keyErr := mappingOf[K]()
	values, valueErr := mappingOf[V]()
	return keys, values, errors.Join(keyErr, valueErr)
}

func (o sequenceOutput[K, V]) Check(*mrapp.Plan) error {
	_, _, err := o.mappings()
	return err
}

func (o sequenceOutput[K, V]) Create(t *mrapp.Task, name string) (mrapp.RecordWriter[K, V], error) {
	keys, values, err := o.mappings()
	if err != nil {
		return nil, mrapp.BadInput(err)
	}
	raw, err := RawSequenceFileOutput(keys.class, values.class).Create(t, name)
	return &sequenceEncoder[K, V]{RecordWriter: raw, keys: keys, values: values}, err
}

type sequenceEncoder[K, V any] struct {
	mrapp.RecordWriter[[]byte, []byte]
	keys       mapping[K]
	values     mapping[V]
	key, value []byte
}

func (w *sequenceEncoder[K, V]) Write(key K, value V) (err error) {
	if w.key, err = w.keys.encode(w.key[:0], key); err != nil {
		return err
	}
	if w.value, err = w.values.encode(w.value[:0], value); err != nil {
		return err
	}
	return w.RecordWriter.Write(w.key, w.value)
}

// RawSequenceFileOutput writes keys and values that are already serialised as the two Java classes.
func RawSequenceFileOutput(keyClass, valueClass string) mrapp.OutputFormat[[]byte, []byte] {
	return rawSequenceOutput{KeyClass: keyClass, ValueClass: valueClass}
}

type rawSequenceOutput seqfile.Header

func (o rawSequenceOutput) Create(t *mrapp.Task, name string) (_ mrapp.RecordWriter[[]byte, []byte], err error) {
	if layout := compressionType.Get(t.Config()); layout != "NONE" {
		o.Block = layout == "BLOCK"
		if o.Codec, err = compress.ByName(t.OutputCodec()); err != nil {
			return nil, err
		}
	}
	file, err := t.Create(t.PartName(name))
	if err != nil {
		return nil, err
	}
	w := sequenceWriter{seqfile.NewWriter(file, seqfile.Header(o)), file}
	w.Interval = cmp.Or(int(syncInterval.Get(t.Config())), w.Interval)
	return w, nil
}

type sequenceWriter struct {
	*seqfile.Writer
	file io.Closer
}

func (w sequenceWriter) Close() error { return cmp.Or(w.Writer.Close(), w.file.Close()) }
