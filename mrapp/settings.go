package mrapp

import (
	"errors"

	"github.com/bobbin/bobbin/internal/compress"
	"github.com/bobbin/bobbin/mrapp/conf"
)

// Settings of file input and output.
var (
	recursive = conf.Bool("mapreduce.input.fileinputformat.input.dir.recursive", false,
		"Read the directories inside an input directory.")
	skipDirs = conf.Bool("mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs", false,
		"Leave out the directories inside an input directory. Otherwise they are an error.")
	packFiles = conf.Bool("bobbin.input.pack", true,
		"Let small files share a split.")
	recordDelimiter = conf.New("textinputformat.record.delimiter", "", "",
		"What ends a line of input, instead of LF, CRLF and CR.", func(text string) (string, error) {
			if len(text) > 1024 {
				return "", errors.New("want at most 1024 bytes")
			}
			return text, nil
		})
	maxRecordSize = conf.Size("mapreduce.input.linerecordreader.line.maxlength", 0,
		"A longer input record fails the job. The default, and the most, is an eighth of a task's memory.")

	outputName = conf.String("mapreduce.output.basename", "part",
		"What the names of output files start with.")
	lazyOutput = conf.Bool("bobbin.output.lazy", false,
		"Make no part file for a task that writes no record.")
	textSeparator = conf.String("mapreduce.output.textoutputformat.separator", "\t",
		"What text output puts between a key and its value.")
	compressOutput = conf.Bool("mapreduce.output.fileoutputformat.compress", false,
		"Compress the output.")
	outputCodec = conf.New("mapreduce.output.fileoutputformat.compress.codec", compress.Deflate, "deflate",
		"gzip, bzip2, zstd, deflate, snappy, lz4 or Hadoop's class name. Naming one turns compression on, unless it is set to false.",
		compress.ByName)
)
