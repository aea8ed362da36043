package container

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// LookPath finds a program as a container does: a bare name in dir and then in the directories of
// searchPath, and any other relative name in dir. A file that is not executable is the last resort,
// so that the failure names it.
func LookPath(dir, program, searchPath string) (string, error) {
	if strings.Contains(program, "/") {
		return resolve(dir, program), nil
	}
	var notExecutable string
	for _, place := range append([]string{"."}, filepath.SplitList(searchPath)...) {
		path := resolve(dir, filepath.Join(place, program))
		switch info, err := os.Stat(path); {
		case err != nil || !info.Mode().IsRegular():
		case info.Mode()&0o111 != 0:
			return path, nil
		case notExecutable == "":
			notExecutable = path
		}
	}
	if notExecutable != "" {
		return notExecutable, nil
	}
	if strings.ContainsAny(program, " \t|>") {
		return "", fmt.Errorf("program %q was not found; no shell reads the command, so pass its words separately, or use sh -c", program)
	}
	return "", fmt.Errorf("program %q was not found in the work directory or on PATH (%s)", program, searchPath)
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// ExplainStart turns the error of starting program, which is absolute or relative to dir, into one that
// names the cause. The kernel reports a missing interpreter as if the script itself were missing.
func ExplainStart(dir, program string, err error) error {
	path := resolve(dir, program)
	shown := strings.TrimPrefix(path, dir+"/")
	if cause := startCause(path, err); cause != "" {
		return fmt.Errorf("cannot start %s: %s", shown, cause)
	}
	return fmt.Errorf("cannot start %s: %w", shown, err)
}

func startCause(path string, err error) string {
	info, statErr := os.Stat(path)
	switch {
	case errors.Is(err, syscall.E2BIG):
		return "its arguments and environment are larger than the kernel allows"
	case errors.Is(statErr, fs.ErrNotExist):
		return "there is no such file"
	case statErr != nil:
		return ""
	case !info.Mode().IsRegular():
		return "it is not a regular file"
	case info.Mode()&0o111 == 0:
		return "it is not executable; run chmod +x on it"
	case errors.Is(err, fs.ErrPermission):
		// The file's content may be none of this account's business.
		return "permission denied; check its mode, its interpreter's and its directories', and that its file system is not mounted noexec"
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOEXEC):
		return contentCause(readHead(path), errors.Is(err, fs.ErrNotExist))
	}
	return ""
}

// ExplainStatus127 names the cause when a script that starts through env gave status 127, or 126, which
// env uses for an interpreter that it cannot find. It returns nil if that is not the cause.
func ExplainStatus127(dir, program, searchPath string) error {
	line, isScript := interpreterLine(readHead(resolve(dir, program)))
	words := strings.Fields(line)
	if !isScript || len(words) < 2 || filepath.Base(words[0]) != "env" {
		return nil
	}
	cause := crlfCause
	switch _, err := LookPath(dir, words[1], searchPath); {
	case strings.HasSuffix(line, "\r"):
	case words[1][0] == '-', err == nil && len(words) == 2:
		return nil
	case err == nil:
		cause = fmt.Sprintf("Linux hands %q to env as one name; write env -S before it", strings.Join(words[1:], " "))
	default:
		cause = fmt.Sprintf("its interpreter %q is not installed, or not on PATH (%s)", words[1], searchPath)
	}
	return fmt.Errorf("cannot start %s: %s", strings.TrimPrefix(program, dir+"/"), cause)
}

const crlfCause = "its first line ends in CRLF, as Windows saves text; save it with LF line endings, or run dos2unix on it"

// readHead returns as much of a file as the kernel looks at, or nothing.
func readHead(path string) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	head, _ := io.ReadAll(io.LimitReader(file, 256)) // Whatever was read is worth a look.
	return head
}

func interpreterLine(head []byte) (string, bool) {
	line, _, _ := strings.Cut(string(head), "\n")
	return strings.CutPrefix(line, "#!")
}

func contentCause(head []byte, somethingMissing bool) string {
	line, isScript := interpreterLine(head)
	words := strings.Fields(line)
	here := runtime.GOOS + "/" + runtime.GOARCH
	switch platform := platformOf(head); {
	case isScript && strings.Contains(line, "\r"):
		return crlfCause
	case isScript && len(words) > 0 && somethingMissing:
		return fmt.Sprintf("its interpreter %q is not installed", words[0])
	case isScript:
		return "its #! line names no interpreter that can run"
	case platform != "" && platform != here:
		return fmt.Sprintf("it is built for %s, but this machine is %s; for Go, build with GOOS=%s GOARCH=%s CGO_ENABLED=0",
			platform, here, runtime.GOOS, runtime.GOARCH)
	case platform != "" && somethingMissing:
		return "it is linked dynamically, and its loader is not installed; link it statically (for Go, CGO_ENABLED=0)"
	case platform != "":
		return "it is damaged or cut off"
	case len(head) == 0:
		return "it is empty"
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		return "it starts with a byte order mark, which hides its #! line; save it as UTF-8 without BOM"
	case bytes.HasPrefix(head, []byte("\xff\xfe")), bytes.HasPrefix(head, []byte("\xfe\xff")):
		return "it is saved as UTF-16; save it as UTF-8 without BOM"
	}
	return "it is not a program, and does not start with a #! line that names its interpreter"
}

// platformOf names what an executable is built for, or nothing if head does not start one.
func platformOf(head []byte) string {
	switch {
	case len(head) < 20:
		return ""
	case bytes.HasPrefix(head, []byte("MZ")):
		return "Windows"
	case bytes.HasPrefix(head, []byte("\xcf\xfa\xed\xfe")), bytes.HasPrefix(head, []byte("\xca\xfe\xba\xbe")):
		return "macOS"
	case !bytes.HasPrefix(head, []byte("\x7fELF")):
		return ""
	}
	machine := binary.LittleEndian.Uint16(head[18:])
	if head[5] == 2 {
		machine = binary.BigEndian.Uint16(head[18:])
	}
	names := map[uint16]string{3: "386", 21: "ppc64le", 22: "s390x", 40: "arm", 62: "amd64", 183: "arm64", 243: "riscv64", 258: "loong64"}
	if name, known := names[machine]; known {
		return "linux/" + name
	}
	return fmt.Sprintf("ELF machine %d", machine)
}
