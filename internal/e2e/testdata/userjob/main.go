// Command userjob is a user's word count, whose attempts a test steers through files.
package main

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
)

var controls = conf.String("test.controls", "", "A directory in which attempts sign in, and find their orders.")

// ordered reports whether there is a file named after the order and a prefix of the attempt's id.
func ordered(t *mrapp.Task, order string) bool {
	entries, _ := os.ReadDir(controls.Get(t.Config()))
	for _, entry := range entries {
		if prefix, ok := strings.CutPrefix(entry.Name(), order+"-"); ok && strings.HasPrefix(t.AttemptID(), prefix) {
			return true
		}
	}
	return false
}

// obey signs in, and follows the test's orders.
func obey(t *mrapp.Task) error {
	t.Counter("test", "attempts").Add(1)
	dir := controls.Get(t.Config())
	if dir == "" {
		return nil
	}
	who := fmt.Sprintln(os.Getpid(), os.Getenv("BOBBIN_NODE"), os.Getenv("BOBBIN_SERVED_DIR"))
	if err := os.Symlink(who, filepath.Join(dir, t.AttemptID())); err != nil {
		return err
	}
	for ordered(t, "hold") {
		if !ordered(t, "mute") {
			t.Progress()
		}
		time.Sleep(20 * time.Millisecond)
	}
	if ordered(t, "fail") {
		fmt.Fprintln(os.Stderr, "last words of", t.AttemptID())
		return errors.New("failing as ordered")
	}
	return nil
}

func split(t *mrapp.Task, lines iter.Seq[string], emit func(string, int64)) error {
	for line := range lines {
		for word := range strings.FieldsSeq(line) {
			emit(word, 1)
		}
	}
	return obey(t)
}

func total(t *mrapp.Task, words iter.Seq2[string, *mrapp.Values[int64]], emit func(string, int64)) error {
	return errors.Join(mrapp.Total(t, words, emit), obey(t))
}

func main() {
	shuffle := mrapp.Shuffle[string, int64]{Key: mrapp.String, Value: mrapp.Int64, Combine: mrapp.Sum[int64]}
	mrapp.Main(mrapp.NewJob("userjob", mrapp.Lines, split, shuffle, total, mrapp.Text))
}
