// Package standin answers to the hadoop, hdfs, mapred and yarn commands, in the
// words and with the exit statuses that scripts and client libraries expect.
// It always uses a configured cluster, and never starts one.
package standin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/hadoop/fsshell"
	"github.com/bobbin/bobbin/internal/hadoop/hadoopconf"
)

// hadoopVersion is the release whose behaviour the stand-ins follow.
const hadoopVersion = "3.4.2"

// Env is the process in which a command runs.
type Env struct {
	Dir            string
	Vars           []string // KEY=value
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// command runs with the words that follow its name.
type command func(ctx context.Context, env Env, args []string) error

// exitStatus ends a command that has already said why.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func tools() map[string]map[string]command {
	return map[string]map[string]command{
		"hadoop": {"version": version, "jar": jar, "fs": fs, "dfs": fs, "job": job},
		"hdfs":   {"version": version, "dfs": fs, "getconf": getconf},
		"mapred": {"version": version, "streaming": streamingJob, "job": job},
		"yarn":   {"version": version, "jar": jar, "application": application, "app": application, "node": node, "logs": logs},
	}
}

// role is the first argument with which a stand-in's script starts bobbin.
const role = "__hadoop"

// RunRole runs a stand-in and exits, if the process was started as one.
func RunRole() {
	if len(os.Args) < 2 || os.Args[1] != role {
		return
	}
	ctx, stop := console.Interruptible(context.Background())
	dir, _ := os.Getwd() // without one, a relative path is refused by name
	status := Run(ctx, Env{Dir: dir, Vars: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}, os.Args[2:])
	stop()
	os.Exit(status)
}

// Run runs the stand-in that args[0] names, and returns its exit status.
func Run(ctx context.Context, env Env, args []string) int {
	var status exitStatus
	if err := dispatch(ctx, env, args); err != nil && !errors.As(err, &status) {
		fmt.Fprintln(env.Stderr, err)
		return 1
	}
	return int(status)
}

func dispatch(ctx context.Context, env Env, args []string) error {
	if len(args) == 0 || tools()[args[0]] == nil {
		return fmt.Errorf("name one of %s", names(tools()))
	}
	tool, commands := args[0], tools()[args[0]]
	args = args[1:]
	for len(args) > 1 && (args[0] == "--config" || args[0] == "--loglevel") {
		if args[0] == "--config" {
			env.Vars = append(slices.Clip(env.Vars), "HADOOP_CONF_DIR="+args[1])
		}
		args = args[2:]
	}
	usage := fmt.Sprintf("Usage: %s [--config DIR] COMMAND\nThis %[1]s is Bobbin's stand-in. Its commands are %s.", tool, names(commands))
	switch {
	case len(args) == 0:
		return errors.New(usage)
	case strings.TrimLeft(args[0], "-") == "help" || args[0] == "-h":
		fmt.Fprintln(env.Stdout, usage)
		return nil
	case commands[args[0]] == nil:
		return fmt.Errorf("%s %s is not provided.\n%s", tool, args[0], usage)
	}
	return commands[args[0]](ctx, env, args[1:])
}

func names[V any](byName map[string]V) string {
	return strings.Join(slices.Sorted(maps.Keys(byName)), ", ")
}

func version(_ context.Context, env Env, _ []string) error {
	fmt.Fprintf(env.Stdout, "Hadoop %s\nThis is Bobbin's stand-in for that release.\n", hadoopVersion)
	return nil
}

func fs(ctx context.Context, env Env, args []string) error {
	return exitStatus(fsshell.Run(ctx, fsshell.Env{Dir: env.Dir, Vars: env.Vars, Stdin: env.Stdin, Stdout: env.Stdout, Stderr: env.Stderr}, args))
}

func getconf(_ context.Context, env Env, args []string) error {
	if len(args) != 2 || args[0] != "-confKey" {
		return errors.New("usage: hdfs getconf -confKey KEY")
	}
	conf, err := hadoopconf.Load(env.Vars)
	if err != nil {
		return err
	}
	value, ok := conf.Lookup(args[1])
	if !ok && hadoopconf.Canonical(args[1]) == hadoopconf.DefaultFS {
		value, ok = "file:///", true
	}
	if !ok {
		return fmt.Errorf("configuration %s is missing", args[1])
	}
	fmt.Fprintln(env.Stdout, value)
	return nil
}

func (env Env) cluster() string { return hadoopconf.New(env.Vars).Getenv(client.EnvCluster) }

func (env Env) connect() (*client.Client, error) { return client.Dial(env.cluster()) }

// options holds the words that follow each single-dash option of yarn and mapred.
type options map[string][]string

func parseOptions(args []string, usage string) (options, error) {
	parsed, name := options{}, ""
	for _, word := range args {
		isNumber := len(word) > 1 && '0' <= word[1] && word[1] <= '9'
		if strings.HasPrefix(word, "-") && !isNumber {
			name = strings.TrimLeft(word, "-")
			parsed[name] = []string{}
		} else {
			parsed[name] = append(parsed[name], word)
		}
		// The usage is the list of what is provided.
		if !slices.Contains(strings.FieldsFunc(usage, func(r rune) bool { return strings.ContainsRune(" []", r) }), "-"+name) {
			return nil, fmt.Errorf("%s is not provided; usage: %s", word, usage)
		}
	}
	return parsed, nil
}

func (o options) has(name string) bool { return o[name] != nil }

// list returns an option's words, cut at commas.
func (o options) list(name string) []string {
	return strings.FieldsFunc(strings.Join(o[name], ","), func(r rune) bool { return r == ',' })
}

// clusterCommand makes a command that calls the cluster.
func clusterCommand(ctx context.Context, env Env, args []string, usage string, run func(session, options) error) error {
	parsed, err := parseOptions(args, usage)
	if err != nil {
		return err
	}
	cluster, err := env.connect()
	if err != nil {
		return err
	}
	defer cluster.Close()
	if err = run(session{ctx, cluster, env}, parsed); errors.Is(err, errUsage) {
		return fmt.Errorf("usage: %s", usage)
	}
	return err
}

var errUsage = errors.New("wrong usage")

// session is one command's connection to the cluster.
type session struct {
	ctx     context.Context
	cluster *client.Client
	Env
}
