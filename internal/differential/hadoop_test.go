//go:build hadoop

package differential

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// scratch is a directory that lasts as long as the test binary.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "bobbin-differential-"); err == nil {
		err = jvm.start()
	}
	code := 1
	if err == nil {
		code = m.Run()
		err = jvm.stop()
	}
	if err = errors.Join(err, os.RemoveAll(scratch)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// toolServer is the Go end of testdata/java/ToolServer.java.
type toolServer struct {
	mu       sync.Mutex // the local job runner links shipped files into its working directory
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Reader
}

var jvm toolServer

func (s *toolServer) start() error {
	jars := os.Getenv("HADOOP_CLASSPATH")
	if jars == "" {
		return errors.New("HADOOP_CLASSPATH is not set: run scripts/test-differential.sh")
	}
	dir, err := filepath.Abs("testdata/java")
	if err != nil {
		return err
	}
	sources, _ := filepath.Glob(filepath.Join(dir, "*.java"))
	classes := filepath.Join(scratch, "classes")
	javac := exec.Command("javac", append([]string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", jars, "-d", classes}, sources...)...)
	if out, err := javac.CombinedOutput(); err != nil {
		return fmt.Errorf("javac: %w\n%s", err, out)
	}
	s.cmd = exec.Command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g", "-Dfile.encoding=UTF-8",
		"-Djava.io.tmpdir="+scratch, "-cp", strings.Join([]string{classes, dir, jars}, ":"), "ToolServer")
	s.cmd.Dir, s.cmd.Stderr, s.cmd.Env = scratch, os.Stderr, append(os.Environ(), "LC_ALL=C.UTF-8")
	if s.requests, err = s.cmd.StdinPipe(); err != nil {
		return err
	}
	answers, err := s.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	s.answers = bufio.NewReader(answers)
	return s.cmd.Start()
}

func (s *toolServer) stop() error { return errors.Join(s.requests.Close(), s.cmd.Wait()) }

// tryHadoop runs a class that implements Hadoop's Tool, as "hadoop jar" would,
// and returns its exit status and all that it printed and logged. An exception
// is status 255. Paths must be absolute. Parallel tests take turns.
func tryHadoop(t *testing.T, class string, args ...string) (status int, log string) {
	t.Helper()
	logFile := filepath.Join(t.TempDir(), "hadoop.log")
	words := append([]string{logFile, class}, args...)
	for i, word := range words {
		words[i] = hex.EncodeToString([]byte(word))
	}
	jvm.mu.Lock()
	defer jvm.mu.Unlock()
	_, err := fmt.Fprintln(jvm.requests, strings.Join(words, " "))
	if err == nil {
		_, err = fmt.Fscanln(jvm.answers, &status)
	}
	logged, _ := os.ReadFile(logFile)
	if err != nil {
		t.Fatalf("the JVM ended: %v\n%s", err, logged)
	}
	return status, string(logged)
}

// hadoop is tryHadoop for a run that must succeed.
func hadoop(t *testing.T, class string, args ...string) (log string) {
	t.Helper()
	status, log := tryHadoop(t, class, args...)
	if status != 0 {
		t.Fatalf("%s %q: exit status %d\n%s", class, args, status, log)
	}
	return log
}
