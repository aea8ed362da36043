package config

import (
	"fmt"
	"net/url"
	"os/user"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/tomlfile"
	"github.com/bobbin/bobbin/packaging/prometheus"
)

// The names that set-up gives its files.
const (
	ManagerFile    = "manager.toml"
	NodeFile       = "node.toml"
	PrometheusFile = "prometheus.yml"
	adminTokenFile = "admin.token"
	joinTokenFile  = "join.token"
)

// Plan is a new cluster. Each of its methods returns a directory that stands
// alone, and holds only the secrets that its role needs.
type Plan struct {
	Credentials Credentials
	Owner       string
	Founders    []Peer
}

// NewPlan makes fresh credentials. An empty owner means the current user.
func NewPlan(owner string, founders []Peer) (Plan, error) {
	if owner == "" {
		current, err := user.Current()
		if err != nil {
			return Plan{}, fmt.Errorf("find the cluster's owner: %w", err)
		}
		owner = current.Username
	}
	if err := api.CheckName("owner", owner); err != nil {
		return Plan{}, err
	}
	if err := checkFounders(founders); err != nil {
		return Plan{}, err
	}
	credentials, err := NewCredentials()
	return Plan{Credentials: credentials, Owner: owner, Founders: founders}, err
}

// Manager returns the directory of one founder.
func (p Plan) Manager(peer Peer, dataDir string) (Files, error) {
	files, err := p.Credentials.Files()
	files[ManagerFile] = TOML(Manager{
		Version: tomlfile.Version, Peer: peer, DataDir: dataDir, CredentialsDir: ".", Owner: p.Owner, Founders: p.Founders,
	})
	return files, err
}

// Node returns a node's directory. It adds what leads to the managers to the given settings.
func (p Plan) Node(node Node) Files {
	node.Version, node.Managers, node.CAFile, node.JoinTokenFile = tomlfile.Version, p.urls(), CAFile, joinTokenFile
	return Files{
		NodeFile:      TOML(node),
		CAFile:        Public(p.Credentials.Authority.CertificatePEM()),
		joinTokenFile: Secret([]byte(p.Credentials.JoinToken() + "\n")),
	}
}

// Client returns the owner's directory.
func (p Plan) Client() Files {
	return ClientFiles(client.Config{
		Managers: p.urls(), CA: p.Credentials.Authority.CertificatePEM(), Token: p.Credentials.AdminToken(p.Owner),
	}, adminTokenFile)
}

// Users returns a directory for /etc/bobbin. It holds no secret, and leads each user to a token of their own.
func (p Plan) Users() Files {
	return Files{
		client.FileName: TOML(client.File{Version: tomlfile.Version, Managers: p.urls(), CAFile: CAFile, TokenFile: "~/.config/bobbin/token"}),
		CAFile:          Public(p.Credentials.Authority.CertificatePEM()),
	}
}

// Prometheus returns a directory from which a Prometheus watches the cluster.
func (p Plan) Prometheus() (Files, error) {
	var managers []*url.URL
	for _, text := range p.urls() {
		manager, err := client.ParseURL(text)
		if err != nil {
			return nil, err
		}
		managers = append(managers, manager)
	}
	token := p.Credentials.Root.Sign(auth.Claims{Kind: auth.Monitor, ID: auth.FoundingMonitorID})
	return Files{
		PrometheusFile:        Public([]byte(prometheus.Config(managers, CAFile))),
		prometheus.AlertsFile: Public([]byte(prometheus.Alerts)),
		prometheus.TokenFile:  Secret([]byte(token + "\n")),
		CAFile:                Public(p.Credentials.Authority.CertificatePEM()),
	}, nil
}

// ClientFiles returns a directory that --cluster can name.
func ClientFiles(c client.Config, tokenFile string) Files {
	file := client.File{Version: tomlfile.Version, Managers: c.Managers, TokenFile: tokenFile}
	files := Files{tokenFile: Secret([]byte(c.Token + "\n"))}
	if len(c.CA) > 0 {
		file.CAFile, files[CAFile] = CAFile, Public(c.CA)
	}
	files[client.FileName] = TOML(file)
	return files
}

func (p Plan) urls() []string {
	urls := make([]string, len(p.Founders))
	for i, founder := range p.Founders {
		urls[i] = founder.URL
	}
	return urls
}
