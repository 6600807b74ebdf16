package stack

import (
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"

	"github.com/farpod/farpod/pkg/config"
)

const tasksPrincipal = "ecs-tasks.amazonaws.com"

// allowSync grants what Sync needs. All three functions call it.
func (r *resources) allowSync(function awsiam.IGrantable) {
	definitions, tasks := r.definitions(), r.ecsARN("task", r.settings.Name+"/*")
	inCluster := condition("ArnEquals", "ecs:cluster", r.cluster.ClusterArn())

	// A transaction needs only the actions of its items.
	allow(function, "dynamodb:GetItem dynamodb:Query dynamodb:PutItem dynamodb:UpdateItem dynamodb:DeleteItem", nil, r.table.TableArn())
	allow(function, "sqs:SendMessage", nil, r.wakeUps.QueueArn())
	allow(function, "ecs:RegisterTaskDefinition", nil, definitions)
	allow(function, "ecs:RunTask", inCluster, definitions)
	allow(function, "ecs:TagResource", condition("StringEquals", "ecs:CreateAction", new("RunTask")), tasks)
	allow(function, "ecs:DescribeTasks ecs:StopTask", nil, tasks)
	allow(function, "ecs:ListTasks", inCluster, new("*"))
	allow(function, "iam:PassRole", condition("StringEquals", "iam:PassedToService", new(tasksPrincipal)), r.executionRole.RoleArn(), r.taskRole.RoleArn())
}

// allowSweep grants what only the sweep needs. In other clusters it can only read.
func (r *resources) allowSweep(function awsiam.IGrantable) {
	allow(function, "dynamodb:Query", nil, new(*r.table.TableArn()+"/index/due"))
	// These two take no resource but "*".
	allow(function, "ecs:DescribeTaskDefinition ecs:DeregisterTaskDefinition", nil, new("*"))
	allow(function, "ecs:DeleteTaskDefinitions", nil, r.definitions())
	for _, name := range r.settings.WatchClusters {
		allow(function, "ecs:ListTasks ecs:DescribeTasks", condition("ArnLike", "ecs:cluster", r.ecsARN("cluster", name)), new("*"))
		if name == config.AllClusters {
			allow(function, "ecs:ListClusters", nil, new("*"))
		}
	}
}

func (r *resources) ecsARN(resource, name string) *string {
	return r.FormatArn(&awscdk.ArnComponents{Service: new("ecs"), Resource: &resource, ResourceName: &name})
}

func (r *resources) definitions() *string { return r.ecsARN("task-definition", r.settings.Name+"-*") }

func allow(who awsiam.IGrantable, actions string, conditions *map[string]any, on ...*string) {
	who.GrantPrincipal().AddToPrincipalPolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Actions: jsii.Strings(strings.Fields(actions)...), Resources: &on, Conditions: conditions,
	}))
}

func condition(operator, key string, value *string) *map[string]any {
	return &map[string]any{operator: map[string]*string{key: value}}
}
