package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/hadoopconf"
)

const (
	defaultRPCPort = "8020"
	defaultWebPort = "9870"
)

var errKerberos = errors.New("this HDFS uses Kerberos, which Bobbin cannot do yet")

// Config is all that opens one HDFS, on any machine.
type Config struct {
	NameNodes []string `json:"namenodes"`     // host:port
	Web       []string `json:"web,omitempty"` // their WebHDFS, as URLs
	User      string   `json:"user"`

	DataNodeHostnames bool        `json:"datanode_hostnames,omitempty"`
	Replication       int         `json:"replication,omitempty"` // the server's if zero
	BlockSize         int64       `json:"block_size,omitempty"`  // the server's if zero
	Umask             fs.FileMode `json:"umask"`
	// Reached says that a NameNode has answered before, so that one that is down is worth waiting for.
	Reached bool `json:"reached,omitempty"`
}

// Configure finds the settings for the host of an hdfs URL: a name service, or a NameNode.
func Configure(conf *hadoopconf.Conf, host string) (Config, error) {
	if strings.EqualFold(conf.Trimmed("hadoop.security.authentication"), "kerberos") {
		return Config{}, fmt.Errorf("hadoop.security.authentication: %w", errKerberos)
	}
	cfg := Config{User: conf.User(), DataNodeHostnames: conf.Bool("dfs.client.use.datanode.hostname")}
	if cfg.User == "" {
		return Config{}, errors.New("there is no user name for HDFS; set HADOOP_USER_NAME")
	}
	if err := cfg.findNameNodes(conf, host); err != nil {
		return Config{}, err
	}
	umask, err := setting(conf, "fs.permissions.umask-mode", "022", func(text string) (int64, error) { return strconv.ParseInt(text, 8, 10) })
	if err != nil {
		return Config{}, err
	}
	replication, err := setting(conf, "dfs.replication", "0", func(text string) (int64, error) { return strconv.ParseInt(text, 10, 16) })
	if err != nil {
		return Config{}, err
	}
	cfg.Umask, cfg.Replication = fs.FileMode(umask), int(replication)
	cfg.BlockSize, err = setting(conf, "dfs.blocksize", "0", parseBytes)
	return cfg, err
}

func (c *Config) findNameNodes(conf *hadoopconf.Conf, host string) error {
	var suffixes []string
	for _, id := range conf.List("dfs.ha.namenodes." + host) {
		suffixes = append(suffixes, "."+host+"."+id)
	}
	if len(suffixes) == 0 && slices.Contains(conf.List("dfs.nameservices"), host) {
		suffixes = []string{"." + host}
	}
	for _, suffix := range suffixes {
		address := conf.Trimmed("dfs.namenode.rpc-address" + suffix)
		if address == "" {
			return fmt.Errorf("the name service %s has no dfs.namenode.rpc-address%s", host, suffix)
		}
		c.add(conf, address, suffix)
	}
	if len(suffixes) == 0 {
		c.add(conf, host, "")
	}
	return nil
}

func (c *Config) add(conf *hadoopconf.Conf, address, suffix string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), defaultRPCPort
	}
	c.NameNodes = append(c.NameNodes, net.JoinHostPort(host, port))
	// The web address is often 0.0.0.0, or belongs to the default NameNode, so only its port counts.
	_, webPort, _ := net.SplitHostPort(conf.Trimmed("dfs.namenode.http-address" + suffix))
	if conf.Trimmed("dfs.http.policy") != "HTTPS_ONLY" {
		c.Web = append(c.Web, "http://"+net.JoinHostPort(host, cmp.Or(webPort, defaultWebPort)))
	}
}

func setting(conf *hadoopconf.Conf, key, fallback string, parse func(string) (int64, error)) (int64, error) {
	text := cmp.Or(conf.Trimmed(key), fallback)
	n, err := parse(text)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s is %q, which is not a number that it can be", key, text)
	}
	return n, nil
}

// parseBytes reads a size as Hadoop does: "128m" is 128 MiB.
func parseBytes(text string) (int64, error) {
	shift := 10 * (1 + strings.Index("kmgt", strings.ToLower(text[len(text)-1:])))
	if shift > 0 {
		text = text[:len(text)-1]
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if n > math.MaxInt64>>shift {
		return 0, strconv.ErrRange
	}
	return n << shift, err
}
