// Command farpod-agent runs in the tasks of supervised pods. Build it with CGO_ENABLED=0: it must run in any image.
package main

import (
	"os"

	_ "golang.org/x/crypto/x509roots/fallback" // Its own image has no certificate authorities.

	"github.com/farpod/farpod/pkg/agent"
)

func main() { os.Exit(agent.Main(os.Args[1:])) }
