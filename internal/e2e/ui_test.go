//go:build browser

package e2e

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this `directory`")

type browser struct {
	*testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.WindowSize(1280, 800),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*"), chromedp.WSURLReadTimeout(patience))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); stopBrowser() })
	return browser{t, ctx}
}

func (b browser) visit(url string) {
	b.Helper()
	if err := chromedp.Do(b.ctx, chromedp.Navigate("about:blank"), chromedp.Navigate(url)); err != nil {
		b.Fatal(err)
	}
}

func (b browser) eval(expression string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.Fatalf("%s: %v", expression, err)
	}
	return value
}

// sees waits until the page shows every phrase, in any case.
func (b browser) sees(phrases ...string) {
	b.Helper()
	for _, phrase := range phrases {
		Eventually(b, "the page shows "+phrase, func() bool {
			return strings.Contains(strings.ToLower(b.eval("document.body.innerText")), strings.ToLower(phrase))
		})
	}
}

func (b browser) click(selector string) {
	b.Helper()
	Eventually(b, "the page has "+selector, func() bool {
		return b.eval(fmt.Sprintf(`document.querySelector(%q)?.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true}))`, selector)) != "undefined"
	})
}

func (b browser) shoot(name string) {
	b.Helper()
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err != nil {
		b.Fatal(err)
	}
	writeFile(b.T, filepath.Join(*screenshots, name+".png"), string(picture))
}

func TestWebUI(t *testing.T) {
	const hostile = `<img src=x onerror="document.body.dataset.ran=1">`
	c, b, dir := Start(t), openBrowser(t), t.TempDir()
	c.Output(t, "queue", "apply", writeFile(t, filepath.Join(dir, "queues.toml"), `
[[queue]]
path = "default"
[[queue]]
path = "teams"
weight = 3
[[queue]]
path = "teams.etl"
guaranteed = { cpu = 1, memory = "4GiB" }
[[queue]]
path = "teams.research"
max = { cpu = 1.1 }
`))
	var words strings.Builder
	for i := range 300_000 {
		fmt.Fprintf(&words, "hot\t%d\nuser%d\t%d\n", i, i%5000, i)
	}
	input := writeFile(t, filepath.Join(dir, "clicks"), words.String())
	job := c.Output(t, "run", "sessions", "--input", input, "--output", dir+"/out", "--split-size", "600k", "--reduces", "4", "--detach")
	c.Output(t, "app", "wait", job)
	failed := c.Output(t, "shell", "--detach", "--name", hostile, "sh", "-c", `echo "$0" >&2; exit 4`, hostile)
	c.Bobbin(t, "app", "wait", failed).Expect(t, 1)
	live := c.Output(t, "shell", "--detach", "--queue", "teams.etl", "-n", "3", "sleep", "1000")

	// Any manager serves the pages.
	var follower string
	for _, manager := range c.Status(t).Managers {
		if !manager.Leader {
			follower = manager.URL
		}
	}
	b.visit(follower)
	b.sees("Run bobbin ui")
	_, token, _ := strings.Cut(c.Output(t, "ui"), "#")
	b.visit(follower + "/ui/#" + token)
	b.sees("leader", "2 ready", hostile)
	if address := b.eval("location.href"); address != follower+"/ui/" {
		t.Errorf("the address bar shows %s", address)
	}
	b.shoot("cluster")
	b.click(`nav a[href="/ui/queues"]`)
	b.sees("research", "of 4 GiB", "at most 1.1 CPU")
	b.shoot("queues")
	b.click(`nav a[href="/ui/nodes"]`)
	b.sees("n2", "2 of 2")
	b.shoot("nodes")

	b.visit(follower + "/ui/apps/" + job)
	b.sees("succeeded", "Timeline", "Partitions", "Hot keys", "MAP_INPUT_RECORDS", "600,000")
	b.shoot("job")
	b.click(".timeline a.succeeded")
	b.sees("stderr", "exited with status 0")

	b.visit(follower + "/ui/apps?search=ONERROR")
	b.sees("1 of 1")
	b.click(`a[href="/ui/apps/` + failed + `"]`)
	b.sees("exited with status 4")
	b.shoot("failure")
	b.click(`section.bad a`)
	b.sees("stdout", hostile)
	if ran := b.eval("document.body.dataset.ran ?? document.querySelector('img')"); ran != "null" {
		t.Errorf("a user's text became markup: %s", ran)
	}

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><body><script>
			const url = %q;
			Promise.allSettled([
				fetch(url, {method: "POST", mode: "no-cors", credentials: "include"}),
				fetch(url, {method: "POST", credentials: "include", headers: {Authorization: "Bearer " + localStorage.token}}),
			]).then(() => document.body.append("tried"));</script>`, follower+"/ui/apps/"+live)
	}))
	defer other.Close()
	b.visit(other.URL)
	b.sees("tried")

	b.visit(follower + "/ui/apps/" + live)
	b.sees("running", "Why it waits", "Remedy")
	b.shoot("waiting")
	b.eval("window.confirm = () => true")
	b.click("[data-kill]")
	b.sees("from the web UI", "killed")

	for range 50 {
		c.Output(t, "app", "kill", "--no-wait", c.Output(t, "shell", "--detach", "true"))
	}
	b.click(`nav a[href="/ui/apps"]`)
	b.sees("50 of 53")
	b.click(`a[rel="next"]`)
	b.sees("3 of 53", job)
	b.shoot("applications")
}
