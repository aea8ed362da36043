package api

import (
	"fmt"
	"strings"
)

// Limits of the API. Requests past them are refused; diagnostics and tails are cut.
const (
	MaxRequestBytes     = 8 << 20
	MaxSpecBytes        = 256 << 10 // an ApplicationSpec, with its inline files
	MaxInlineFileBytes  = 64 << 10
	MaxArtifactBytes    = 4 << 30
	MaxCheckpointBytes  = 256 << 10
	MaxReportBytes      = 4 << 20
	MaxDiagnosticsBytes = 8 << 10
	MaxStderrTailBytes  = 4 << 10
	MaxAsksPerAttempt   = 100_000
	MaxNamedResources   = 16
	MaxNameBytes        = 128
)

// CheckName refuses a name of a user, node, manager or resource that would
// not be safe in a path, a URL or a metric's label. What says which it is.
func CheckName(what, name string) error {
	unsafe := func(r rune) bool {
		letter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		return !letter && (r < '0' || r > '9') && !strings.ContainsRune("._-@", r)
	}
	if name == "" || len(name) > MaxNameBytes || name[0] == '.' || name[0] == '-' || strings.ContainsFunc(name, unsafe) {
		return fmt.Errorf("%s name %.200q must be 1 to %d letters, digits or . _ - @, and not start with . or -",
			what, name, MaxNameBytes)
	}
	return nil
}

// Head returns the start of text as valid UTF-8, which protobuf strings must be, in at most limit bytes.
func Head(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// Tail is like Head, but keeps the end.
func Tail(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	return strings.ToValidUTF8(text[max(len(text)-limit, 0):], "")
}
