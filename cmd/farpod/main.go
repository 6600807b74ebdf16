// Command farpod runs pods, on a deployment or on an embedded stack.
package main

import (
	"os"

	"github.com/farpod/farpod/pkg/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
