package console

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

const (
	barWidth = 24
	// Plain progress lines are at least this far apart.
	lineEvery = 2 * time.Second
	// An application that gets nowhere for this long says what it waits for.
	stuckAfter = time.Second
)

// display shows one application's progress. Its timer and its caller share it.
type display struct {
	mu       sync.Mutex
	out      io.Writer
	terminal *os.File // nil for plain lines
	quiet    bool

	bar      string // on the screen, with the cursor after it
	line     string
	lineAt   time.Time
	latest   *pb.Application
	stuck    *time.Timer
	toldWait []pb.WaitReason
}

func newDisplay(out io.Writer, quiet bool) *display {
	d := &display{out: out, quiet: quiet, lineAt: time.Now()}
	if out == nil {
		d.out = io.Discard
	}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		d.terminal = file
	}
	return d
}

func (d *display) update(app *pb.Application) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(app.GetAttempts()) > max(len(d.latest.GetAttempts()), 1) && d.latest != nil {
		previous := app.GetAttempts()[len(app.GetAttempts())-2]
		d.print(fmt.Sprintf("the master has restarted; attempt %d: %s", previous.GetNumber(), previous.GetDiagnostics()))
	}
	d.latest = app
	// Waiting beside running work is ordinary, and not worth a line.
	if waiting := len(app.GetWaits()) > 0 && app.GetRunningContainers() <= 1; !waiting {
		d.stopTimer()
	} else if d.stuck == nil {
		d.stuck = time.AfterFunc(stuckAfter, d.tellWaits)
	}
	if d.quiet {
		return
	}
	line := Progress(app)
	if d.terminal != nil {
		d.draw(bar(app.GetProgress()) + " " + line)
	} else if line != d.line && time.Since(d.lineAt) >= lineEvery {
		d.line, d.lineAt = line, time.Now()
		d.print(line)
	}
}

func (d *display) tellWaits() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stuck == nil {
		return
	}
	d.stuck = nil
	for _, wait := range d.latest.GetWaits() {
		if !slices.Contains(d.toldWait, wait.GetReason()) {
			d.toldWait = append(d.toldWait, wait.GetReason())
			d.print(Wait(wait))
		}
	}
}

func (d *display) stopTimer() {
	if d.stuck != nil {
		d.stuck.Stop()
		d.stuck = nil
	}
}

func (d *display) say(message string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.print(message)
}

// print writes a line above the bar.
func (d *display) print(message string) {
	bar := d.bar
	d.draw("")
	fmt.Fprintln(d.out, Text(message))
	d.draw(bar)
}

func (d *display) draw(bar string) {
	if bar == d.bar {
		return
	}
	d.bar = bar
	// A line that wrapped could not be erased.
	if width, _, err := term.GetSize(int(d.terminal.Fd())); err == nil && width > 1 {
		runes := []rune(bar)
		bar = string(runes[:min(len(runes), width-1)])
	}
	fmt.Fprint(d.out, "\r\x1b[K", bar)
}

func (d *display) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stopTimer()
	d.draw("")
}

func bar(progress float64) string {
	filled := min(max(int(progress*barWidth), 0), barWidth)
	return "[" + strings.Repeat("=", filled) + strings.Repeat(" ", barWidth-filled) + "]"
}

// Progress reads like "42%  map 8/8  reduce 1/4 (2 running)".
func Progress(app *pb.Application) string {
	parts := []string{fmt.Sprintf("%.0f%%", 100*app.GetProgress())}
	if app.GetState() != pb.ApplicationState_APPLICATION_STATE_RUNNING {
		parts = append(parts, api.Word(app.GetState()))
	}
	for _, phase := range app.GetPhases() {
		var notes []string
		if n := phase.GetRunning(); n > 0 {
			notes = append(notes, fmt.Sprintf("%d running", n))
		}
		if n := phase.GetFailedAttempts(); n > 0 {
			notes = append(notes, Count(int(n), "failed attempt"))
		}
		part := fmt.Sprintf("%s %d/%d", Cell(phase.GetName()), phase.GetDone(), phase.GetTotal())
		if len(notes) > 0 {
			part += " (" + strings.Join(notes, ", ") + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "  ")
}

// Wait says what holds some of an application's requests, and what would free them.
func Wait(wait *pb.Wait) string {
	what := Count(int(wait.GetContainers()), "container")
	if wait.GetMaster() {
		what = "the master's container"
	}
	return fmt.Sprintf("waiting for %s of %s: %s\n  remedy: %s", what, api.ResourcesOf(wait.GetResources()), wait.GetCause(), wait.GetRemedy())
}

// Count writes a number with its noun: "1 node", "2 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
