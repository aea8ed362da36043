package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/bobbin/bobbin/"

// list returns, for each package of the module, the module's packages in a field of `go list`.
func list(t *testing.T, field string) map[string][]string {
	t.Helper()
	command := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "./...")
	command.Dir = Root()
	listed := map[string][]string{}
	for line := range strings.Lines(Run(t, command).Expect(t, 0).Stdout) {
		words := strings.Fields(line)
		listed[strings.TrimPrefix(words[0], module)] = words[1:]
	}
	return listed
}

func under(pkg string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return pkg == dir || strings.HasPrefix(pkg, dir+"/") })
}

func TestImportsFollowTheArchitecture(t *testing.T) {
	t.Parallel()
	imports, deps := list(t, "Imports"), list(t, "Deps")
	for _, rule := range []struct {
		graph     map[string][]string
		from, not []string
	}{
		{deps, []string{"api"}, []string{"appmaster", "container", "internal", "mrapp", "nodemanager", "resourcemanager"}},
		{deps, []string{"resourcemanager"}, []string{"mrapp", "nodemanager", "appmaster"}},
		{deps, []string{"nodemanager", "container"}, []string{"mrapp", "resourcemanager", "appmaster"}},
		{deps, []string{"appmaster"}, []string{"mrapp", "resourcemanager", "nodemanager"}},
		{deps, []string{"mrapp"}, []string{"internal/cli", "resourcemanager/ui", "internal/hadoop/streaming", "internal/hadoop/yarnrest"}},
		{deps, []string{"resourcemanager/ui", "internal/hadoop/yarnrest"}, []string{"resourcemanager/internal"}},
		{imports, []string{"mrapp"}, []string{"resourcemanager", "nodemanager"}},
		{imports, []string{"mrapp/jobs", "mrapp/format", "mrapp/totalorder", "mrapp/pipe"}, []string{"mrapp/internal"}},
	} {
		for pkg, used := range rule.graph {
			for _, dep := range used {
				if dep, ours := strings.CutPrefix(dep, module); ours && under(pkg, rule.from...) && under(dep, rule.not...) {
					t.Errorf("%s must not use %s", pkg, dep)
				}
			}
		}
	}
	for pkg, used := range imports {
		if slices.Contains(used, "github.com/hashicorp/raft") && pkg != "resourcemanager/internal/replica" {
			t.Errorf("%s imports Raft, which only the replica may", pkg)
		}
	}
}
