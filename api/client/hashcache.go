package client

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Smaller files hash faster than the cache answers.
	cachedFromBytes = 1 << 20
	// A change within one tick of the file system's clock leaves no trace, so younger files are not cached.
	settleTime = 2 * time.Second
	// Entries overwrite each other, which bounds the cache.
	cacheSlots = 256
)

// hashFile returns a file's SHA-256 and size. It remembers the hashes of large
// files by inode and change time, because hashing an executable would take
// longer than a small job does.
func hashFile(file *os.File) (sum string, size int64, err error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return "", 0, err
	}
	identity := fmt.Sprintf("v1 %d %d %d %d %d ", stat.Dev, stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano())
	dir, dirErr := os.UserCacheDir()
	useCache := dirErr == nil && stat.Size >= cachedFromBytes && time.Since(time.Unix(stat.Ctim.Unix())) > settleTime
	entry := filepath.Join(dir, "bobbin", "hashes", fmt.Sprint(crc32.ChecksumIEEE([]byte(identity))%cacheSlots))
	if useCache {
		cached, _ := os.ReadFile(entry) // A missing entry is a miss.
		if sum, ok := strings.CutPrefix(string(cached), identity); ok && len(sum) == 2*sha256.Size {
			return sum, stat.Size, nil
		}
	}
	hash := sha256.New()
	if size, err = io.Copy(hash, file); err != nil {
		return "", 0, err
	}
	sum = hex.EncodeToString(hash.Sum(nil))
	if useCache && os.MkdirAll(filepath.Dir(entry), 0o700) == nil {
		_ = os.WriteFile(entry, []byte(identity+sum), 0o600) // The cache only saves time.
	}
	return sum, size, nil
}
