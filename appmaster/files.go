package appmaster

import (
	"fmt"
	"os"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/bobbin/bobbin/api/pb"
)

// EnvFiles holds, for a master that `bobbin app submit` started, a LaunchSpec in JSON with nothing but its own files.
const EnvFiles = "BOBBIN_FILES"

// Files returns the files that were submitted with the master, to pass on to its containers.
func Files() ([]*pb.LocalFile, error) {
	var spec pb.LaunchSpec
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(os.Getenv(EnvFiles)), &spec); err != nil {
		return nil, fmt.Errorf("read $%s, which `bobbin app submit` sets: %w", EnvFiles, err)
	}
	return spec.GetFiles(), nil
}

// EncodeFiles returns the value of EnvFiles.
func EncodeFiles(files []*pb.LocalFile) (string, error) {
	encoded, err := protojson.Marshal(&pb.LaunchSpec{Files: files})
	return string(encoded), err
}
