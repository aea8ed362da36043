package format

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"

	"github.com/bobbin/bobbin/mrapp"
)

// jsonOptions are the rules of encoding/json, which users know, but without its
// second pass over the input, and without replacing bytes that are not UTF-8.
func jsonOptions() json.Options {
	return json.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false),
		jsontext.AllowInvalidUTF8(false), jsontext.EscapeForHTML(false), jsontext.EscapeForJS(false))
}

// JSONLines decodes each line into a new T, by the rules and struct tags of
// encoding/json. Blank lines are passed over. A line that is not one JSON value,
// is not UTF-8, or does not fit T fails the job.
func JSONLines[T any]() mrapp.FileFormat[T] {
	options := jsonOptions()
	return derive(mrapp.BorrowedLines, func(_ *mrapp.Task, next func() ([]byte, error)) func() (T, error) {
		var record, zero T
		return func() (T, error) {
			line, err := next()
			for err == nil && len(bytes.TrimSpace(line)) == 0 {
				line, err = next()
			}
			if err != nil {
				return zero, err
			}
			record = zero
			if err := json.Unmarshal(line, &record, options); err != nil {
				return zero, mrapp.BadInput(fmt.Errorf("the line %.60q is not a JSON record of type %T: %w", line, zero, err))
			}
			return record, nil
		}
	})
}

// JSONLinesOutput writes a line of JSON for each record: {"key":...,"value":...}, or
// one side alone if the other is of type mrapp.None. Map keys are sorted. What JSON
// cannot hold, such as NaN or a string that is not UTF-8, fails the job.
// Pass it to a job without calling it.
func JSONLinesOutput[K, V any]() mrapp.OutputFormat[K, V] { return jsonOutput[K, V]{} }

type jsonOutput[K, V any] struct{}

func (jsonOutput[K, V]) Create(t *mrapp.Task, name string) (mrapp.RecordWriter[K, V], error) {
	var record struct {
		Key   K `json:"key"`
		Value V `json:"value"`
	}
	var written any = &record
	if isNone[V]() {
		written = &record.Key
	} else if isNone[K]() {
		written = &record.Value
	}
	var line bytes.Buffer
	encoder := jsontext.NewEncoder(&line, jsonOptions())
	return createBatched(t, name, nil, func(dst []byte, key K, value V) ([]byte, error) {
		record.Key, record.Value = key, value
		if err := json.MarshalEncode(encoder, written); err != nil {
			return nil, fmt.Errorf("write a record as JSON: %w", err)
		}
		return append(dst, line.Next(line.Len())...), nil
	})
}
