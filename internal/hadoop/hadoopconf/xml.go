package hadoopconf

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes    = 16 << 20
	maxIncludeDepth = 8
)

type property struct {
	name, value     string
	hasValue, final bool
}

// element is any element of a site file. A property's parts may be children or attributes.
type element struct {
	XMLName   xml.Name
	Name      string    `xml:"name"`
	Value     string    `xml:"value"`
	Final     string    `xml:"final"`
	NameAttr  string    `xml:"name,attr"`
	ValueAttr string    `xml:"value,attr"`
	FinalAttr string    `xml:"final,attr"`
	Href      string    `xml:"href,attr"`
	Children  []element `xml:",any"`
}

func readFile(name string, depth int) ([]property, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	limited := &io.LimitedReader{R: f, N: maxFileBytes}
	decoder := xml.NewDecoder(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	decoder.CharsetReader = charsetReader
	var root element
	switch err := decoder.Decode(&root); {
	case limited.N == 0:
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxFileBytes>>20)
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%s has no <configuration> element", name)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case depth == 0 && root.XMLName.Local != "configuration":
		return nil, fmt.Errorf("%s starts with <%s>, not <configuration>", name, root.XMLName.Local)
	}
	return root.properties(name, depth)
}

func charsetReader(charset string, r io.Reader) (io.Reader, error) {
	switch strings.ToLower(charset) {
	case "utf8", "utf-16", "utf-16le", "utf-16be", "us-ascii": // a byte order mark has had its effect by now
		return r, nil
	case "iso-8859-1", "latin1", "windows-1252":
		return charmap.Windows1252.NewDecoder().Reader(r), nil
	}
	return nil, errors.New("save the file as UTF-8")
}

func (e element) properties(file string, depth int) ([]property, error) {
	switch e.XMLName.Local {
	case "property":
		p := property{
			name:  strings.TrimSpace(cmp.Or(e.Name, e.NameAttr)),
			value: cmp.Or(e.Value, e.ValueAttr),
			final: strings.TrimSpace(cmp.Or(e.Final, e.FinalAttr)) == "true",
		}
		if p.hasValue = p.value != ""; p.name == "" {
			return nil, nil
		}
		return []property{p}, nil
	case "include":
		if depth == maxIncludeDepth {
			return nil, fmt.Errorf("%s: includes are nested more than %d deep", file, maxIncludeDepth)
		}
		target := strings.TrimPrefix(e.Href, "file://")
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(file), target)
		}
		included, err := readFile(target, depth+1)
		if !errors.Is(err, fs.ErrNotExist) || len(e.Children) == 0 { // a child is its <xi:fallback>
			return included, err
		}
	}
	var all []property
	for _, child := range e.Children {
		properties, err := child.properties(file, depth)
		if err != nil {
			return nil, err
		}
		all = append(all, properties...)
	}
	return all, nil
}
