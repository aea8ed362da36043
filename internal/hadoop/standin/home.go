package standin

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/durable"
	"github.com/bobbin/bobbin/internal/hadoop/hadoopconf"
)

// Home describes a folder that tools take for a Hadoop installation.
type Home struct {
	Executable string // the absolute path of bobbin
	// Defaults for the stand-ins, which their callers' environment overrides. They may be empty.
	Cluster, ConfDir, HDFSRoot string
}

const homeMark = "# Written by `bobbin hadoop-home`; run that again to change it."

// Write makes or renews the folder. It replaces no file that it did not write.
func (h Home) Write(dir string) error {
	if err := h.complete(dir); err != nil {
		return err
	}
	// Clients look for a file of this name, and never open it.
	jar := filepath.Join(dir, "share", "hadoop", "tools", "lib", "hadoop-streaming-"+hadoopVersion+".jar")
	files := map[string]string{jar: homeMark + "\n"}
	for tool := range tools() {
		files[filepath.Join(dir, "bin", tool)] = h.script(tool)
	}
	paths := slices.Sorted(maps.Keys(files))
	for _, path := range paths {
		old, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if err == nil && !bytes.Contains(old, []byte(homeMark)) {
			return fmt.Errorf("%s exists and is not Bobbin's; choose another folder", path)
		}
	}
	for _, path := range paths {
		mode := os.FileMode(0o755)
		if path == jar {
			mode = 0o644
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := durable.WriteFile(path, []byte(files[path]), mode); err != nil {
			return err
		}
	}
	return nil
}

// complete keeps the machine's site files in use, which a new HADOOP_HOME would
// hide, and gives hdfs:/// a place unless they do.
func (h *Home) complete(dir string) error {
	const systemConfDir = "/etc/hadoop/conf"
	if _, err := os.Stat(systemConfDir); err == nil && h.ConfDir == "" {
		h.ConfDir = systemConfDir
	}
	site, err := hadoopconf.Load([]string{"HADOOP_CONF_DIR=" + h.ConfDir, "HADOOP_HOME=" + dir})
	if err == nil && h.HDFSRoot == "" && site.Get(hadoopconf.HDFSRoot) == "" {
		h.HDFSRoot = filepath.Join(dir, "hdfs")
		return os.MkdirAll(filepath.Join(h.HDFSRoot, "user", site.User()), 0o755) // where relative paths start
	}
	return err
}

func (h Home) script(tool string) string {
	var script strings.Builder
	fmt.Fprintf(&script, "#!/bin/sh\n%s\n", homeMark)
	for _, fallback := range [][2]string{{client.EnvCluster, h.Cluster}, {"HADOOP_CONF_DIR", h.ConfDir}, {hadoopconf.EnvHDFSRoot, h.HDFSRoot}} {
		if name, value := fallback[0], fallback[1]; value != "" {
			fmt.Fprintf(&script, "[ -n \"$%s\" ] || export %[1]s=%s\n", name, shellQuote(value))
		}
	}
	fmt.Fprintf(&script, "exec %s %s %s \"$@\"\n", shellQuote(h.Executable), role, tool)
	return script.String()
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
