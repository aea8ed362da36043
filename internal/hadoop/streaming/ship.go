package streaming

import (
	"cmp"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// ship lists the files and archives for the tasks' directories. The submission checks them.
func (t *translation) ship() {
	var names []string
	entries := func(cacheKey string, local, stored []string) (shipped []string) {
		stored = append(stored, t.hadoop.List(cacheKey)...)
		for i, entry := range slices.Concat(local, stored) {
			location, link, _ := strings.Cut(strings.TrimSpace(entry), "#")
			location = t.locate(location, i < len(local))
			link = cmp.Or(link, path.Base(location))
			shipped, names = append(shipped, location+"#"+link), append(names, link)
		}
		if len(shipped) > 0 {
			t.hadoop.Set(cacheKey, strings.Join(shipped, ","))
		}
		return shipped
	}
	t.Options.Files = entries("mapreduce.job.cache.files", slices.Concat(t.args.list("files"), t.args["file"], t.hadoop.List("tmpfiles")), t.args.list("cacheFile"))
	t.Options.Archives = entries("mapreduce.job.cache.archives", slices.Concat(t.args.list("archives"), t.hadoop.List("tmparchives")), t.args.list("cacheArchive"))
	if len(names) > 0 {
		t.hadoop.Set(keyShipped, strings.Join(names, ","))
	}
}

// locate reads an entry, which to Hadoop is a URI. Without a scheme it is local, or else in the default storage.
func (t *translation) locate(entry string, local bool) string {
	if _, err := os.Stat(t.local(entry)); err != nil || !local {
		if unescaped, err := url.PathUnescape(entry); err == nil {
			entry = unescaped
		}
	}
	if local && !strings.Contains(entry, ":/") {
		return "file://" + t.local(entry)
	}
	return entry
}

func (t *translation) local(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(t.dir, name)
}

// unqualify shortens a command's first word to its name in the task's directory, if -file ships it.
func (t *translation) unqualify(command string) string {
	program, _, _ := strings.Cut(command, " ")
	for _, file := range t.args["file"] {
		if t.local(file) == t.local(program) {
			return filepath.Base(file) + command[len(program):]
		}
	}
	return command
}
