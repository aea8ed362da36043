package state

import (
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/internal/blob"
)

// ErrCorrupt marks an entry or a snapshot that cannot be decoded.
var ErrCorrupt = errors.New("the manager's state is corrupt")

// codec either writes values or reads them, so that each stored type lists its
// fields once. Numbers are varints; everything else has its length in front.
// It is used instead of protobuf because a grant must decode without garbage.
type codec struct {
	buf     []byte
	reading bool
	err     error // the first one; after it, reads give zeros
}

func (c *codec) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	if c.reading {
		c.buf = nil
	}
}

func number[T ~uint8 | ~int32 | ~uint32 | ~int | ~int64 | ~uint64](c *codec, v *T) {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, uint64(*v))
		return
	}
	value, size := binary.Uvarint(c.buf)
	if size <= 0 {
		*v = 0
		c.fail(ErrCorrupt)
		return
	}
	*v, c.buf = T(value), c.buf[size:]
}

// length codes how many items follow, each of at least one byte.
func (c *codec) length(n int) int {
	number(c, &n)
	if c.reading && (n < 0 || n > len(c.buf)) {
		c.fail(ErrCorrupt)
		return 0
	}
	return n
}

func (c *codec) take() []byte {
	n := c.length(0)
	taken := c.buf[:n]
	c.buf = c.buf[n:]
	return taken
}

func (c *codec) flag(v *bool) {
	var bit uint8
	if *v {
		bit = 1
	}
	if number(c, &bit); c.reading {
		*v = bit != 0
	}
}

func (c *codec) fraction(v *float64) {
	bits := math.Float64bits(*v)
	if number(c, &bits); c.reading {
		*v = math.Float64frombits(bits)
	}
}

func (c *codec) text(v *string) {
	if c.reading {
		*v = string(c.take())
		return
	}
	c.length(len(*v))
	c.buf = append(c.buf, *v...)
}

func (c *codec) bytes(v *[]byte) {
	if c.reading {
		*v = append([]byte(nil), c.take()...)
		return
	}
	c.length(len(*v))
	c.buf = append(c.buf, *v...)
}

func message[M any, P interface {
	*M
	proto.Message
}](c *codec, v *P) {
	var err error
	if c.reading {
		*v = new(M)
		err = proto.Unmarshal(c.take(), *v)
	} else {
		var data []byte
		data, err = proto.MarshalOptions{Deterministic: true}.Marshal(*v)
		c.bytes(&data)
	}
	if err != nil {
		c.fail(errors.Join(ErrCorrupt, err))
	}
}

func list[S ~[]T, T any](c *codec, v *S, item func(*codec, *T)) {
	if n := c.length(len(*v)); c.reading {
		*v = make(S, n)
	}
	for i := range *v {
		item(c, &(*v)[i])
	}
}

// table codes a map in the order of its keys. An empty one leaves the target as it is.
func table[K comparable, V any](c *codec, v *map[K]V, compare func(K, K) int, key func(*codec, *K), value func(*codec, *V)) {
	n := c.length(len(*v))
	if n == 0 {
		return
	}
	if !c.reading {
		for _, k := range slices.SortedFunc(maps.Keys(*v), compare) {
			item := (*v)[k]
			key(c, &k)
			value(c, &item)
		}
		return
	}
	*v = make(map[K]V, n)
	for range n {
		var k K
		var item V
		key(c, &k)
		value(c, &item)
		(*v)[k] = item
	}
}

// optional codes whether a pointer is set, and reports whether its fields follow.
func optional[T any](c *codec, v **T) bool {
	present := *v != nil
	if c.flag(&present); present && c.reading {
		*v = new(T)
	}
	return present
}

func (c *codec) app(id *api.AppID) {
	number(c, &id.Epoch)
	number(c, &id.Seq)
}

func (c *codec) attempt(id *api.AttemptID) {
	c.app(&id.App)
	number(c, &id.Number)
}

func (c *codec) container(id *api.ContainerID) {
	c.attempt(&id.Attempt)
	number(c, &id.Seq)
}

func (c *codec) resources(r *api.Resources) {
	number(c, &r.MilliCPU)
	number(c, &r.MemoryMiB)
	if c.reading {
		r.Named = nil
	}
	table(c, &r.Named, strings.Compare, (*codec).text, number[int64])
}

func (c *codec) key(k *blob.Key) {
	c.text(&k.Owner)
	c.text(&k.SHA256)
}
