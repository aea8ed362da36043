// Package jobs holds the jobs that "bobbin run" offers. They use only the public
// API, get no help from the engine that another job would not, and are meant to
// be read as examples:
//
//	wordcount     a combiner
//	sort          a total order
//	sessions      a secondary sort
//	grep          two chained jobs, with arguments
//	join          several inputs, and a shape that depends on the configuration
//	teragen       an InputFormat that reads no files
//	terasort      binary records
//	teravalidate  values that arrive in input order
package jobs

import "github.com/bobbin/bobbin/mrapp"

// All returns the built-in jobs.
func All() []mrapp.Program {
	return []mrapp.Program{WordCount(), Sort(), Sessions(), Grep(), Join(), TeraGen(), TeraSort(), TeraValidate()}
}
