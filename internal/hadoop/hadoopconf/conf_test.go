package hadoopconf_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin/bobbin/internal/hadoop/hadoopconf"
)

func load(t *testing.T, files map[string]string, vars ...string) (*hadoopconf.Conf, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return hadoopconf.Load(append(vars, "HADOOP_CONF_DIR="+dir))
}

func TestSiteFilesLayerAsInHadoop(t *testing.T) {
	conf, err := load(t, map[string]string{
		"core-site.xml": `<?xml version="1.0"?><?xml-stylesheet type="text/xsl" href="configuration.xsl"?>
			<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
			  <property><name> fs.default.name </name><value>hdfs://nn</value><final>true</final></property>
			  <property><name>later</name><value>core</value><description>a <b>note</b></description></property>
			  <property><name>kept</name><value> spaced </value></property>
			  <property name="short" value="form"/>
			  <xi:include href="more.xml"/>
			  <xi:include href="absent.xml"><xi:fallback><property name="fallback" value="used"/></xi:fallback></xi:include>
			</configuration>`,
		"more.xml": `<configuration><property><name>included</name><value><![CDATA[a<b]]></value></property></configuration>`,
		"hdfs-site.xml": `<configuration>
			  <property><name>fs.defaultFS</name><value>hdfs://other</value></property>
			  <property><name>later</name><value>hdfs</value></property>
			  <property><name>kept</name><value></value></property>
			</configuration>`,
	})
	if err != nil {
		t.Fatal(err)
	}
	conf.Set("mapred.reduce.tasks", "3")
	want := map[string]string{
		"fs.defaultFS": "hdfs://nn", "fs.default.name": "hdfs://nn", "later": "hdfs", "kept": " spaced ", "short": "form",
		"included": "a<b", "fallback": "used", "mapred.reduce.tasks": "3", "mapreduce.job.reduces": "3",
	}
	if got := conf.All(); !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	if got := conf.Overrides(); !maps.Equal(got, map[string]string{"mapreduce.job.reduces": "3"}) {
		t.Errorf("the overrides are %q", got)
	}
}

func TestReferencesExpand(t *testing.T) {
	conf := hadoopconf.New([]string{"A=first", "A=set", "EMPTY=", "HOME=/home/u"})
	for key, value := range map[string]string{"x": "1", "y": "${x}${x}", "key.1": "nested", "mapreduce.job.name": "job", "loop": "a${loop}"} {
		conf.Set(key, value)
	}
	for text, want := range map[string]string{
		"${y}-${key.${x}}":                  "11-nested",
		"${mapred.job.name} ${user.home}":   "job /home/u",
		"${env.A} ${env.B:-d} ${env.B-a-b}": "set d a-b",
		"${env.EMPTY:-d}|${env.EMPTY-d}":    "d|",
		"${none} ${x} ${env.B} ${} ${x $x":  "${none} 1 ${env.B} ${} ${x $x",
		"${loop}":                           "${loop}",
	} {
		conf.Set("text", text)
		if got := conf.Get("text"); got != want {
			t.Errorf("%s expands to %q, want %q", text, got, want)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const body = "<configuration>\n<property><name>k</name><value>é</value></property>\n</configuration>\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + body)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(body, "\n", "\r\n"),
		"UTF-16":       wide,
		"Latin-1":      `<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.Replace(body, "é", "\xe9", 1),
	} {
		if conf, err := load(t, map[string]string{"core-site.xml": content}); err != nil || conf.Get("k") != "é" {
			t.Errorf("%s: got %v, %v", name, conf, err)
		}
	}
}

func TestBadFilesAreRefusedByName(t *testing.T) {
	for content, want := range map[string]string{
		"":                                   "core-site.xml has no <configuration>",
		"<configuration>\n<property></oops>": "core-site.xml: XML syntax error on line 2",
		"<project/>":                         "starts with <project>",
		`<configuration><include href="gone.xml"/></configuration>`:      "gone.xml: no such file",
		`<configuration><include href="core-site.xml"/></configuration>`: "nested more than",
	} {
		if _, err := load(t, map[string]string{"core-site.xml": content}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
	if _, err := hadoopconf.Load([]string{"HADOOP_CONF_DIR=" + filepath.Join(t.TempDir(), "typo")}); err == nil {
		t.Error("a missing HADOOP_CONF_DIR was accepted")
	}
}

func TestSecretsAreKnownByTheirKeys(t *testing.T) {
	for key, want := range map[string]bool{
		"fs.s3a.secret.key": true, "fs.s3a.bucket.b.session.token": true, "fs.s3n.awsSecretAccessKey": true,
		"ssl.server.keystore.password": true, "fs.s3a.endpoint": false, "mapreduce.map.output.key.class": false,
	} {
		if hadoopconf.Secret(key) != want {
			t.Errorf("Secret(%s) is not %v", key, want)
		}
	}
}
