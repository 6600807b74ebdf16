// Command infra is the CDK app. It runs from the root of the checkout, reads
// farpod.yaml there (or the file that FARPOD_CONFIG names), and builds the functions itself.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/farpod/farpod/infra/internal/stack"
	"github.com/farpod/farpod/pkg/config"
)

func main() {
	log.SetFlags(0)
	if err := synth(); err != nil {
		log.Fatal(err)
	}
}

func synth() error {
	settings, err := config.Load(os.Getenv("FARPOD_CONFIG"))
	if err != nil {
		return err
	}
	dir := filepath.Join("bin", "lambda")
	for _, function := range stack.Functions {
		log.Printf("building %s for arm64", function)
		if err := build(function, filepath.Join(dir, function, "bootstrap")); err != nil {
			return fmt.Errorf("building %s: %w", function, err)
		}
	}
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	stack.New(app, settings, dir)
	app.Synth(nil)
	return nil
}

// build is reproducible, so that a deploy replaces only the functions that changed.
func build(function, output string) error {
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-tags=lambda.norpc", "-ldflags=-s -w", "-o", output, "./functions/"+function)
	cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH=arm64", "CGO_ENABLED=0")
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	return cmd.Run()
}
