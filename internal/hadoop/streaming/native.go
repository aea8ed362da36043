package streaming

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/mrapp/conf"
)

// unwanted lists settings that the engine has under Hadoop's names, but that must not reach it.
// Either Streaming ignores them too, or they drop records, or they tune another implementation.
var unwanted = []string{
	keyMaxSplit, keyCompress, keyCodec,
	"mapreduce.output.basename",
	"mapreduce.input.linerecordreader.line.maxlength",
	"mapreduce.map.sort.spill.percent",
	"mapreduce.task.io.sort.factor",
	"mapreduce.reduce.shuffle.read.timeout",
	"yarn.app.mapreduce.am.resource.mb",
}

func isStorageKey(key string) bool {
	namespace, _, _ := strings.Cut(key, ".")
	return slices.Contains([]string{"fs", "dfs", "hadoop", "ipc", "bobbin"}, namespace)
}

// setNative passes on the properties that mean the same to Bobbin.
func (t *translation) setNative(p *properties, given map[string]string) {
	config := t.Options.Config
	for key, value := range given {
		if isStorageKey(key) {
			config[key] = value
		}
	}
	for _, setting := range conf.Declared() {
		key := setting.Name
		if slices.Contains(unwanted, key) {
			continue
		}
		value := p.text(key, "")
		if !strings.HasSuffix(key, "separator") && !strings.HasSuffix(key, "delimiter") {
			value = strings.TrimSpace(value)
		}
		// Hadoop's own default for a task's memory is -1.
		if value != "" && (value != "-1" || !strings.HasSuffix(key, ".memory.mb")) {
			config[key] = value
		}
	}
	config[keyReduces] = strconv.FormatInt(p.number(keyReduces, 1, 0), 10)
	// On Hadoop, naming a codec does not turn compression on.
	if p.flag(keyCompress, false) {
		config[keyCompress], config[keyCodec] = "true", p.word(keyCodec, "deflate")
	}
	if t.args.has("lazyOutput") {
		config["bobbin.output.lazy"] = "true"
	}
	if hadoopClass(p.word(keyInputFormat, "")) == "CombineTextInputFormat" {
		if size := p.number(keyMaxSplit, 0, 0); size > 0 {
			config[keyMaxSplit] = strconv.FormatInt(size, 10)
		}
	}

	t.Options.Name = p.text(keyJobName, "")
	t.Options.Queue = strings.TrimPrefix(p.word("mapreduce.job.queuename", ""), "root.")
	t.Options.Tags = strings.FieldsFunc(p.text("mapreduce.job.tags", ""), func(r rune) bool { return r == ',' || r == ' ' })
	t.Options.Priority = p.priority()
}

// priority gives names the numbers that YARN does.
func (p *properties) priority() int32 {
	const key = "mapreduce.job.priority"
	text := strings.ToUpper(cmp.Or(p.word(key, ""), "DEFAULT"))
	if n := slices.Index([]string{"DEFAULT", "VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"}, text); n >= 0 {
		return int32(n)
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		p.refuse("%s is %q: want a number, or VERY_LOW, LOW, NORMAL, HIGH or VERY_HIGH", key, text)
	}
	return int32(n)
}
