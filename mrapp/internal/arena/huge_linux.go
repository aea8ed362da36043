package arena

import "golang.org/x/sys/unix"

// adviseHuge is only advice: a kernel without huge pages refuses it, and nothing is lost but speed.
func adviseHuge(b []byte) { _ = unix.Madvise(b, unix.MADV_HUGEPAGE) }

// populate is advice too: before Linux 5.14, pages come as they are touched.
func populate(b []byte) { _ = unix.Madvise(b, unix.MADV_POPULATE_WRITE) }
