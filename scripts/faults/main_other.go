//go:build !linux

package main

import "log"

func main() { log.Fatal("the fault run needs Linux") }
