// Command record is the Lambda function that stores ECS task state changes from EventBridge.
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
	lambda.Start(functions.Record)
}
