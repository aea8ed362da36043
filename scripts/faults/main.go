//go:build linux

// Command faults runs jobs on a cluster of real daemons while it kills, pauses and
// cuts off their processes, fills their disks and damages their shuffle files.
// It then checks that nothing was lost, changed or left behind.
//
//	go run ./scripts/faults [-faults 200] [-seed N] [-only KIND,...]
//
// Everything happens in new process, network and mount namespaces, so no fault can
// reach anything else on the machine, and nothing outlives the run. The seed fixes the
// order, the lengths and the random choices of the faults, but not what they meet.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

var (
	faultCount = flag.Int("faults", 200, "how many faults to inject")
	interval   = flag.Duration("interval", 1500*time.Millisecond, "the mean time between the starts of two faults")
	seed       = flag.Uint64("seed", 0, "the seed; 0 draws one")
	only       = flag.String("only", "", "inject only these `kinds`, separated by commas")
	keep       = flag.Bool("keep", false, "keep the logs of a run that passes")
)

// The program runs three times: to prepare, as the namespaces' init, and under that to do the work.
const envStage, envDir = "FAULTS_STAGE", "FAULTS_DIR"

func main() {
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	flag.Parse()
	var err error
	switch dir := os.Getenv(envDir); os.Getenv(envStage) {
	case "":
		err = prepare()
	case "init":
		os.Exit(serveAsInit())
	default:
		err = run(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(1)
	}
}

func prepare() error {
	if _, err := chooseKinds(*only); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "bobbin-faults-")
	if err != nil {
		return err
	}
	const module = "github.com/bobbin/bobbin"
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir, module+"/cmd/bobbin", module+"/scripts/faults/slowjobs")
	build.Stderr = os.Stderr
	if err := errors.Join(os.Chmod(dir, 0o755), build.Run()); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	if err := inNamespaces(dir); err != nil {
		return fmt.Errorf("the run failed (%w); its logs are in %s", err, dir)
	}
	if *keep {
		fmt.Println("The logs are in", dir)
		return nil
	}
	return os.RemoveAll(dir)
}

func run(dir string) (err error) {
	if *seed == 0 {
		*seed = rand.Uint64N(1e9) + 1
	}
	log.Printf("seed %d", *seed)
	c, err := startCluster(dir)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			c.saveState()
		}
	}()
	calls, err := newHistory(c)
	if err != nil {
		return err
	}
	load, err := newWorkload(c, calls)
	if err != nil {
		return err
	}

	// Work starts until the faults end. Whatever has started then gets a while to finish.
	busy, stop := context.WithCancel(context.Background())
	var clients sync.WaitGroup
	load.start(busy, &clients)
	calls.start(busy, &clients)
	kinds, _ := chooseKinds(*only)
	injected := inject(c, kinds, *faultCount)
	stop()
	deadline := time.AfterFunc(patience, c.giveUp)
	clients.Wait()
	deadline.Stop()

	load.checkOutputs()
	calls.check(filepath.Join(dir, "history.html"))
	c.checkNothingIsLeft()
	fmt.Printf("\nseed %d\n%s%s%s", *seed, injected, load.summary(), calls.summary())
	return c.verdict()
}
