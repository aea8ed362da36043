package units

import "strings"

// The decoder stores a bare TOML integer in an integer type as it is, which would
// make `cpu = 4` four millicores. These methods read every value as its text.

func (s *Size) UnmarshalTOML(raw []byte) error     { return s.Set(tomlText(raw)) }
func (m *Memory) UnmarshalTOML(raw []byte) error   { return m.Set(tomlText(raw)) }
func (c *CPU) UnmarshalTOML(raw []byte) error      { return c.Set(tomlText(raw)) }
func (d *Duration) UnmarshalTOML(raw []byte) error { return d.Set(tomlText(raw)) }

// tomlText drops a string's quotes, and the separators in a number.
func tomlText(raw []byte) string {
	return strings.ReplaceAll(strings.Trim(string(raw), " \t\"'"), "_", "")
}
