package stack

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigateway"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambdaeventsources"
	"github.com/aws/jsii-runtime-go"

	"github.com/farpod/farpod/pkg/config"
)

// Functions are the folders under functions/.
var Functions = []string{"launch", "record", "reconcile"}

const (
	// launchSeconds is the most that Lambda and a streaming integration allow.
	launchSeconds    = 900
	recordSeconds    = 60
	reconcileSeconds = 120
	memoryMiB        = 512
	stage            = "k8s"
)

func (r *resources) addFunctions(codeDir string) {
	launch := r.function("Launch", codeDir, awslambda.FunctionProps{Timeout: seconds(launchSeconds)})
	allow(launch, "logs:GetLogEvents", nil, r.podLogs.LogGroupArn())
	allow(launch, "secretsmanager:GetSecretValue", nil, r.token.SecretArn())
	allow(launch, "ec2:DescribeNetworkInterfaces", nil, new("*"))
	r.addGateway(launch)

	record := r.function("Record", codeDir, awslambda.FunctionProps{Timeout: seconds(recordSeconds)})
	awsevents.NewRule(r.Stack, new("TaskEvents"), &awsevents.RuleProps{
		EventPattern: &awsevents.EventPattern{
			Source:     jsii.Strings("aws.ecs"),
			DetailType: jsii.Strings("ECS Task State Change"),
			Detail:     r.watchedClustersPattern(),
		},
		Targets: &[]awsevents.IRuleTarget{awseventstargets.NewLambdaFunction(record, nil)},
	})

	reconcile := r.function("Reconcile", codeDir, awslambda.FunctionProps{
		Timeout:       seconds(reconcileSeconds),
		RetryAttempts: jsii.Number(0), // The next minute is the retry.
		MaxEventAge:   seconds(60),
		// A wake-up may schedule another. Lambda would cut the chain at 16; back-off ends it.
		RecursiveLoop: awslambda.RecursiveLoop_ALLOW,
	})
	r.allowSweep(reconcile)
	reconcile.AddEventSource(awslambdaeventsources.NewSqsEventSource(r.wakeUps, nil))
	awsevents.NewRule(r.Stack, new("Sweep"), &awsevents.RuleProps{
		Schedule: awsevents.Schedule_Rate(awscdk.Duration_Minutes(jsii.Number(1))),
		Targets:  &[]awsevents.IRuleTarget{awseventstargets.NewLambdaFunction(reconcile, nil)},
	})
}

// watchedClustersPattern is nil if every cluster is watched.
func (r *resources) watchedClustersPattern() *map[string]any {
	if slices.Contains(r.settings.WatchClusters, config.AllClusters) {
		return nil
	}
	arns := []*string{r.cluster.ClusterArn()}
	for _, name := range r.settings.WatchClusters {
		arns = append(arns, r.ecsARN("cluster", name))
	}
	return &map[string]any{"clusterArn": arns}
}

func (r *resources) function(id, codeDir string, props awslambda.FunctionProps) awslambda.Function {
	env := map[string]*string{}
	for name, value := range r.deployment().Environment() {
		env[name] = &value
	}
	props.Environment = &env
	props.Code = awslambda.Code_FromAsset(new(filepath.Join(codeDir, strings.ToLower(id))), nil)
	props.Runtime, props.Architecture, props.Handler = awslambda.Runtime_PROVIDED_AL2023(), awslambda.Architecture_ARM_64(), new("bootstrap")
	props.MemorySize = jsii.Number(memoryMiB)
	logs := r.logGroup(id+"Logs", awscdk.RemovalPolicy_DESTROY)
	props.LogGroup = logs
	props.Role = awsiam.NewRole(r.Stack, new(id+"Role"), &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil)})
	logs.GrantWrite(props.Role)
	function := awslambda.NewFunction(r.Stack, &id, &props)
	r.allowSync(function)
	return function
}

func (r *resources) addGateway(launch awslambda.Function) {
	// Every method streams: a list and a watch share their path.
	integration := awsapigateway.NewLambdaIntegration(launch, &awsapigateway.LambdaIntegrationOptions{
		ResponseTransferMode: awsapigateway.ResponseTransferMode_STREAM,
		Timeout:              seconds(launchSeconds),
		AllowTestInvoke:      new(false),
	})
	api := awsapigateway.NewRestApi(r.Stack, new("Api"), &awsapigateway.RestApiProps{
		RestApiName: &r.settings.Name,
		// An edge endpoint would cut a stream after 30 seconds of silence.
		EndpointTypes: &[]awsapigateway.EndpointType{awsapigateway.EndpointType_REGIONAL},
		// Otherwise protobuf and UTF-16 bodies are decoded as UTF-8 on the way.
		BinaryMediaTypes:   jsii.Strings("*/*"),
		DefaultIntegration: integration,
		DeployOptions:      &awsapigateway.StageOptions{StageName: new(stage)},
		CloudWatchRole:     new(false), // There is one for the whole account; it is not ours to set.
	})
	api.Root().AddProxy(nil)
	awscdk.NewCfnOutput(r.Stack, new("Server"), &awscdk.CfnOutputProps{Value: new(strings.TrimSuffix(*api.Url(), "/"))})
}
