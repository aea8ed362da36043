package streaming

// Usage describes the options.
const Usage = `Options, as Hadoop Streaming takes them:
  -input PATH...          files, directories, globs or comma lists (required; repeats)
  -output DIR             must not exist (required)
  -mapper COMMAND         no shell reads a command; for pipes, write "sh -c '...'"
  -combiner COMMAND
  -reducer COMMAND        or NONE, or aggregate
  -numReduceTasks N       default 1; 0 makes the job map-only
  -files A,B#NAME         ship files to each task's directory (also -file, -cacheFile)
  -archives A.tgz#DIR     ship and unpack archives (also -cacheArchive)
  -cmdenv NAME=VALUE      a variable for the commands (repeats)
  -D NAME=VALUE           a property, in its new or old spelling (repeats; also -jobconf)
  -conf FILE              properties from an XML file
  -fs URL                 the storage of paths without a scheme
  -inputformat CLASS      also -outputformat, -partitioner and -inputreader
  -io ID                  text, keyonlytext, rawbytes or typedbytes
  -lazyOutput             make no empty part files
  -background             return once the job is submitted
  -verbose                also list the site files' settings that are ignored

Bobbin's own:
  --cluster PATH          client configuration file or local cluster's directory
  --run-id KEY            a retry with the same KEY joins the live or succeeded run
`
