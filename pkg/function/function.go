// Package function builds the handlers of the deployed Lambda functions.
package function

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/farpod/farpod/pkg/config"
	"github.com/farpod/farpod/pkg/internal/auth"
	"github.com/farpod/farpod/pkg/internal/handler"
	"github.com/farpod/farpod/pkg/internal/logging"
	"github.com/farpod/farpod/pkg/internal/store/dynamo"
)

// logLag is twice the interval at which awslogs sends its batches.
const logLag = 10 * time.Second

// Set is the three functions of one deployment.
type Set struct {
	deployment config.Deployment
	aws        aws.Config
	handlers   *handler.Handlers
}

// FromEnvironment wires the functions to the resources that the stack names in
// their environment. Logs go to standard error as JSON.
func FromEnvironment(ctx context.Context) (*Set, error) {
	deployment, err := config.FromEnvironment(os.Getenv)
	if err != nil {
		return nil, fmt.Errorf("reading the function's environment: %w", err)
	}
	log := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: deployment.Level()}))
	logging.CaptureKubernetes(log)
	cfg, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(deployment.Region))
	if err != nil {
		return nil, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	logging.TraceAWS(&cfg, log)
	return &Set{deployment: deployment, aws: cfg, handlers: handler.New(handler.Options{
		Deployment: deployment,
		DB:         dynamo.New(dynamodb.NewFromConfig(cfg), deployment.Table),
		AWS:        cfg,
		LogLag:     logLag,
		Log:        log,
	})}, nil
}

// Launch builds the handler that serves the Kubernetes API.
func (s *Set) Launch() (func(context.Context, events.APIGatewayProxyRequest) (*events.APIGatewayProxyStreamingResponse, error), error) {
	return s.handlers.Launch(auth.FromSecret(secretsmanager.NewFromConfig(s.aws), s.deployment.TokenSecret))
}

// Record handles an "ECS Task State Change" event.
func (s *Set) Record(ctx context.Context, event json.RawMessage) error {
	return s.handlers.Record(ctx, event)
}

// Reconcile handles the schedule's event, or a batch of wake-ups.
func (s *Set) Reconcile(ctx context.Context, event json.RawMessage) error {
	return s.handlers.Reconcile(ctx, event)
}
