package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
)

// awaitReady waits until the daemon can work, and gives its own reason if it cannot in time.
func (d *daemon) awaitReady(ctx context.Context, config client.Config, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var why error
	err := poll(ctx, func() bool {
		err := d.ready(ctx, config)
		if why == nil || ctx.Err() == nil {
			why = err
		}
		return err == nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s %s is not ready after %s: %w", d.role.command, d.id, patience, why)
	}
	return err
}

// ready asks the daemon whether it can work, and returns its reason if not.
func (d *daemon) ready(ctx context.Context, config client.Config) error {
	kind := auth.Node
	if d.role == managerRole {
		kind = auth.Manager
	}
	tlsConfig, err := auth.ClientTLS(config.CA, kind)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url+api.PathReady, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 1000)) // As much as there is.
	return errors.New(strings.TrimSpace(string(reason)))
}
