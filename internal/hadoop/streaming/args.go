package streaming

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// arity says how many words an option takes, and whether it may be repeated.
type arity int

const (
	unknown  arity = iota
	noWord         // a switch
	oneWord        // the first use counts
	eachWord       // one word for each use
	anyWords       // every word up to the next option
)

func arityOf(option string) arity {
	switch option {
	case "background", "verbose", "info", "help", "debug", "lazyOutput":
		return noWord
	case "output", "mapper", "combiner", "reducer", "inputformat", "outputformat", "partitioner", "numReduceTasks",
		"inputreader", "mapdebug", "reducedebug", "io", "dfs", "additionalconfspec", "fs", "jt", "tokenCacheFile",
		"cluster", "run-id":
		return oneWord
	case "D", "conf", "files", "archives", "libjars", "jobconf", "cmdenv":
		return eachWord
	case "input", "file", "cacheFile", "cacheArchive":
		return anyWords
	}
	return unknown
}

// arguments holds the words of each option that was given, by its name without dashes.
type arguments map[string][]string

func (a arguments) has(option string) bool {
	_, ok := a[option]
	return ok
}

func (a arguments) first(option string) string {
	if words := a[option]; len(words) > 0 {
		return words[0]
	}
	return ""
}

// list returns the options' comma-separated entries.
func (a arguments) list(options ...string) []string {
	var entries []string
	for _, option := range options {
		for _, word := range a[option] {
			entries = append(entries, strings.Split(word, ",")...)
		}
	}
	return slices.DeleteFunc(entries, func(entry string) bool { return strings.TrimSpace(entry) == "" })
}

// parseArguments reads generic and streaming options, which may come in any order.
func parseArguments(words []string) (arguments, error) {
	if len(words) > 0 && words[0] == "streamjob" {
		words = words[1:]
	}
	args := arguments{}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		option, joined := cutOption(word)
		if joined != "" {
			args[option] = append(args[option], joined)
			continue
		}
		given := slices.IndexFunc(words, isOption)
		if given < 0 {
			given = len(words)
		}
		switch arity := arityOf(option); {
		case arity == unknown && strings.HasPrefix(word, "-"):
			return nil, fmt.Errorf("unknown option %s", word)
		case arity == unknown:
			return nil, fmt.Errorf("unexpected argument %q; put quotes around a command of several words", word)
		case arity == noWord:
			args[option], given = nil, 0
		case given == 0:
			return nil, fmt.Errorf("%s needs a value", word)
		case arity != anyWords:
			given = 1
		default:
			// A mistyped option is not one more path.
			if dashed := slices.IndexFunc(words[1:given], func(word string) bool { return strings.HasPrefix(word, "-") }); dashed >= 0 {
				given = 1 + dashed
			}
		}
		for _, value := range words[:given] {
			args[option] = append(args[option], unquote(value))
		}
		words = words[given:]
	}
	return args, args.checkRequired()
}

func (a arguments) checkRequired() error {
	switch {
	case a.has("help") || a.has("info"):
		return nil
	case !a.has("input"):
		return errors.New("-input is required")
	case a.first("output") == "":
		return errors.New("-output is required")
	}
	return nil
}

// cutOption returns the name of the option that word is, and a value that is joined to it.
func cutOption(word string) (option, joined string) {
	option, dashed := strings.CutPrefix(word, "-")
	if !dashed {
		return "", ""
	}
	if property, ok := strings.CutPrefix(option, "D"); ok {
		return "D", property
	}
	option, long := strings.CutPrefix(option, "-")
	if name, value, ok := strings.Cut(option, "="); ok && long && arityOf(name) > noWord {
		return name, value
	}
	return option, ""
}

func isOption(word string) bool {
	option, _ := cutOption(word)
	return arityOf(option) != unknown
}

// unquote removes double quotes around a whole value, as Hadoop's parser does.
func unquote(value string) string {
	if last := len(value) - 1; last > 0 && value[0] == '"' && strings.IndexByte(value[1:], '"') == last-1 {
		return value[1:last]
	}
	return value
}
