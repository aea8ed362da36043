// Package bobbin holds the source that a job's module needs, which `bobbin new` copies
// into it. To write a job, see package mrapp; to write a master, package appmaster.
package bobbin

import "embed"

// Source is the module's libraries, with its go.mod and go.sum.
//
//go:embed go.mod go.sum LICENSE api appmaster container internal mrapp nodemanager packaging/prometheus resourcemanager
var Source embed.FS
