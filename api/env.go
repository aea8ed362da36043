package api

import "strings"

// Environment variables that a node sets in every container.
const (
	EnvApplication = "BOBBIN_APPLICATION"
	EnvContainer   = "BOBBIN_CONTAINER"
	EnvNode        = "BOBBIN_NODE"
	EnvNodeURL     = "BOBBIN_NODE_URL"
	EnvHost        = "BOBBIN_HOST" // the host name or address at which other nodes reach this one
	EnvMilliCPU    = "BOBBIN_MILLICPU"
	EnvMemoryMiB   = "BOBBIN_MEMORY_MIB"
	EnvServedDir   = "BOBBIN_SERVED_DIR" // on the work directory's file system
	EnvCAFile      = "BOBBIN_CA_FILE"    // the cluster's CA certificate, as PEM
	EnvManagers    = "BOBBIN_MANAGERS"   // URLs, separated by commas
)

// EnvMasterToken is set, by the managers, in a master's container only.
const EnvMasterToken = "BOBBIN_MASTER_TOKEN"

// EnvIndexes names the variable that lists which units of a named resource are
// a container's own, such as BOBBIN_GPU_INDEXES=0,3.
func EnvIndexes(resource string) string {
	return "BOBBIN_" + strings.NewReplacer(".", "_", "-", "_", "@", "_").Replace(strings.ToUpper(resource)) + "_INDEXES"
}
