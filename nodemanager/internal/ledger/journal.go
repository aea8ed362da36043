package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
)

// A journal is a first line, and a line for each record with its CRC-32:
//
//	bobbin node journal 1 BOOT-ID
//	89abcdef {"admitted":{...}}
//
// It is never synced. The page cache outlives the process, and nothing that the
// journal describes outlives the machine, so one from another boot is dropped:
// the node then registers afresh, which voids every grant that it might have forgotten.
const (
	journalVersion = 1
	journalHeader  = "bobbin node journal %d %s\n"
	slackBytes     = 1 << 20 // how far a journal may outgrow twice its snapshot
)

// ErrUnusable says why a journal was dropped.
var ErrUnusable = errors.New("the journal cannot be used")

// Journal is a State and its file. It is not safe for concurrent use.
type Journal struct {
	*State
	path, boot  string
	file        *os.File // nil while the file is behind the state
	size, limit int
}

// Open reads the journal at path, if there is one. With an error that wraps ErrUnusable, it also returns an empty journal.
func Open(path, boot string) (*Journal, error) {
	j := &Journal{State: NewState(), path: path, boot: boot}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return j, nil
	} else if err != nil {
		return nil, err
	}
	state, err := replay(data, boot)
	switch {
	case errors.Is(err, ErrUnusable):
		return j, fmt.Errorf("%s: %w", path, err)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	j.State = state
	return j, nil
}

func replay(data []byte, boot string) (*State, error) {
	header, records, _ := bytes.Cut(data, []byte("\n"))
	var version int
	var writtenInBoot string
	_, err := fmt.Sscanf(string(header)+"\n", journalHeader, &version, &writtenInBoot)
	switch {
	case version > journalVersion:
		return nil, fmt.Errorf("it has node state format %d, but this release reads up to %d", version, journalVersion)
	case err != nil:
		return nil, fmt.Errorf("%w: its first line is damaged", ErrUnusable)
	case writtenInBoot != boot:
		return nil, fmt.Errorf("%w: the machine has restarted", ErrUnusable)
	}
	state, number := NewState(), 1
	for line := range bytes.Lines(records) {
		number++
		line, whole := bytes.CutSuffix(line, []byte("\n"))
		if !whole {
			break // Its write failed, so nothing was done on the strength of it.
		}
		sum, text, _ := bytes.Cut(line, []byte(" "))
		var record Record
		if string(sum) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(text)) || json.Unmarshal(text, &record) != nil {
			return nil, fmt.Errorf("%w: line %d is damaged", ErrUnusable, number)
		}
		state.Apply(record)
	}
	return state, nil
}

func appendLine(data []byte, record Record) []byte {
	text, err := json.Marshal(record)
	if err != nil {
		panic(err) // Every field of a record can be encoded.
	}
	return fmt.Appendf(data, "%08x %s\n", crc32.ChecksumIEEE(text), text)
}

// Commit applies a record and stores it. If that fails, the state has changed
// all the same, and the next Commit or Repair that succeeds stores it.
func (j *Journal) Commit(record Record) error {
	j.Apply(record)
	if j.file == nil || j.size > j.limit {
		return j.rewrite()
	}
	n, err := j.file.Write(appendLine(nil, record))
	if j.size += n; err != nil {
		return errors.Join(err, j.Close())
	}
	return nil
}

// Repair brings the file up to date after a failed Commit, and otherwise does nothing.
func (j *Journal) Repair() error {
	if j.file != nil {
		return nil
	}
	return j.rewrite()
}

func (j *Journal) rewrite() error {
	_ = j.Close() // The file is about to be replaced.
	data := fmt.Appendf(nil, journalHeader, journalVersion, j.boot)
	for _, record := range j.Snapshot() {
		data = appendLine(data, record)
	}
	file, err := os.OpenFile(j.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = os.Rename(file.Name(), j.path)
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	j.file, j.size, j.limit = file, len(data), 2*len(data)+slackBytes
	return nil
}

// Close releases the file.
func (j *Journal) Close() error {
	file := j.file
	if j.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
