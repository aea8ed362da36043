// Package jobfile is what a client hands to its job's master: the plan, in a
// shipped file, and what must stay secret, in the environment.
//
// Both are a line "bobbin-job VERSION" and then gob, which keeps text that is not UTF-8.
package jobfile

import (
	"bytes"
	"encoding/base64"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

const version = 1

// Names in a container's work directory. Shipped files cannot have them.
const (
	Name           = ".bobbin-job"
	ExecutableName = ".bobbin-program"
)

// The roles of a job's executable, as its first argument.
const (
	RoleMaster  = "__mr-master"
	RoleTask    = "__mr-task"
	RoleCleanup = "__mr-cleanup" // followed by the output's URL, as text
)

// EnvSecrets is the variable that holds the encoded Secrets.
const EnvSecrets = "BOBBIN_JOB_SECRETS"

// Job is one run of a job.
type Job struct {
	Program  string // the job's name in its executable
	Config   conf.Config
	Splits   []engine.Split
	Reducers int
	Output   Location
	// Launch is the pb.LaunchSpec of every task.
	Launch []byte
}

// Location is a storage.URL in a form that gob can carry.
type Location struct{ Scheme, Host, Path string }

// StagedAs returns the output as the application with this id writes it.
func (l Location) StagedAs(application string) storage.Output {
	return storage.Output{URL: storage.URL(l), Job: application}
}

// Secrets is the part of a job that is never stored in plain text.
type Secrets struct {
	Config conf.Config
	Env    []string // for tasks, as KEY=value
}

// Text returns the value of EnvSecrets, or "" if there is nothing to keep secret.
func (s Secrets) Text() string {
	if len(s.Config)+len(s.Env) == 0 {
		return ""
	}
	return base64.StdEncoding.EncodeToString(Encode(s))
}

// ParseSecrets is the inverse of Secrets.Text.
func ParseSecrets(text string) (secrets Secrets, err error) {
	if text == "" {
		return secrets, nil
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return secrets, fmt.Errorf("read the job's secrets: %w", err)
	}
	return Decode[Secrets]("the job's secrets", data)
}

// SplitSecrets separates the settings whose names suggest a credential from the rest.
func SplitSecrets(config conf.Config) (plain, secret conf.Config) {
	plain, secret = config.Clone(), conf.Config{}
	words := []string{"secret", "password", "passwd", "token", "credential", "access.key", "api.key", "apikey", "encryption.key", "private.key"}
	maps.DeleteFunc(plain, func(name, value string) bool {
		normal := strings.NewReplacer("_", ".", "-", ".").Replace(strings.ToLower(name))
		if !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(normal, word) }) {
			return false
		}
		secret[name] = value
		return true
	})
	return plain, secret
}

// Encode writes a value of plain exported fields, under this package's version.
func Encode[T any](value T) []byte {
	buffer := bytes.NewBuffer(fmt.Appendf(nil, "bobbin-job %d\n", version))
	if err := gob.NewEncoder(buffer).Encode(value); err != nil {
		panic(err) // Only a type that gob cannot carry fails.
	}
	return buffer.Bytes()
}

// Decode is the inverse of Encode. What names the data in errors.
func Decode[T any](what string, data []byte) (value T, err error) {
	reader := bytes.NewReader(data)
	var found int
	if _, err := fmt.Fscanf(reader, "bobbin-job %d\n", &found); err != nil {
		return value, fmt.Errorf("read %s: it has no version line", what)
	}
	if found > version {
		return value, fmt.Errorf("read %s: its format is version %d, and this program knows only %d; rebuild the job's executable", what, found, version)
	}
	if err := gob.NewDecoder(reader).Decode(&value); err != nil {
		return value, fmt.Errorf("read %s: %w", what, err)
	}
	return value, nil
}

// Getenv returns a variable of an environment. The last of a name wins.
func Getenv(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		if key, value, _ := strings.Cut(variable, "="); key == name {
			return value
		}
	}
	return ""
}

// ExplainNotShared names the node, given a container's environment, if err says that it lacks a path that the client saw.
func ExplainNotShared(err error, env []string) error {
	if !errors.Is(err, storage.ErrNotShared) {
		return err
	}
	return fmt.Errorf("not shared on node %s: %w; input and output must be on a mount that every node has, on S3 or on HDFS", Getenv(env, api.EnvNode), err)
}
