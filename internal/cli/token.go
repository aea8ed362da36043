package cli

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/units"
)

func tokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "token",
		Short: "Issue, list and revoke users' and nodes' tokens",
		Long: "Issue, list and revoke tokens. To rotate one, issue its successor, hand that over, and revoke the old.\n" +
			"Neither expiry nor revocation stops a running application or a node that has joined.",
	}
	revoke := &cobra.Command{
		Use: "revoke ID", Short: "Make a token useless, at once and for good", Args: cobra.ExactArgs(1),
		RunE: withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			_, err := c.Admin().RevokeToken(command.Context(), &pb.RevokeTokenRequest{Id: args[0]})
			if err == nil {
				fmt.Fprintln(command.OutOrStdout(), args[0], "is revoked")
			}
			return err
		}),
	}
	command.AddCommand(tokenIssueCommand(), tokenListCommand(), revoke)
	return command
}

func tokenIssueCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "issue USER | --join | --monitor",
		Short: "Print a new token for a user, for nodes to join with, or for Prometheus",
		Long:  "Print a new token, alone on stdout. It cannot be shown again. USER is the user's account on the nodes.",
		Example: "  bobbin token issue etl --dir etl-client    # a directory for the user's ~/.config/bobbin\n" +
			"  bobbin token issue --join > join.token",
		Args: cobra.MaximumNArgs(1),
	}
	request, lifetime := new(pb.IssueTokenRequest), units.Duration(365*24*time.Hour)
	flags := command.Flags()
	flags.BoolVar(&request.Administrator, "admin", false, "the user may administer the cluster, and see and kill every application")
	flags.BoolVar(&request.Join, "join", false, "a token with which any number of nodes can join")
	flags.BoolVar(&request.Monitor, "monitor", false, "a token with which Prometheus can list the daemons, and do nothing else")
	flags.Var(&lifetime, "lifetime", "how long the token lasts; 0 is for ever")
	dir := flags.String("dir", "", "write a whole client configuration into the new `DIR` instead")
	command.MarkFlagsMutuallyExclusive("join", "monitor", "admin")
	command.MarkFlagsMutuallyExclusive("join", "monitor", "dir")
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		if (request.Join || request.Monitor) == (len(args) == 1) {
			return console.Usagef("name a user, or give --join or --monitor")
		}
		if entries, _ := os.ReadDir(*dir); len(entries) > 0 {
			return fmt.Errorf("%s is not empty; choose a new directory", *dir)
		}
		if len(args) == 1 {
			request.User = args[0]
		}
		request.LifetimeMs = time.Duration(lifetime).Milliseconds()
		issued, err := c.Admin().IssueToken(command.Context(), request)
		if err != nil {
			return err
		}
		token := viewToken(issued.GetToken())
		fmt.Fprintf(command.ErrOrStderr(), "issued token %s, which expires %s\n", token.ID, token.expiry())
		if *dir == "" {
			_, err = fmt.Fprintln(command.OutOrStdout(), issued.GetSecret())
			return err
		}
		theirs, err := client.Load(clusterFlag(command))
		if err != nil {
			return err
		}
		theirs.Token = issued.GetSecret()
		return config.ClientFiles(theirs, "token").Write(*dir)
	})
	return command
}

type tokenView struct {
	ID      string    `json:"id"`
	User    string    `json:"user,omitempty"`
	Kind    string    `json:"kind"`
	State   string    `json:"state"`
	Issued  time.Time `json:"issued,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

func viewToken(token *pb.Token) tokenView {
	view := tokenView{token.GetId(), token.GetUser(), "user", "valid", viewTime(token.GetIssuedMs()), viewTime(token.GetExpiresMs())}
	switch {
	case token.GetJoin():
		view.Kind = "join"
	case token.GetMonitor():
		view.Kind = "monitor"
	case token.GetAdministrator():
		view.Kind = "admin"
	}
	if token.GetRevoked() {
		view.State = "revoked"
	} else if !view.Expires.IsZero() && view.Expires.Before(time.Now()) {
		view.State = "expired"
	}
	return view
}

func (t tokenView) expiry() string {
	if t.Expires.IsZero() {
		return "never"
	}
	return t.Expires.Format(time.DateTime)
}

func tokenListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the tokens, without their secrets"}
	asJSON := jsonFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
		answer, err := c.Admin().ListTokens(command.Context(), &pb.ListTokensRequest{})
		if err != nil {
			return err
		}
		var tokens []tokenView
		for _, token := range answer.GetTokens() {
			tokens = append(tokens, viewToken(token))
		}
		return printList(command, *asJSON, tokens, []string{"ID", "KIND", "USER", "STATE", "EXPIRES"}, func(t tokenView) []string {
			return []string{t.ID, t.Kind, cmp.Or(t.User, "-"), t.State, t.expiry()}
		})
	})
	return command
}
