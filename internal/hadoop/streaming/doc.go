// Package streaming translates Hadoop Streaming's command line into a job on
// the native API.
//
// The client folds the arguments and the site files into Hadoop properties, and
// puts those into the job's configuration under a prefix, where the engine does
// not see them. The job is built from them once in the client, which refuses
// what cannot work and notes what nothing has read, and again in each task.
package streaming
