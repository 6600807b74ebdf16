// Command infra is the CDK app. It runs from the root of the checkout, reads
// farpod.yaml there (or the file that FARPOD_CONFIG names), and builds the functions itself.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/farpod/farpod/infra/farpod"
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
	props := farpod.Props{Settings: settings, CodeDir: filepath.Join("bin", "lambda")}
	if err := farpod.Build(props.CodeDir, os.Stderr); err != nil {
		return err
	}
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	if _, err := farpod.NewStack(app, props); err != nil {
		return err
	}
	app.Synth(nil)
	return nil
}
