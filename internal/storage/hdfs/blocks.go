package hdfs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

const webTimeout = 10 * time.Second

// errNoWeb says that a NameNode will not locate any file: it is down, on standby, or has no WebHDFS.
var errNoWeb = errors.New("no WebHDFS")

// Blocks asks WebHDFS, as the library keeps block locations to itself. Locality
// only makes a job faster, so a NameNode that fails is not asked again, and when
// none is left the answer is that nothing is known.
func (f *FS) Blocks(ctx context.Context, name string) ([]driver.Block, error) {
	for i := f.web.Load(); int(i) < len(f.config.Web); i = f.web.Load() {
		blocks, err := f.locate(ctx, f.config.Web[i], name)
		if !errors.Is(err, errNoWeb) || ctx.Err() != nil {
			return blocks, errors.Join(ctx.Err(), err)
		}
		f.web.CompareAndSwap(i, i+1)
	}
	return nil, nil
}

func (f *FS) locate(ctx context.Context, server, name string) ([]driver.Block, error) {
	ctx, cancel := context.WithTimeout(ctx, webTimeout)
	defer cancel()
	// Every release since Hadoop 1 has this operation; the documented GETFILEBLOCKLOCATIONS is recent.
	target := url.URL{Path: "/webhdfs/v1" + name, RawQuery: url.Values{"op": {"GET_BLOCK_LOCATIONS"}, "user.name": {f.config.User}}.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server+target.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := f.webTransport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoWeb, err)
	}
	defer response.Body.Close()
	var answer struct {
		RemoteException struct{ Exception string }
		LocatedBlocks   struct {
			LocatedBlocks []struct {
				StartOffset int64
				Block       struct{ NumBytes int64 }
				Locations   []struct{ HostName string }
			}
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.RemoteException.Exception == "StandbyException" {
		return nil, errNoWeb
	}
	var blocks []driver.Block
	for _, located := range answer.LocatedBlocks.LocatedBlocks {
		block := driver.Block{Offset: located.StartOffset, Length: located.Block.NumBytes}
		for _, location := range located.Locations {
			block.Hosts = append(block.Hosts, location.HostName)
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}
