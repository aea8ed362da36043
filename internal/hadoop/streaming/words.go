package streaming

// commandWords cuts a command as Streaming does, with no shell: at spaces and
// at quotes, which protect spaces and the other quote. Empty words vanish.
func commandWords(command string) []string {
	var words []string
	var quote byte
	start := 0
	for i := range len(command) {
		switch c := command[i]; {
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0 || c != ' ':
			continue
		}
		if i > start {
			words = append(words, command[start:i])
		}
		start = i + 1
	}
	if start < len(command) {
		words = append(words, command[start:])
	}
	return words
}
