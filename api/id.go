// Package api holds the vocabulary that every part of Bobbin shares: ids,
// resources, limits and errors. The wire contracts are in api/proto.
package api

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// AppID names an application, written app-EPOCH-SEQ.
type AppID struct {
	Epoch uint64 // when the cluster was made or last restored, in Unix seconds
	Seq   uint64
}

// AttemptID names one run of an application's master. Numbers start at 1.
type AttemptID struct {
	App    AppID
	Number uint32
}

// ContainerID names a container, written app-EPOCH-SEQ.ATTEMPT.SEQ.
type ContainerID struct {
	Attempt AttemptID
	Seq     uint32
}

func (id AppID) appendTo(b []byte) []byte {
	b = strconv.AppendUint(append(b, "app-"...), id.Epoch, 10)
	return strconv.AppendUint(append(b, '-'), id.Seq, 10)
}

func (id AttemptID) appendTo(b []byte) []byte {
	return strconv.AppendUint(append(id.App.appendTo(b), '.'), uint64(id.Number), 10)
}

func (id AppID) String() string { return string(id.appendTo(make([]byte, 0, 64))) }

func (id AttemptID) String() string { return string(id.appendTo(make([]byte, 0, 64))) }

func (id ContainerID) String() string {
	b := append(id.Attempt.appendTo(make([]byte, 0, 64)), '.')
	return string(strconv.AppendUint(b, uint64(id.Seq), 10))
}

// App returns the application that the container belongs to.
func (id ContainerID) App() AppID { return id.Attempt.App }

// Compare orders applications from oldest to newest.
func (id AppID) Compare(other AppID) int {
	return cmp.Or(cmp.Compare(id.Epoch, other.Epoch), cmp.Compare(id.Seq, other.Seq))
}

// Compare orders containers by application, attempt and grant.
func (id ContainerID) Compare(other ContainerID) int {
	return cmp.Or(id.App().Compare(other.App()),
		cmp.Compare(id.Attempt.Number, other.Attempt.Number), cmp.Compare(id.Seq, other.Seq))
}

// ParseAppID is the inverse of AppID.String.
func ParseAppID(text string) (AppID, error) {
	id, ok := parseApp(text)
	if !ok {
		return AppID{}, fmt.Errorf("%q is not an application id, such as app-1767225600-7", text)
	}
	return id, nil
}

// ParseAttemptID is the inverse of AttemptID.String.
func ParseAttemptID(text string) (AttemptID, error) {
	id, ok := parseAttempt(text)
	if !ok {
		return AttemptID{}, fmt.Errorf("%q is not an attempt id, such as app-1767225600-7.1", text)
	}
	return id, nil
}

// ParseContainerID is the inverse of ContainerID.String.
func ParseContainerID(text string) (ContainerID, error) {
	dot := strings.LastIndexByte(text, '.')
	attempt, attemptOK := parseAttempt(text[:max(dot, 0)])
	seq, err := strconv.ParseUint(text[dot+1:], 10, 32)
	if !attemptOK || err != nil {
		return ContainerID{}, fmt.Errorf("%q is not a container id, such as app-1767225600-7.1.3", text)
	}
	return ContainerID{Attempt: attempt, Seq: uint32(seq)}, nil
}

func parseApp(text string) (AppID, bool) {
	numbers, prefixed := strings.CutPrefix(text, "app-")
	epochText, seqText, _ := strings.Cut(numbers, "-")
	epoch, epochErr := strconv.ParseUint(epochText, 10, 64)
	seq, seqErr := strconv.ParseUint(seqText, 10, 64)
	return AppID{Epoch: epoch, Seq: seq}, prefixed && epochErr == nil && seqErr == nil
}

func parseAttempt(text string) (AttemptID, bool) {
	appText, numberText, _ := strings.Cut(text, ".")
	app, ok := parseApp(appText)
	number, err := strconv.ParseUint(numberText, 10, 32)
	return AttemptID{App: app, Number: uint32(number)}, ok && err == nil
}
