package hadoopconf

import (
	"strings"
	"sync"
)

// Canonical returns the current spelling of a key.
func Canonical(key string) string {
	key = strings.TrimSpace(key)
	if current, ok := renamed()[key]; ok {
		return current
	}
	return key
}

// renamed maps deprecated keys to the keys that replaced them.
var renamed = sync.OnceValue(func() map[string]string {
	return map[string]string{
		"dfs.block.size":  "dfs.blocksize",
		"dfs.umaskmode":   "fs.permissions.umask-mode",
		"fs.default.name": "fs.defaultFS",
		"fs.s3a.server-side-encryption-algorithm":   "fs.s3a.encryption.algorithm",
		"fs.s3a.server-side-encryption.key":         "fs.s3a.encryption.key",
		"io.sort.factor":                            "mapreduce.task.io.sort.factor",
		"io.sort.mb":                                "mapreduce.task.io.sort.mb",
		"job.local.dir":                             "mapreduce.job.local.dir",
		"key.value.separator.in.input.line":         "mapreduce.input.keyvaluelinerecordreader.key.value.separator",
		"map.input.file":                            "mapreduce.map.input.file",
		"map.input.length":                          "mapreduce.map.input.length",
		"map.input.start":                           "mapreduce.map.input.start",
		"map.output.key.field.separator":            "mapreduce.map.output.key.field.separator",
		"map.output.key.value.fields.spec":          "mapreduce.fieldsel.map.output.key.value.fields.spec",
		"mapred.cache.archives":                     "mapreduce.job.cache.archives",
		"mapred.cache.files":                        "mapreduce.job.cache.files",
		"mapred.cache.localArchives":                "mapreduce.job.cache.local.archives",
		"mapred.cache.localFiles":                   "mapreduce.job.cache.local.files",
		"mapred.compress.map.output":                "mapreduce.map.output.compress",
		"mapred.data.field.separator":               "mapreduce.fieldsel.data.field.separator",
		"mapred.input.dir":                          "mapreduce.input.fileinputformat.inputdir",
		"mapred.input.dir.recursive":                "mapreduce.input.fileinputformat.input.dir.recursive",
		"mapred.job.id":                             "mapreduce.job.id",
		"mapred.job.map.memory.mb":                  "mapreduce.map.memory.mb",
		"mapred.job.name":                           "mapreduce.job.name",
		"mapred.job.priority":                       "mapreduce.job.priority",
		"mapred.job.queue.name":                     "mapreduce.job.queuename",
		"mapred.job.reduce.memory.mb":               "mapreduce.reduce.memory.mb",
		"mapred.line.input.format.linespermap":      "mapreduce.input.lineinputformat.linespermap",
		"mapred.linerecordreader.maxlength":         "mapreduce.input.linerecordreader.line.maxlength",
		"mapred.map.child.env":                      "mapreduce.map.env",
		"mapred.map.child.java.opts":                "mapreduce.map.java.opts",
		"mapred.map.max.attempts":                   "mapreduce.map.maxattempts",
		"mapred.map.output.compression.codec":       "mapreduce.map.output.compress.codec",
		"mapred.map.tasks":                          "mapreduce.job.maps",
		"mapred.map.tasks.speculative.execution":    "mapreduce.map.speculative",
		"mapred.mapoutput.key.class":                "mapreduce.map.output.key.class",
		"mapred.mapoutput.value.class":              "mapreduce.map.output.value.class",
		"mapred.max.map.failures.percent":           "mapreduce.map.failures.maxpercent",
		"mapred.max.reduce.failures.percent":        "mapreduce.reduce.failures.maxpercent",
		"mapred.max.split.size":                     "mapreduce.input.fileinputformat.split.maxsize",
		"mapred.min.split.size":                     "mapreduce.input.fileinputformat.split.minsize",
		"mapred.output.compress":                    "mapreduce.output.fileoutputformat.compress",
		"mapred.output.compression.codec":           "mapreduce.output.fileoutputformat.compress.codec",
		"mapred.output.compression.type":            "mapreduce.output.fileoutputformat.compress.type",
		"mapred.output.dir":                         "mapreduce.output.fileoutputformat.outputdir",
		"mapred.output.key.class":                   "mapreduce.job.output.key.class",
		"mapred.output.key.comparator.class":        "mapreduce.job.output.key.comparator.class",
		"mapred.output.value.class":                 "mapreduce.job.output.value.class",
		"mapred.output.value.groupfn.class":         "mapreduce.job.output.group.comparator.class",
		"mapred.reduce.child.env":                   "mapreduce.reduce.env",
		"mapred.reduce.child.java.opts":             "mapreduce.reduce.java.opts",
		"mapred.reduce.max.attempts":                "mapreduce.reduce.maxattempts",
		"mapred.reduce.parallel.copies":             "mapreduce.reduce.shuffle.parallelcopies",
		"mapred.reduce.slowstart.completed.maps":    "mapreduce.job.reduce.slowstart.completedmaps",
		"mapred.reduce.tasks":                       "mapreduce.job.reduces",
		"mapred.reduce.tasks.speculative.execution": "mapreduce.reduce.speculative",
		"mapred.skip.on":                            "mapreduce.job.skiprecords",
		"mapred.task.id":                            "mapreduce.task.attempt.id",
		"mapred.task.is.map":                        "mapreduce.task.ismap",
		"mapred.task.partition":                     "mapreduce.task.partition",
		"mapred.task.timeout":                       "mapreduce.task.timeout",
		"mapred.text.key.comparator.options":        "mapreduce.partition.keycomparator.options",
		"mapred.text.key.partitioner.options":       "mapreduce.partition.keypartitioner.options",
		"mapred.textoutputformat.separator":         "mapreduce.output.textoutputformat.separator",
		"mapred.tip.id":                             "mapreduce.task.id",
		"mapred.work.output.dir":                    "mapreduce.task.output.dir",
		"mapred.working.dir":                        "mapreduce.job.working.dir",
		"min.num.spills.for.combine":                "mapreduce.map.combine.minspills",
		"reduce.output.key.value.fields.spec":       "mapreduce.fieldsel.reduce.output.key.value.fields.spec",
	}
})
