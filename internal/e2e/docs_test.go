package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/tomlfile"
	"github.com/bobbin/bobbin/internal/cli"
	"github.com/bobbin/bobbin/internal/config"
)

// manual returns the text of every page, by its path from the repository's top.
func manual(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(Root(), pattern)) // The patterns are well formed.
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			pages[filepath.Join(filepath.Dir(pattern), filepath.Base(path))] = string(text)
		}
	}
	return pages
}

func matches(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func codeBlocks(language, page string) []string {
	return matches("(?s)```"+language+"\n(.*?)```", page)
}

// followPage runs a page's commands in one shell, in a new directory.
func followPage(t *testing.T, script string) (dir string, result Result) {
	t.Helper()
	dir = t.TempDir()
	command := Command(t, "bash", "-ec", script)
	goEnv := Run(t, exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "GOENV")).Expect(t, 0)
	for i, name := range []string{"GOCACHE", "GOMODCACHE", "GOENV"} {
		command.Env = append(command.Env, name+"="+strings.Split(goEnv.Stdout, "\n")[i])
	}
	command.Dir, command.SysProcAttr = dir, &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	return dir, Run(t, command).Expect(t, 0)
}

func TestREADME(t *testing.T) {
	t.Parallel()
	blocks := codeBlocks("sh", manual(t)["README.md"])
	// This test is the second command, and the suite with a real Prometheus runs the last.
	first, _, _ := strings.Cut(blocks[0], "\n")
	script := "cp '" + Root() + "/LICENSE' .\ntrap 'kill $(jobs -p); wait' EXIT\n" +
		strings.Replace(first, "go run ./cmd/bobbin", "bobbin", 1) + "\n" + strings.Join(blocks[1:len(blocks)-1], "") +
		"cmp counts/part-r-00000 demo/counts/part-r-00000\ngrep -w Apache counts/part-r-00000\ncat demo/lines/part-00000\n"
	_, result := followPage(t, strings.ReplaceAll(script, "127.0.0.1", LoopbackHost()))
	for _, want := range []string{"leader", "rank 2 on n", "/ui/#token=", "\nApache\t4\n", "\n202\t\n"} {
		if !strings.Contains(result.Stdout, want) {
			t.Errorf("want %q in %s", want, result)
		}
	}
}

func TestGettingStarted(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	script := "top=$PWD\ntrap 'bobbin cluster down --dir $top/cluster' EXIT\n" + strings.Join(codeBlocks("sh", pages["docs/getting-started.md"]), "")
	script = strings.Replace(script, "cluster up", "cluster up --host "+LoopbackHost(), 1)
	// The other guide's program takes the new module's place.
	guide := writeFile(t, filepath.Join(t.TempDir(), "main.go"), codeBlocks("go", pages["docs/writing-jobs.md"])[0])
	script += "cp " + guide + " main.go\nunset BOBBIN_CLUSTER\ngo run . --input ../books --output ../guide\n"
	dir, result := followPage(t, script)
	for _, output := range []string{"counts", "mine", "guide"} {
		if got, err := os.ReadFile(filepath.Join(dir, output, "part-r-00000")); string(got) != "be\t2\nnot\t1\nor\t1\nto\t2\n" {
			t.Errorf("%s: got %q, %v", output, got, err)
		}
	}
	if !strings.Contains(result.Stdout, "\nsomething broke\n") {
		t.Error(result)
	}
}

func TestManualNamesRealCommandsAndFlags(t *testing.T) {
	t.Parallel()
	root := cli.NewRoot()
	root.InitDefaultCompletionCmd()
	for page, text := range manual(t) {
		for _, line := range matches("(?m)(?:^|`|\\$\\(|do )bobbin ([a-z][^`|;&)'\"#\n]*)", text) {
			words := strings.Fields(line)
			command, rest, err := root.Find(words)
			if err != nil || command == root || command.HasSubCommands() && len(rest) > 0 && rest[0][0] >= 'a' {
				t.Errorf("%s: there is no command `bobbin %s`", page, line)
			} else if flag := unknownFlag(command, rest); flag != "" {
				t.Errorf("%s: `bobbin %s` has no flag %s", page, line, flag)
			}
		}
	}
}

func unknownFlag(command *cobra.Command, args []string) string {
	for _, arg := range args {
		if arg == "--" || command.DisableFlagParsing {
			break
		}
		name, isFlag := strings.CutPrefix(arg, "--")
		if name, _, _ = strings.Cut(name, "="); isFlag && name != "help" && command.Flag(name) == nil {
			return arg
		}
	}
	return ""
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	punctuation := regexp.MustCompile(`[^\w -]`)
	for page, text := range pages {
		for _, link := range matches(`\]\(([^):\s]*[.#][^):\s]*|LICENSE)\)`, regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(text, "")) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			_, err := os.Stat(filepath.Join(Root(), target))
			if err != nil || anchor != "" && !slices.ContainsFunc(matches(`(?m)^#+ (.*)`, pages[target]), func(heading string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: %s leads nowhere", page, link)
			}
		}
		if page != "README.md" && !strings.Contains(pages["README.md"], "("+page+")") {
			t.Errorf("the README does not link to %s", page)
		}
	}
}

func TestManualListsEveryKeyAndSetting(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	for page, keys := range map[string][]string{
		"docs/configuration.md": slices.Concat(tomlfile.Keys[client.File](), tomlfile.Keys[config.Manager]()),
		"docs/nodes.md":         tomlfile.Keys[config.Node](),
	} {
		for _, key := range keys {
			if key != "version" && !strings.Contains(pages[page], "`"+key+"`") {
				t.Errorf("%s lacks the key %s", page, key)
			}
		}
		for _, documented := range matches("(?m)^\\| `([a-z]+_[a-z_]+)`", section(pages[page], "## Configuration")) {
			if !slices.Contains(keys, documented) {
				t.Errorf("%s has the key %s, which the code lacks", page, documented)
			}
		}
	}
	var all strings.Builder
	for _, text := range pages {
		all.WriteString(text)
	}
	settings := matches(`(?m)^([a-z]+\.[\w.-]+)`, Bobbin(t, "run", "wordcount", "--settings").Expect(t, 0).Stdout)
	for _, setting := range settings {
		if !strings.Contains(all.String(), setting) {
			t.Errorf("no page has the setting %s", setting)
		}
	}
	for _, page := range []string{"docs/running-jobs.md", "docs/writing-jobs.md"} {
		for _, documented := range matches("(?m)^\\| `([a-z]+\\.[\\w.-]+)`", section(pages[page], "## Settings")) {
			if !slices.Contains(settings, documented) {
				t.Errorf("%s has the setting %s, which the code lacks", page, documented)
			}
		}
	}
}

// section returns the text under a heading, or the whole page if it has no such heading.
func section(page, heading string) string {
	_, text, found := strings.Cut(page, "\n"+heading+"\n")
	if !found {
		return page
	}
	text, _, _ = strings.Cut(text, "\n## ")
	return text
}
