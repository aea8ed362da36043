package storage

import "github.com/bobbin/bobbin/internal/storage/driver"

// WrapCommits puts wrap between the rename commit and its file system.
func (s *Store) WrapCommits(wrap func(driver.FS) driver.FS) { s.wrapCommits = wrap }
