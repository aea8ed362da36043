package arena

import "golang.org/x/sys/unix"

// adviseHuge is only advice: a kernel without huge pages refuses it, and nothing is lost but speed.
func adviseHuge(b []byte) { _ = unix.Madvise(b, unix.MADV_HUGEPAGE) }
