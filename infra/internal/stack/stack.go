// Package stack defines what farpod deploys. The construct ids of stateful
// resources must never change: CloudFormation would replace them.
package stack

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/farpod/farpod/pkg/config"
)

// resources is what the functions work with.
type resources struct {
	awscdk.Stack
	settings config.Settings

	table                   awsdynamodb.Table
	wakeUps                 awssqs.Queue
	token                   awssecretsmanager.Secret
	vpc                     awsec2.Vpc
	taskGroup               awsec2.SecurityGroup
	cluster                 awsecs.Cluster
	podLogs                 awslogs.LogGroup
	executionRole, taskRole awsiam.Role
}

// New adds the stack to an app. codeDir holds a folder for each of Functions, with its bootstrap.
func New(app constructs.Construct, settings config.Settings, codeDir string) awscdk.Stack {
	r := &resources{settings: settings, Stack: awscdk.NewStack(app, &settings.Name, &awscdk.StackProps{
		Description: new("farpod: the Kubernetes Pod API on ECS Fargate"),
	})}
	r.addState()
	r.addCompute()
	r.addFunctions(codeDir)
	awscdk.NewCfnOutput(r.Stack, new("AdminTokenSecret"), &awscdk.CfnOutputProps{Value: r.token.SecretArn()})
	return r.Stack
}

func (r *resources) addState() {
	text := func(name string) *awsdynamodb.Attribute {
		return &awsdynamodb.Attribute{Name: &name, Type: awsdynamodb.AttributeType_STRING}
	}
	r.table = awsdynamodb.NewTable(r.Stack, new("Table"), &awsdynamodb.TableProps{
		PartitionKey: text("pk"), SortKey: text("sk"),
		BillingMode:   awsdynamodb.BillingMode_PAY_PER_REQUEST,
		RemovalPolicy: awscdk.RemovalPolicy_RETAIN,
	})
	r.table.AddGlobalSecondaryIndex(&awsdynamodb.GlobalSecondaryIndexProps{
		IndexName: new("due"), PartitionKey: text("dq"), SortKey: text("dt"), ProjectionType: awsdynamodb.ProjectionType_KEYS_ONLY,
	})
	r.wakeUps = awssqs.NewQueue(r.Stack, new("WakeUps"), &awssqs.QueueProps{
		VisibilityTimeout: seconds(2 * reconcileSeconds),
		RetentionPeriod:   seconds(15 * 60), // The sweep has long done an older message's work.
		Encryption:        awssqs.QueueEncryption_SQS_MANAGED,
		EnforceSSL:        new(true),
	})
	r.token = awssecretsmanager.NewSecret(r.Stack, new("AdminToken"), &awssecretsmanager.SecretProps{
		Description:          new("The bearer token of farpod's admin"),
		GenerateSecretString: &awssecretsmanager.SecretStringGenerator{PasswordLength: jsii.Number(48), ExcludePunctuation: new(true)},
	})
}

func (r *resources) addCompute() {
	// Tasks pull images through their own public address: a NAT gateway would bill while idle.
	r.vpc = awsec2.NewVpc(r.Stack, new("Vpc"), &awsec2.VpcProps{
		MaxAzs: jsii.Number(2), NatGateways: jsii.Number(0),
		SubnetConfiguration: &[]*awsec2.SubnetConfiguration{{Name: new("Tasks"), SubnetType: awsec2.SubnetType_PUBLIC, CidrMask: jsii.Number(18)}},
	})
	r.taskGroup = awsec2.NewSecurityGroup(r.Stack, new("TaskGroup"), &awsec2.SecurityGroupProps{
		Vpc: r.vpc, Description: new("farpod tasks: everything out, nothing in"),
	})
	r.cluster = awsecs.NewCluster(r.Stack, new("Cluster"), &awsecs.ClusterProps{Vpc: r.vpc, ClusterName: &r.settings.Name})
	r.podLogs = r.logGroup("PodLogs", awscdk.RemovalPolicy_RETAIN)

	tasks := awsiam.NewServicePrincipal(new(tasksPrincipal), &awsiam.ServicePrincipalOpts{
		Conditions: condition("StringEquals", "aws:SourceAccount", r.Account()),
	})
	r.taskRole = awsiam.NewRole(r.Stack, new("TaskRole"), &awsiam.RoleProps{AssumedBy: tasks})
	r.executionRole = awsiam.NewRole(r.Stack, new("ExecutionRole"), &awsiam.RoleProps{AssumedBy: tasks})
	r.podLogs.GrantWrite(r.executionRole)
	allow(r.executionRole, "ecr:GetAuthorizationToken ecr:BatchCheckLayerAvailability ecr:BatchGetImage ecr:GetDownloadUrlForLayer", nil, new("*"))
}

func (r *resources) logGroup(id string, removal awscdk.RemovalPolicy) awslogs.LogGroup {
	group := awslogs.NewLogGroup(r.Stack, &id, &awslogs.LogGroupProps{RemovalPolicy: removal})
	// The construct's own property takes a name for each period, not a number.
	group.Node().DefaultChild().(awslogs.CfnLogGroup).SetRetentionInDays(jsii.Number(r.settings.LogRetentionDays))
	return group
}

func (r *resources) deployment() config.Deployment {
	d := config.Deployment{
		Settings:      r.settings,
		Table:         *r.table.TableName(),
		Cluster:       *r.cluster.ClusterName(),
		VPC:           *r.vpc.VpcId(),
		SecurityGroup: *r.taskGroup.SecurityGroupId(),
		ExecutionRole: *r.executionRole.RoleArn(),
		TaskRole:      *r.taskRole.RoleArn(),
		LogGroup:      *r.podLogs.LogGroupName(),
		WakeUpQueue:   *r.wakeUps.QueueUrl(),
		TokenSecret:   *r.token.SecretArn(),
	}
	for _, subnet := range *r.vpc.PublicSubnets() {
		d.Subnets = append(d.Subnets, *subnet.SubnetId())
	}
	return d
}

func seconds(n int) awscdk.Duration { return awscdk.Duration_Seconds(jsii.Number(n)) }
