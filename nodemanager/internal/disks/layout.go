package disks

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container"
	"github.com/bobbin/bobbin/internal/segfile"
)

// A user can write only to the directories marked *. The node never resolves a path through one of them.
//
//	DIR/APPLICATION/ATTEMPT.SEQ/   * a container's work directory
//	DIR/APPLICATION/served/        *
//	DIR/APPLICATION/spare/         an emptied work directory, for the next container
//	DIR/bobbin-cache/
//	DIR/bobbin-trash-RANDOM/       on its way out
const (
	servedName  = "served"
	spareName   = "spare"
	trashPrefix = "bobbin-trash-"
)

// CacheDir is for localized files, which are linked into work directories.
func (d *Disk) CacheDir() string { return filepath.Join(d.Dir, "bobbin-cache") }

// WorkDir returns a container's work directory.
func (d *Disk) WorkDir(containerID string) string {
	return filepath.Join(d.Dir, strings.Replace(containerID, ".", "/", 1))
}

// ServedDir returns where an application's containers publish files.
func (d *Disk) ServedDir(application string) string {
	return filepath.Join(d.Dir, application, servedName)
}

// MakePassable makes a directory that every account can pass through but not list, whatever the umask.
func MakePassable(dir string) error {
	if err := os.Mkdir(dir, 0o711); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(dir, 0o711)
}

// MakeAllPassable is MakePassable for a directory and its missing parents.
func MakeAllPassable(dir string) error {
	if _, err := os.Stat(filepath.Dir(dir)); errors.Is(err, fs.ErrNotExist) {
		if err := MakeAllPassable(filepath.Dir(dir)); err != nil {
			return err
		}
	}
	return MakePassable(dir)
}

// HandOver gives a file or directory of the node's to an account.
func HandOver(path string, to *container.Account) error {
	if to == nil {
		return nil
	}
	return os.Lchown(path, int(to.UID), int(to.GID))
}

// MakeWorkDir makes a container's work directory, which is still the node's, and its application's served directory.
func (d *Disk) MakeWorkDir(application, containerID string, account *container.Account) error {
	if err := d.makeServedDir(application, account); err != nil {
		return err
	}
	dir := d.WorkDir(containerID)
	if os.Rename(spareBeside(dir), dir) == nil {
		return nil
	}
	return os.Mkdir(dir, 0o700)
}

func spareBeside(workDir string) string { return filepath.Join(filepath.Dir(workDir), spareName) }

// RemoveWorkDir empties a work directory, and keeps it for the application's next container if it can. Ext4
// without a journal searches past every inode that was freed in the last seconds, whenever it needs one.
func RemoveWorkDir(dir string) error {
	if emptyOwnDir(dir) && os.Rename(dir, spareBeside(dir)) == nil {
		return nil
	}
	return container.RemoveAll(dir)
}

// emptyOwnDir reports whether dir is now as MakeWorkDir makes it. It leaves alone what was handed to an account.
func emptyOwnDir(dir string) bool {
	var stat syscall.Stat_t
	if syscall.Lstat(dir, &stat) != nil || stat.Mode != syscall.S_IFDIR|0o700 || int(stat.Uid) != os.Geteuid() {
		return false
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, container.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return err == nil
}

func (d *Disk) makeServedDir(application string, account *container.Account) error {
	d.making.Lock()
	defer d.making.Unlock()
	served := d.ServedDir(application)
	if _, err := os.Lstat(served); err != nil {
		if err := MakePassable(filepath.Dir(served)); err != nil {
			return err
		}
		if err := os.Mkdir(served, 0o700); err != nil {
			return err
		}
	}
	return HandOver(served, account)
}

// OpenServed opens a served file. It must be a regular file of the directory's owner,
// so that a link cannot make root serve what the user could not read.
func (d *Disk) OpenServed(application, name string) (*os.File, error) {
	dir := d.ServedDir(application)
	// Without O_NONBLOCK, a FIFO would hang the request. Without os.Open, the file stays out of the poller.
	fd, err := syscall.Open(filepath.Join(dir, name), syscall.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_NOCTTY|syscall.O_CLOEXEC, 0)
	if errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENXIO) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, err
	}
	var file, parent syscall.Stat_t
	err = errors.Join(syscall.Fstat(fd, &file), syscall.Lstat(dir, &parent), syscall.SetNonblock(fd, false))
	if err == nil && (file.Mode&syscall.S_IFMT != syscall.S_IFREG || file.Uid != parent.Uid) {
		err = fmt.Errorf("not a regular file of the application's user: %w", fs.ErrNotExist)
	}
	if err != nil {
		return nil, errors.Join(err, syscall.Close(fd))
	}
	return os.NewFile(uintptr(fd), name), nil
}

// ListServed describes an application's served files.
func (d *Disk) ListServed(application string) []*pb.ServedFile {
	entries, _ := os.ReadDir(d.ServedDir(application)) // What cannot be listed cannot be served either.
	var files []*pb.ServedFile
	for _, entry := range entries {
		name := entry.Name()
		if !entry.Type().IsRegular() || !segfile.Servable(name) || strings.ToValidUTF8(name, "") != name {
			continue
		}
		if info, err := entry.Info(); err == nil {
			files = append(files, &pb.ServedFile{Name: name, Size: info.Size()})
		}
	}
	return files
}

// Release removes a served file, if it can. Otherwise the file goes with its application.
func (d *Disk) Release(application, name string) {
	if segfile.Servable(name) {
		_ = syscall.Unlink(filepath.Join(d.ServedDir(application), name))
	}
}

// Ours reports whether the disk is this node's to clean. One that is broken may be another node's.
func (d *Disk) Ours() bool {
	problem := d.Problem()
	return problem == nil || errors.Is(problem, ErrFull)
}

// DiscardAll takes every application's directory out of the way at once, for Sweep to remove.
func (d *Disk) DiscardAll() {
	if d.Ours() {
		for _, application := range d.applications() {
			d.discard(application)
		}
	}
}

func (d *Disk) discard(application string) {
	// If it cannot be moved, it is absent or on a broken disk.
	_ = os.Rename(filepath.Join(d.Dir, application), filepath.Join(d.Dir, trashPrefix+rand.Text()))
}

func (d *Disk) applications() (applications []string) {
	entries, _ := os.ReadDir(d.Dir) // Probe reports a disk that cannot be read.
	for _, entry := range entries {
		if _, err := api.ParseAppID(entry.Name()); err == nil {
			applications = append(applications, entry.Name())
		}
	}
	return applications
}

// Sweep removes what was discarded, and the directories of the applications and containers that are not wanted.
func (d *Disk) Sweep(wanted func(id string) bool) (err error) {
	for _, application := range d.applications() {
		d.making.Lock() // A launch may make the application wanted at any moment.
		if !wanted(application) {
			d.discard(application)
		}
		d.making.Unlock()
		entries, _ := os.ReadDir(filepath.Join(d.Dir, application))
		for _, entry := range entries {
			if id := application + "." + entry.Name(); entry.Name() != servedName && entry.Name() != spareName && !wanted(id) {
				err = errors.Join(err, container.RemoveAll(d.WorkDir(id)))
			}
		}
	}
	entries, _ := os.ReadDir(d.Dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), trashPrefix) {
			err = errors.Join(err, container.RemoveAll(filepath.Join(d.Dir, entry.Name())))
		}
	}
	return err
}

// BlockBytes is the least that a file or a directory is taken to occupy.
const BlockBytes = 4096

// TreeBytes returns about how much of a disk a tree takes.
func TreeBytes(dir string) (total int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // Otherwise it has just been removed.
			total += max(info.Size(), BlockBytes)
		}
		return nil
	})
	return total
}
