// Command publish is the Lambda function that puts the agent's image in ECR. Only CloudFormation calls it.
package main

import (
	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/farpod/farpod/pkg/publish"
)

func main() { lambda.Start(cfn.LambdaWrap(publish.Handle)) }
