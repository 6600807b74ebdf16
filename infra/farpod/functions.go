package farpod

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambdaeventsources"
	"github.com/aws/jsii-runtime-go"

	"github.com/farpod/farpod/pkg/config"
)

const (
	// launchSeconds is the most that Lambda and a streaming integration allow.
	launchSeconds    = 900
	recordSeconds    = 60
	reconcileSeconds = 120

	// docs/performance.md gives the reasons for these.
	launchMiB, recordMiB, reconcileMiB = 512, 256, 512
)

// addFunctions reserves no concurrency, which an account that has only 10 would refuse.
func (b *builder) addFunctions() {
	b.launch = b.function("Launch", awslambda.FunctionProps{Timeout: seconds(launchSeconds), MemorySize: jsii.Number(launchMiB)})
	b.allowAPI(b.launch)

	// The rule's queue gets what Lambda would not take, and the function's what it took and failed at.
	b.record = b.function("Record", awslambda.FunctionProps{Timeout: seconds(recordSeconds), MemorySize: jsii.Number(recordMiB), DeadLetterQueue: b.recordDeadLetters})
	awsevents.NewRule(b.scope, new("TaskEvents"), &awsevents.RuleProps{
		EventPattern: &awsevents.EventPattern{
			Source:     jsii.Strings("aws.ecs"),
			DetailType: jsii.Strings("ECS Task State Change"),
			Detail:     b.watchedClustersPattern(),
		},
		Targets: &[]awsevents.IRuleTarget{awseventstargets.NewLambdaFunction(b.record, &awseventstargets.LambdaFunctionProps{DeadLetterQueue: b.ruleDeadLetters})},
	})

	b.reconcile = b.function("Reconcile", awslambda.FunctionProps{
		Timeout:       seconds(reconcileSeconds),
		MemorySize:    jsii.Number(reconcileMiB),
		RetryAttempts: jsii.Number(0), // The next minute is the retry.
		MaxEventAge:   seconds(60),
		// A wake-up may schedule another. Lambda would cut the chain at 16; back-off ends it.
		RecursiveLoop: awslambda.RecursiveLoop_ALLOW,
	})
	b.allowSweep(b.reconcile)
	b.reconcile.AddEventSource(awslambdaeventsources.NewSqsEventSource(b.wakeUps, nil))
	awsevents.NewRule(b.scope, new("Sweep"), &awsevents.RuleProps{
		Schedule: awsevents.Schedule_Rate(awscdk.Duration_Minutes(jsii.Number(1))),
		Targets:  &[]awsevents.IRuleTarget{awseventstargets.NewLambdaFunction(b.reconcile, nil)},
	})
}

// watchedClustersPattern is nil if every cluster is watched.
func (b *builder) watchedClustersPattern() *map[string]any {
	if slices.Contains(b.Settings.WatchClusters, config.AllClusters) {
		return nil
	}
	arns := []*string{b.ecsARN("cluster", b.deployment.Cluster)}
	for _, name := range b.Settings.WatchClusters {
		arns = append(arns, b.ecsARN("cluster", name))
	}
	return &map[string]any{"clusterArn": arns}
}

// function is one of the three that call Sync.
func (b *builder) function(id string, props awslambda.FunctionProps) awslambda.Function {
	env := map[string]*string{}
	for name, value := range b.deployment.Environment() {
		env[name] = &value
	}
	props.Environment = &env
	function := b.lambda(id, props)
	b.allowSync(function.Role())
	return function
}

func (b *builder) lambda(id string, props awslambda.FunctionProps) awslambda.Function {
	props.Code = awslambda.Code_FromAsset(new(filepath.Join(b.CodeDir, strings.ToLower(id))), nil)
	props.Runtime, props.Architecture, props.Handler = awslambda.Runtime_PROVIDED_AL2023(), awslambda.Architecture_ARM_64(), new("bootstrap")
	logs := b.logGroup(id+"Logs", awscdk.RemovalPolicy_DESTROY)
	props.LogGroup = logs
	props.Role = awsiam.NewRole(b.scope, new(id+"Role"), &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil)})
	logs.GrantWrite(props.Role)
	return awslambda.NewFunction(b.scope, &id, &props)
}
