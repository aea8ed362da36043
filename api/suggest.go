package api

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest returns `; did you mean "x"?` for the known name closest to a mistyped
// one, ready to end an error message, or "" if none is close.
func Suggest(typed string, known []string) string {
	best, bestDistance := "", min(len(typed)/3+1, 3)+1
	for _, name := range known {
		if distance := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name)); distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
