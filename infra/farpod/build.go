package farpod

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// Build compiles the functions and the agent into dir with the go command. It is
// reproducible, so that a deploy replaces only what has changed.
func Build(dir string, progress io.Writer) error {
	for _, program := range []struct{ source, architecture, output string }{
		{"functions/launch", "arm64", "launch/bootstrap"},
		{"functions/record", "arm64", "record/bootstrap"},
		{"functions/reconcile", "arm64", "reconcile/bootstrap"},
		{"functions/publish", "arm64", "publish/bootstrap"},
		{"cmd/farpod-agent", "arm64", "publish/agent-arm64"},
		{"cmd/farpod-agent", "amd64", "publish/agent-amd64"},
	} {
		name := filepath.Base(program.source)
		fmt.Fprintf(progress, "building %s for %s\n", name, program.architecture)
		cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-tags=lambda.norpc", "-ldflags=-s -w",
			"-o", filepath.Join(dir, program.output), "github.com/farpod/farpod/"+program.source)
		cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+program.architecture, "CGO_ENABLED=0")
		cmd.Stdout, cmd.Stderr = progress, progress
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("building %s: %w", name, err)
		}
	}
	return nil
}
