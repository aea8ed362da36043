package streaming

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/mrapp/conf"
)

// propertyPrefix marks Hadoop's properties in the job's configuration.
const propertyPrefix = "hadoop:"

// Properties that more than one file names. The first few hold the command line's options.
const (
	keyMapper       = "stream.map.streamprocessor"
	keyCombiner     = "stream.combine.streamprocessor"
	keyReducer      = "stream.reduce.streamprocessor"
	keyInputFormat  = "mapred.input.format.class"
	keyOutputFormat = "mapred.output.format.class"
	keyPartitioner  = "mapred.partitioner.class"
	keyRecordReader = "stream.recordreader.class"

	keyMaps     = "mapreduce.job.maps"
	keyReduces  = "mapreduce.job.reduces"
	keyJobName  = "mapreduce.job.name"
	keyMaxSplit = "mapreduce.input.fileinputformat.split.maxsize"
	keyCompress = "mapreduce.output.fileoutputformat.compress"
	keyCodec    = "mapreduce.output.fileoutputformat.compress.codec"
)

// properties reads a job's Hadoop properties. It gathers their faults, so that
// the code that builds the job need not stop at each, and remembers what was read.
type properties struct {
	values map[string]string
	read   map[string]bool
	notes  []string
	faults []error
}

func propertiesOf(config conf.Config) *properties {
	p := &properties{values: map[string]string{}, read: map[string]bool{}}
	for name, value := range config {
		if key, ok := strings.CutPrefix(name, propertyPrefix); ok {
			p.values[key] = value
		}
	}
	return p
}

func (p *properties) refuse(format string, args ...any) {
	fault := fmt.Errorf(format, args...)
	if !slices.ContainsFunc(p.faults, func(known error) bool { return known.Error() == fault.Error() }) {
		p.faults = append(p.faults, fault)
	}
}

func (p *properties) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.notes, note) {
		p.notes = append(p.notes, note)
	}
}

func (p *properties) err() error { return errors.Join(p.faults...) }

// text returns a value as it was written. As on Hadoop, an empty one is no value.
func (p *properties) text(key, fallback string) string {
	value, set := p.values[key]
	if set && value == "" && fallback != "" {
		p.note("%s is empty, so it has its default, %q, as on Hadoop", key, fallback)
	}
	p.read[key] = true
	return cmp.Or(value, fallback)
}

func (p *properties) word(key, fallback string) string {
	return cmp.Or(strings.TrimSpace(p.text(key, fallback)), fallback)
}

func (p *properties) separator(key string) string {
	value := p.text(key, "\t")
	if value == `\t` {
		p.note(`%s is a backslash and a t, as on Hadoop; for a tab, leave it out or write $'\t'`, key)
	}
	return value
}

func (p *properties) number(key string, fallback, least int64) int64 {
	text := p.word(key, strconv.FormatInt(fallback, 10))
	digits, base := text, 10
	if hex, ok := strings.CutPrefix(strings.ToLower(text), "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseInt(digits, base, 64)
	if err != nil || n < least {
		p.refuse("%s is %q: want a whole number of at least %d", key, text, least)
		return fallback
	}
	return n
}

func (p *properties) flag(key string, fallback bool) bool {
	switch text := p.word(key, strconv.FormatBool(fallback)); strings.ToLower(text) {
	case "true":
		return true
	case "false":
		return false
	default:
		p.note("%s is %q, which is neither true nor false, so it is %t, as on Hadoop", key, text, fallback)
		return fallback
	}
}

// hadoopClass returns the last part of the name of one of Hadoop's classes. Any other name comes back whole.
func hadoopClass(name string) string {
	if strings.HasPrefix(name, "org.apache.hadoop.") {
		return name[strings.LastIndexByte(name, '.')+1:]
	}
	return name
}

func (p *properties) refuseClass(role, name, provided string) {
	p.refuse("%s: class not found: %s. Bobbin runs no Java; it provides %s", role, name, provided)
}
