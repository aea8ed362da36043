// Package auth makes and checks Bobbin's credentials: tokens, tickets, sealed
// secrets and certificates. All but the certificates derive from one root key,
// which only managers hold.
package auth

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Key is a secret for signing and sealing.
type Key [32]byte

// NewKey returns a random key.
func NewKey() Key {
	var key Key
	_, _ = rand.Read(key[:]) // It never fails.
	return key
}

// KeyOf converts from the wire form.
func KeyOf(raw []byte) (Key, error) {
	if len(raw) != len(Key{}) {
		return Key{}, fmt.Errorf("a key has %d bytes, not %d", len(Key{}), len(raw))
	}
	return Key(raw), nil
}

const keyPrefix = "bobbin-key-1:"

// Text returns the form in which a key is stored.
func (k Key) Text() string { return keyPrefix + hex.EncodeToString(k[:]) }

// ParseKey is the inverse of Text.
func ParseKey(text string) (Key, error) {
	digits, prefixed := strings.CutPrefix(strings.TrimSpace(text), keyPrefix)
	raw, err := hex.DecodeString(digits)
	if !prefixed || err != nil {
		return Key{}, errors.New("not a version 1 Bobbin key")
	}
	return KeyOf(raw)
}

// Derive returns an independent key for the purpose that the labels name.
func (k Key) Derive(labels ...string) Key {
	return Key(k.mac([]byte("derive\x00" + strings.Join(labels, "\x00"))))
}

// Node returns the key that signs one node's tickets, and managers' tokens for it, in one epoch.
func (k Key) Node(name string, epoch uint64) Key {
	return k.Derive("node", name, strconv.FormatUint(epoch, 10))
}

func (k Key) mac(message []byte) []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write(message)
	return mac.Sum(nil)
}

// Seal encrypts a secret. Open needs the same context, such as the application's id.
func (k Key) Seal(secret []byte, context string) []byte {
	return k.aead().Seal(nil, nil, secret, []byte(context))
}

// Open is the inverse of Seal.
func (k Key) Open(sealed []byte, context string) ([]byte, error) {
	secret, err := k.aead().Open(nil, nil, sealed, []byte(context))
	if err != nil {
		return nil, errors.New("the secret was sealed with another root key, or is damaged")
	}
	return secret, nil
}

func (k Key) aead() cipher.AEAD {
	key := k.Derive("seal")
	block, err := aes.NewCipher(key[:])
	if err != nil {
		panic(err) // The key's length is fixed.
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err)
	}
	return aead
}
