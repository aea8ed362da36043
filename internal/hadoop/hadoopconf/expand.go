package hadoopconf

import "strings"

// maxSubstitutions ends a reference that leads back to itself.
const maxSubstitutions = 100

// expand replaces references, the innermost first. One that names nothing stays as it is.
func (c *Conf) expand(value string) string {
	expanded := value
	for range maxSubstitutions {
		next, changed := c.substituteOne(expanded)
		if !changed {
			return expanded
		}
		expanded = next
	}
	return value
}

func (c *Conf) substituteOne(text string) (string, bool) {
	for from := 0; ; {
		start := strings.Index(text[from:], "${")
		if start < 0 {
			return text, false
		}
		start += from
		from = start + len("${")
		length := strings.IndexAny(text[from:], "}$ ")
		if length <= 0 || text[from+length] != '}' {
			continue
		}
		if value, ok := c.reference(text[from : from+length]); ok {
			return text[:start] + value + text[from+length+1:], true
		}
	}
}

// reference returns what ${name} stands for: a variable, one of Java's system properties, or a key.
func (c *Conf) reference(name string) (string, bool) {
	if variable, ok := strings.CutPrefix(name, "env."); ok {
		variable, fallback, hasFallback := strings.Cut(variable, "-")
		variable, alsoIfEmpty := strings.CutSuffix(variable, ":")
		value, set := c.lookupEnv(variable)
		if hasFallback && (!set || alsoIfEmpty && value == "") {
			return fallback, true
		}
		return value, set
	}
	switch name {
	case "user.name":
		return c.login(), true
	case "user.home":
		return c.lookupEnv("HOME")
	}
	value, ok := c.values[Canonical(name)]
	return value, ok
}
