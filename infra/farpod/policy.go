package farpod

import (
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"

	"github.com/farpod/farpod/pkg/config"
)

const tasksPrincipal = "ecs-tasks.amazonaws.com"

func (b *builder) addRoles() {
	// It has no permissions: being it is what the API looks for.
	b.adminRole = awsiam.NewRole(b.scope, new("AdminRole"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewAccountRootPrincipal(), Description: new("Whoever may assume this role is an admin of farpod " + b.Settings.Name),
	})
	tasks := awsiam.NewServicePrincipal(new(tasksPrincipal), &awsiam.ServicePrincipalOpts{
		Conditions: condition("StringEquals", "aws:SourceAccount", b.stack.Account()),
	})
	task := awsiam.NewRole(b.scope, new("TaskRole"), &awsiam.RoleProps{AssumedBy: tasks})

	// ECS uses this one to start a task. Its containers never get it.
	execution := awsiam.NewRole(b.scope, new("ExecutionRole"), &awsiam.RoleProps{AssumedBy: tasks})
	b.podLogs.GrantWrite(execution)
	allow(execution, "ecr:GetAuthorizationToken ecr:BatchCheckLayerAvailability ecr:BatchGetImage ecr:GetDownloadUrlForLayer", nil, new("*"))
	allow(execution, "secretsmanager:GetSecretValue", nil, b.logins()...)
	excuseWildcards(execution, "A pod may name any image in ECR, and signing in there takes no resource.", `^Resource::\*$`)
	excuseWildcards(execution, madeAtRunTime, `:secret:farpod\/.*\/pull\/\*$`)

	b.deployment.AdminRole, b.deployment.TaskRole, b.deployment.ExecutionRole = *b.adminRole.RoleArn(), *task.RoleArn(), *execution.RoleArn()
}

const madeAtRunTime = "Tasks, task definitions and copies of pull secrets are made at run time. The wildcard follows this deployment's own cluster or prefix."

// allowSync grants what Sync needs. All three functions call it.
func (b *builder) allowSync(role awsiam.IRole) {
	d := b.deployment
	tasks, inCluster := b.ecsARN("task", d.Cluster+"/*"), condition("ArnEquals", "ecs:cluster", b.ecsARN("cluster", d.Cluster))
	passable := []string{d.ExecutionRole, d.TaskRole}
	for _, r := range d.Roles {
		passable = append(passable, r.ARN)
	}

	// A transaction needs only the actions of its items.
	allow(role, "dynamodb:GetItem dynamodb:PutItem dynamodb:UpdateItem", nil, b.table.TableArn())
	allow(role, "sqs:SendMessage", nil, b.wakeUps.QueueArn())
	allow(role, "ecs:RegisterTaskDefinition", nil, b.definitions())
	allow(role, "ecs:RunTask", inCluster, b.definitions())
	allow(role, "ecs:TagResource", condition("StringEquals", "ecs:CreateAction", new("RunTask")), tasks)
	allow(role, "ecs:DescribeTasks ecs:StopTask", nil, tasks)
	allow(role, "ecs:ListTasks", inCluster, new("*"))
	allow(role, "iam:PassRole", condition("StringEquals", "iam:PassedToService", new(tasksPrincipal)), distinct(passable)...)
	allow(role, "secretsmanager:CreateSecret secretsmanager:DescribeSecret secretsmanager:TagResource", nil, b.copiedLogins())
	if b.Settings.Supervision { // To read an image's entry point.
		allow(role, "secretsmanager:GetSecretValue", nil, b.logins()...)
		allow(role, "ecr:GetAuthorizationToken ecr:BatchGetImage ecr:GetDownloadUrlForLayer", nil, new("*"))
	}

	excuseWildcards(role, madeAtRunTime, `:(task|task-definition)\/.*\*$`, `:secret:farpod\/.*\/pull\/\*$`)
	excuseWildcards(role, "These actions take no resource: listing tasks and clusters, describing and deregistering task definitions, describing "+
		"network interfaces, and reading Lambda's account limits. Where ECS has a condition on the cluster, it is set. A pod may name any image in ECR.", `^Resource::\*$`)
}

// allowAPI grants what only serving the API needs.
func (b *builder) allowAPI(function awsiam.IGrantable) {
	allow(function, "dynamodb:Query dynamodb:DeleteItem", nil, b.table.TableArn())
	allow(function, "logs:GetLogEvents", nil, b.podLogs.LogGroupArn())
	allow(function, "ec2:DescribeNetworkInterfaces lambda:GetAccountSettings", nil, new("*"))
}

// allowSweep grants what only the sweep needs. In other clusters it can only read.
func (b *builder) allowSweep(function awsiam.IGrantable) {
	allow(function, "dynamodb:Query", nil, b.table.TableArn(), new(*b.table.TableArn()+"/index/due"))
	allow(function, "dynamodb:DeleteItem", nil, b.table.TableArn())
	allow(function, "ecs:DescribeTaskDefinition ecs:DeregisterTaskDefinition", nil, new("*"))
	allow(function, "ecs:DeleteTaskDefinitions", nil, b.definitions())
	allow(function, "secretsmanager:DeleteSecret", nil, b.copiedLogins())
	for _, name := range b.Settings.WatchClusters {
		allow(function, "ecs:ListTasks ecs:DescribeTasks", condition("ArnLike", "ecs:cluster", b.ecsARN("cluster", name)), new("*"))
		if name == config.AllClusters {
			allow(function, "ecs:ListClusters", nil, new("*"))
		}
	}
}

func (b *builder) ecsARN(resource, name string) *string {
	return b.stack.FormatArn(&awscdk.ArnComponents{Service: new("ecs"), Resource: &resource, ResourceName: &name})
}

func (b *builder) definitions() *string { return b.ecsARN("task-definition", b.Settings.Name+"-*") }

func (b *builder) copiedLogins() *string {
	return b.stack.FormatArn(&awscdk.ArnComponents{
		Service: new("secretsmanager"), Resource: new("secret"), ResourceName: new(b.Settings.PullSecretPrefix() + "*"), ArnFormat: awscdk.ArnFormat_COLON_RESOURCE_NAME,
	})
}

func (b *builder) logins() []*string {
	logins := []string{*b.copiedLogins()}
	for _, secret := range b.Settings.PullSecrets {
		logins = append(logins, secret.ARN)
	}
	return distinct(logins)
}

func distinct(arns []string) (once []*string) {
	for i, arn := range arns {
		if !slices.Contains(arns[:i], arn) {
			once = append(once, &arn)
		}
	}
	return once
}

func allow(who awsiam.IGrantable, actions string, conditions *map[string]any, on ...*string) {
	who.GrantPrincipal().AddToPrincipalPolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Actions: jsii.Strings(strings.Fields(actions)...), Resources: &on, Conditions: conditions,
	}))
}

func condition(operator, key string, value *string) *map[string]any {
	return &map[string]any{operator: map[string]*string{key: value}}
}
