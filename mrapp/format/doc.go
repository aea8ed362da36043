// Package format has the input and output formats beyond plain text, which is in
// package mrapp. All are built on mrapp's public interfaces, as a user's own would be.
//
// Every input is decompressed by suffix, packs small files into shared splits
// unless it says otherwise, and fails on a bad record with its file and offset.
// Records are safe to keep, unless the format's name starts with Borrowed or Raw.
package format
