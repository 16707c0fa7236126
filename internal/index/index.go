// Package index defines the order in which every store lists threads, and the
// cursors that mark a position in that order.
package index

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"time"
)

// ErrBadCursor is the value of thread.ErrBadCursor.
var ErrBadCursor = errors.New("the cursor is not one that this list gave out")

// A Key is a hash of a thread's id or of a user. Indexes and object names use it
// because the text itself may be long and may contain any bytes.
type Key [16]byte

// KeyOf returns the key of a text.
func KeyOf(text string) Key {
	sum := sha256.Sum256([]byte(text))
	return Key(sum[:len(Key{})])
}

// String returns the key in hexadecimal.
func (k Key) String() string { return hex.EncodeToString(k[:]) }

// A Group identifies the threads of one user. The empty Group is all threads.
type Group string

// GroupOf returns the group of a user, or the empty Group for the empty user.
func GroupOf(user string) Group {
	if user == "" {
		return ""
	}
	return Group(KeyOf(user).String())
}

// Scope names the list of a group's threads, or of its running ones.
func (g Group) Scope(running bool) string {
	if running {
		return "running-" + string(g)
	}
	return "all-" + string(g)
}

// Scopes names every list that a thread of the group is in.
func (g Group) Scopes(running bool) []string {
	scopes := []string{g.Scope(false)}
	if running {
		scopes = append(scopes, g.Scope(true))
	}
	if g != "" {
		scopes = append(scopes, Group("").Scopes(running)...)
	}
	return scopes
}

// A Position is a thread's place in a list. Lists run from high to low.
type Position struct {
	Updated int64 // Unix milliseconds
	Key     Key   // orders threads of the same millisecond
}

// PositionOf returns the position of a thread that was updated at a time.
func PositionOf(id string, updated time.Time) Position {
	return Position{updated.UnixMilli(), KeyOf(id)}
}

// Compare returns -1, 0 or 1 as p is lower than, equal to or higher than q.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Updated, q.Updated), cmp.Compare(string(p.Key[:]), string(q.Key[:])))
}

const (
	signBit      = 1 << 63
	positionSize = 8 + len(Key{})
)

// Bytes encodes p so that encodings sort as positions do.
func (p Position) Bytes() []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(p.Updated)^signBit), p.Key[:]...)
}

// Cursor encodes p as the cursor of the page that follows it.
func (p Position) Cursor() string {
	raw := p.Bytes()
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw)))
}

// Start checks the fields of a query, and returns the position below which its
// page starts. The cursor and the time may be zero.
func Start(cursor string, updatedBefore time.Time, limit int) (Position, error) {
	start := Position{Updated: math.MaxInt64}
	if limit < 1 {
		return start, errors.New("a list of threads needs a limit above 0")
	}
	if !updatedBefore.IsZero() {
		start.Updated = updatedBefore.UnixMilli()
	}
	if cursor == "" {
		return start, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || len(raw) < positionSize {
		return start, ErrBadCursor
	}
	last := Position{int64(binary.BigEndian.Uint64(raw) ^ signBit), Key(raw[8:])}
	if last.Cursor() != cursor {
		return start, ErrBadCursor
	}
	return slices.MinFunc([]Position{start, last}, Position.Compare), nil
}
