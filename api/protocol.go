package api

// Version is this release. Packaging sets it with the linker's -X flag.
var Version = "0.1.0"

// Protocol rises only when a peer must understand something new to take part.
// A daemon serves every older protocol, because a job's executable carries
// its own master, and refuses a newer one by name.
const Protocol = 1

// HTTP headers beside the RPC messages.
const (
	// HeaderProtocol carries the caller's Protocol. Without it, 1 is assumed.
	HeaderProtocol = "Bobbin-Protocol"
	// HeaderVersion carries the Version of a caller or a daemon.
	HeaderVersion = "Bobbin-Version"
	// HeaderNoForward asks a follower to name the leader instead of relaying the call.
	HeaderNoForward = "Bobbin-No-Forward"
	// HeaderLeader carries the leader's URL in a follower's answer.
	HeaderLeader = "Bobbin-Leader"
)

// Paths that are plain HTTP rather than RPC.
const (
	PathArtifacts = "/v1/artifacts/" // followed by a SHA-256
	PathFiles     = "/v1/files"
	PathBackup    = "/v1/backup"
	PathMetrics   = "/metrics"
	PathTargets   = "/v1/targets" // Prometheus's HTTP service discovery
	PathHealth    = "/healthz"
	PathReady     = "/readyz"
)

// Paths whose requests are upgraded; see package duplex.
const (
	PathSession  = "/v1/session" // a node's
	PathPollLine = "/v1/lines/poll"
	PathAskLine  = "/v1/lines/asks"
)

// UserArtifactPath is where nodes and managers read a user's artifact.
func UserArtifactPath(user, sha256 string) string {
	return "/v1/users/" + user + "/artifacts/" + sha256
}

// DefaultQueue takes applications that name no queue.
const DefaultQueue = "default"
