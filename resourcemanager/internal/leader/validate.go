package leader

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

// Limits on what stays in the state for long.
const (
	maxTextBytes  = 512
	maxTags       = 32
	maxLabels     = 64
	maxDurationMs = 100 * 365 * 24 * 3600 * 1000
)

// CheckSpec refuses a submission that is malformed in itself.
func CheckSpec(user string, spec *pb.ApplicationSpec) error {
	switch size := proto.Size(spec); {
	case spec.GetMaster() == nil:
		return errors.New("the application names no master to run")
	case size > api.MaxSpecBytes:
		return fmt.Errorf("the application's description has %d bytes, and the limit is %d; ship large files as artifacts", size, api.MaxSpecBytes)
	case len(spec.GetTags()) > maxTags:
		return fmt.Errorf("the application has %d tags, and the limit is %d", len(spec.GetTags()), maxTags)
	case spec.GetMaxAttempts() > state.MaxAttempts:
		return fmt.Errorf("%d attempts are more than the limit of %d", spec.GetMaxAttempts(), state.MaxAttempts)
	case spec.GetTimeLimitMs() < 0 || spec.GetTimeLimitMs() > maxDurationMs:
		return fmt.Errorf("a time limit of %d ms is out of range", spec.GetTimeLimitMs())
	}
	problems := []error{
		checkText("the name", spec.GetName()), checkText("the kind", spec.GetKind()), checkText("the run id", spec.GetRunId()),
		checkText("the fingerprint", spec.GetFingerprint()), checkLabels(spec.GetNodeLabels()),
		checkSize("the master", spec.GetMasterResources()), api.ResourcesOf(spec.GetLargestContainer()).Check(),
		checkLaunch("the master", user, spec.GetMaster()), checkEnv("secret", spec.GetSecrets()),
	}
	if spec.GetCleanup() != nil {
		problems = append(problems, checkLaunch("the clean-up command", user, spec.GetCleanup()))
	}
	for _, tag := range spec.GetTags() {
		problems = append(problems, checkText("a tag", tag))
	}
	for _, sum := range spec.GetArtifacts() {
		problems = append(problems, blob.Key{Owner: user, SHA256: sum}.Check())
	}
	return cmp.Or(problems...)
}

func checkText(what, text string) error {
	if len(text) > maxTextBytes {
		return fmt.Errorf("%s has %d bytes, and the limit is %d", what, len(text), maxTextBytes)
	}
	return nil
}

func checkLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return fmt.Errorf("%d labels are more than the limit of %d", len(labels), maxLabels)
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if err := cmp.Or(checkText("a label's name", name), checkText("label "+name, labels[name])); err != nil {
			return err
		}
	}
	return nil
}

func checkSize(what string, size *pb.Resources) error {
	if size.GetMilliCpu() <= 0 || size.GetMemoryMib() <= 0 {
		return fmt.Errorf("%s needs some CPU and some memory, but has %s", what, api.ResourcesOf(size))
	}
	return api.ResourcesOf(size).Check()
}

func checkEnv(what string, env map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(env[name], 0) {
			return fmt.Errorf("%s %.100q needs a name without =, and no NUL in its name or value", what, name)
		}
	}
	return nil
}

func checkLaunch(what, user string, launch *pb.LaunchSpec) error {
	if command := launch.GetCommand(); len(command) == 0 || command[0] == "" {
		return fmt.Errorf("%s has no command", what)
	}
	names := map[string]bool{}
	for _, file := range launch.GetFiles() {
		name := path.Clean(file.GetName())
		switch {
		case !filepath.IsLocal(name) || name == ".":
			return fmt.Errorf("file name %.200q of %s must be a relative path inside the work directory", file.GetName(), what)
		case names[name]:
			return fmt.Errorf("%s has two files named %.200q", what, name)
		case file.GetSource() == nil:
			return fmt.Errorf("file %.200q of %s has no artifact, content or remote source", name, what)
		case len(file.GetContent()) > api.MaxInlineFileBytes:
			return fmt.Errorf("file %.200q of %s has more than %d bytes; ship it as an artifact", name, what, api.MaxInlineFileBytes)
		}
		if source, ok := file.GetSource().(*pb.LocalFile_Artifact); ok {
			if err := (blob.Key{Owner: user, SHA256: source.Artifact}).Check(); err != nil {
				return fmt.Errorf("file %.200q of %s: %w", name, what, err)
			}
		}
		names[name] = true
	}
	return checkEnv("environment variable", launch.GetEnv())
}

// CheckURL refuses anything but the plain http or https address of a daemon.
func CheckURL(text string) error {
	address, err := url.Parse(text)
	if err != nil || len(text) > maxTextBytes || address.Hostname() == "" ||
		text != "http://"+address.Host && text != "https://"+address.Host {
		return fmt.Errorf("%.200q is not a daemon's URL, such as https://host:7070", text)
	}
	return nil
}

func checkJoin(name, address string) error {
	return cmp.Or(api.CheckName("node", name), CheckURL(address))
}

func checkHello(hello *pb.Hello) error {
	if hello == nil {
		return errors.New("a session must begin with a hello")
	}
	return cmp.Or(CheckURL(hello.GetUrl()), checkSize("a node", hello.GetCapacity()), checkLabels(hello.GetLabels()),
		checkText("the rack", hello.GetRack()), checkText("the version", hello.GetVersion()),
		checkText("the platform", hello.GetPlatform()), checkText("the isolation", hello.GetIsolation()))
}
