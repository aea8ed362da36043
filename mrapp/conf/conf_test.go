package conf

import (
	"strings"
	"testing"
	"time"
)

var (
	width = IntIn("test.merge.width", 10, 2, 100, "")
	size  = Size("test.buffer.size", 0, "")
	wait  = Duration("test.wait", time.Second, "")
)

func TestValuesAndDefaults(t *testing.T) {
	c := Config{size.Name: "1.5KiB", wait.Name: " 250 ", "undeclared": "?"}
	if err := c.Check(); err != nil || width.Get(c) != 10 || size.Get(c) != 1536 || wait.Get(c) != 250*time.Millisecond {
		t.Fatal(err, width.Get(c), size.Get(c), wait.Get(c))
	}
}

func TestCheckNamesEveryBadValue(t *testing.T) {
	err := Config{width.Name: "1", size.Name: "big"}.Check()
	for _, want := range []string{`test.merge.width="1": want at least 2`, `test.buffer.size="big": want a size`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSuggest(t *testing.T) {
	for name, want := range map[string]string{"test.merge.widht": width.Name, "Test.Wait": wait.Name, width.Name: "", "my.own.name": ""} {
		if got, _ := Suggest(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
