// Command launch is the Lambda function that serves the Kubernetes API behind API Gateway.
package main

import (
	"context"
	"log"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/farpod/farpod/pkg/function"
)

func main() {
	functions, err := function.FromEnvironment(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	handler, err := functions.Launch()
	if err != nil {
		log.Fatal(err)
	}
	lambda.Start(handler)
}
