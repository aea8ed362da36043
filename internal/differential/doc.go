// Package differential runs the same jobs on Bobbin and on a real Hadoop, and
// compares what they write. It has only tests, behind the build tag "hadoop";
// scripts/test-differential.sh fetches Hadoop and runs them.
//
// Hadoop runs on its local job runner, in one JVM that serves every test.
package differential
