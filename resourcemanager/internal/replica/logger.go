package replica

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// repeatEvery is how often the same message is logged. A dead peer would otherwise fill the log.
const repeatEvery = 30 * time.Second

// newLogger passes the library's warnings and errors to slog. All become warnings, since Raft outlives them.
func newLogger(log *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(&sink{log: log, last: map[string]time.Time{}})
	return logger
}

type sink struct {
	log  *slog.Logger
	mu   sync.Mutex
	last map[string]time.Time
}

func (s *sink) Accept(_ string, level hclog.Level, message string, args ...any) {
	if level < hclog.Warn {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.last[message]) < repeatEvery {
		return
	}
	s.last[message] = time.Now()
	texts := make([]any, len(args))
	for i, arg := range args {
		texts[i] = fmt.Sprint(arg)
	}
	s.log.Log(context.Background(), slog.LevelWarn, "raft: "+message, texts...)
}
