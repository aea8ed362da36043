// Package fsshell is the "hadoop fs" command over Bobbin's storage. Tools parse
// its output and its exit status, so both are Hadoop's.
package fsshell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/hadoopconf"
	"github.com/bobbin/bobbin/internal/storage"
)

// Hadoop's exit statuses.
const (
	statusFailed = 1
	statusUsage  = 255
)

// Env is the process that a command runs in.
type Env struct {
	Dir            string
	Vars           []string // KEY=value
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

type command struct {
	names    string // separated by spaces
	options  string // likewise
	operands string // for the usage line
	min, max int    // operands
	run      func(*shell, []string)
}

const many = math.MaxInt

func commands() []command {
	return []command{
		{"cat", "", "<src> ...", 1, many, (*shell).cat},
		{"chgrp", "R", "GROUP <path> ...", 2, many, (*shell).chgrp},
		{"chmod", "R", "<MODE[,MODE]... | OCTALMODE> <path> ...", 2, many, (*shell).chmod},
		{"chown", "R", "[OWNER][:[GROUP]] <path> ...", 2, many, (*shell).chown},
		{"count", "h", "<path> ...", 0, many, (*shell).count},
		{"cp", "f p d", "<src> ... <dst>", 2, many, (*shell).cp},
		{"du dus", "s h", "<path> ...", 0, many, (*shell).du},
		{"get copyToLocal", "f p", "<src> ... <localdst>", 1, many, (*shell).get},
		{"getmerge", "nl skip-empty-file", "<src> ... <localdst>", 2, many, (*shell).getmerge},
		{"head", "", "<file>", 1, 1, (*shell).head},
		{"ls lsr", "C d h R t S r", "[<path> ...]", 0, many, (*shell).ls},
		{"mkdir", "p", "<path> ...", 1, many, (*shell).mkdir},
		{"mv", "", "<src> ... <dst>", 2, many, (*shell).mv},
		{"put copyFromLocal moveFromLocal", "f p d", "<localsrc> ... <dst>", 1, many, (*shell).put},
		{"rm rmr", "f r R skipTrash", "<src> ...", 1, many, (*shell).rm},
		{"rmdir", "-ignore-fail-on-non-empty", "<dir> ...", 1, many, (*shell).rmdir},
		{"stat", "", "[format] <path> ...", 1, many, (*shell).stat},
		{"tail", "", "<file>", 1, 1, (*shell).tail},
		{"test", "d e f s z", "<path>", 1, 1, (*shell).test},
		{"text", "", "<src> ...", 1, many, (*shell).text},
		{"touchz", "", "<path> ...", 1, many, (*shell).touchz},
	}
}

func (c command) usage(name string) string {
	words := []string{"-" + name}
	for option := range strings.FieldsSeq(c.options) {
		words = append(words, "[-"+option+"]")
	}
	return strings.Join(append(words, c.operands), " ")
}

// shell is one run of one command.
type shell struct {
	ctx     context.Context
	env     Env
	out     *bufio.Writer
	conf    *hadoopconf.Conf
	store   *storage.Store // where a plain path is in fs.defaultFS
	local   *storage.Store // where it is on this machine
	name    string
	options map[string]bool
	status  int
	buffer  []byte
}

// Run runs the arguments that follow "hadoop fs", and returns the exit status.
func Run(ctx context.Context, env Env, args []string) int {
	sh := &shell{ctx: ctx, env: env, out: bufio.NewWriterSize(env.Stdout, copyBuffer), name: "fs", options: map[string]bool{}}
	args, err := sh.configure(args)
	if err != nil {
		sh.report(err)
		return statusUsage
	}
	storageEnv := storage.Env{Dir: env.Dir, Vars: env.Vars, Properties: sh.conf.Overrides()}
	sh.local = storage.New(storageEnv)
	defer sh.local.Close()
	storageEnv.Hadoop = true
	sh.store = storage.New(storageEnv)
	defer sh.store.Close()

	sh.dispatch(args)
	if err := sh.out.Flush(); sh.status == 0 {
		sh.report(err)
	}
	return sh.status
}

// configure takes Hadoop's generic options off the front of args.
func (sh *shell) configure(args []string) (rest []string, err error) {
	if sh.conf, err = hadoopconf.Load(sh.env.Vars); err != nil {
		return nil, err
	}
	var settings []string
	for len(args) > 0 {
		option := args[0]
		if joined, ok := strings.CutPrefix(option, "-D"); ok && joined != "" {
			settings, args = append(settings, joined), args[1:]
			continue
		}
		if option != "-D" && option != "-fs" && option != "-conf" {
			break
		}
		if len(args) == 1 {
			return nil, fmt.Errorf("%s needs a value", option)
		}
		switch value := args[1]; option {
		case "-D":
			settings = append(settings, value)
		case "-fs":
			settings = append(settings, hadoopconf.DefaultFS+"="+value)
		case "-conf":
			if !filepath.IsAbs(value) {
				value = filepath.Join(sh.env.Dir, value)
			}
			if err := sh.conf.LoadFile(value); err != nil {
				return nil, err
			}
		}
		args = args[2:]
	}
	for _, setting := range settings {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return nil, fmt.Errorf("-D %s has no =value", key)
		}
		sh.conf.Set(key, value)
	}
	return args, nil
}

func (sh *shell) dispatch(args []string) {
	if len(args) > 0 && (args[0] == "-help" || args[0] == "-usage") {
		printUsage(sh.out)
		return
	}
	for _, c := range commands() {
		if len(args) == 0 || !strings.HasPrefix(args[0], "-") || !slices.Contains(strings.Fields(c.names), args[0][1:]) {
			continue
		}
		sh.name = args[0][1:]
		if operands, err := sh.parse(c, args[1:]); err != nil {
			sh.misuse(err)
		} else {
			c.run(sh, operands)
		}
		if sh.status == statusUsage {
			fmt.Fprintf(sh.env.Stderr, "Usage: hadoop fs [generic options] %s\n", c.usage(sh.name))
		}
		return
	}
	if len(args) > 0 {
		fmt.Fprintf(sh.env.Stderr, "%s: Unknown command\n", args[0])
	}
	printUsage(sh.env.Stderr)
	sh.status = statusUsage
}

func printUsage(w io.Writer) {
	fmt.Fprintln(w, "Usage: hadoop fs [-D key=value] [-conf file] [-fs URL]")
	for _, c := range commands() {
		for name := range strings.FieldsSeq(c.names) {
			fmt.Fprintf(w, "\t[%s]\n", c.usage(name))
		}
	}
}

// parse takes a command's options off the front of args.
func (sh *shell) parse(c command, args []string) ([]string, error) {
	for ; len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-'; args = args[1:] {
		option := args[0][1:]
		if option == "-" {
			args = args[1:]
			break
		}
		if !slices.Contains(strings.Fields(c.options), option) {
			if sh.name == "chmod" { // "-w" is a mode
				break
			}
			return nil, hadoopError("Illegal option " + args[0])
		}
		sh.options[option] = true
	}
	switch {
	case len(args) < c.min:
		return nil, hadoopError(fmt.Sprintf("Not enough arguments: expected %d but got %d", c.min, len(args)))
	case len(args) > c.max:
		return nil, hadoopError(fmt.Sprintf("Too many arguments: expected %d but got %d", c.max, len(args)))
	}
	return args, nil
}

func (sh *shell) misuse(err error) {
	fmt.Fprintf(sh.env.Stderr, "-%s: %v\n", sh.name, err)
	sh.status = statusUsage
}

// report prints a failure, if err is one. The command goes on with its other operands.
func (sh *shell) report(err error) {
	if err != nil {
		_ = sh.out.Flush() // to keep the order on a terminal
		fmt.Fprintf(sh.env.Stderr, "%s: %v\n", sh.name, err)
		sh.status = statusFailed
	}
}

// deprecated warns as Hadoop does, and turns on the option that an old command stands for.
func (sh *shell) deprecated(name, current, option string) {
	if sh.name == name {
		fmt.Fprintf(sh.env.Stderr, "%s: DEPRECATED: Please use '%s -%s' instead.\n", name, current, option)
		sh.options[option] = true
	}
}

// hadoopError is a failure in Hadoop's words, which tools match.
type hadoopError string

func (e hadoopError) Error() string { return string(e) }

const (
	errMissing  hadoopError = "No such file or directory"
	errExists   hadoopError = "File exists"
	errIsDir    hadoopError = "Is a directory"
	errNotDir   hadoopError = "Is not a directory"
	errNotEmpty hadoopError = "Directory is not empty"
)

// about words err as a failure at the path that the user knows as shown.
func about(shown string, err error) error {
	switch {
	case err == nil:
		return nil
	case storage.Missing(err):
		err = errMissing
	case errors.Is(err, fs.ErrExist):
		err = errExists
	case !errors.As(err, new(hadoopError)):
		return err // storage's errors name their path
	}
	return pathError{shown, err}
}

type pathError struct {
	shown string
	err   error
}

func (e pathError) Error() string { return fmt.Sprintf("`%s': %v", e.shown, e.err) }
func (e pathError) Unwrap() error { return e.err }
