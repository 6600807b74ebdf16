package farpod

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

var functions = []string{"launch", "record", "reconcile"}

// Build compiles the functions into dir with the go command. It is
// reproducible, so that a deploy replaces only the functions that changed.
func Build(dir string, progress io.Writer) error {
	for _, function := range functions {
		fmt.Fprintf(progress, "building %s for arm64\n", function)
		cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-tags=lambda.norpc", "-ldflags=-s -w",
			"-o", filepath.Join(dir, function, "bootstrap"), "github.com/farpod/farpod/functions/"+function)
		cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH=arm64", "CGO_ENABLED=0")
		cmd.Stdout, cmd.Stderr = progress, progress
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("building %s: %w", function, err)
		}
	}
	return nil
}
