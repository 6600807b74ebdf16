package farpod

import (
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecr"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"
)

// addAgent publishes the image of supervised pods' agent, unless the settings name one or want none.
func (b *builder) addAgent() {
	if !b.Settings.Supervision {
		return
	}
	if b.deployment.Server, b.deployment.Agent = *b.server(), b.Settings.AgentImage; b.deployment.Agent != "" {
		return
	}
	repository := awsecr.NewRepository(b.scope, new("AgentImages"), &awsecr.RepositoryProps{
		RepositoryName:     new(agentRepository(b.Settings.Name)),
		ImageTagMutability: awsecr.TagMutability_IMMUTABLE, RemovalPolicy: awscdk.RemovalPolicy_DESTROY, EmptyOnDelete: new(true),
		// Each version is three images. Earlier ones serve a rollback, and launches that were under way.
		LifecycleRules: &[]*awsecr.LifecycleRule{{MaxImageCount: jsii.Number(30)}},
	})
	publish := b.lambda("Publish", awslambda.FunctionProps{Timeout: seconds(300), MemorySize: jsii.Number(512)})
	allow(publish, "ecr:GetAuthorizationToken", nil, new("*"))
	allow(publish, "ecr:BatchCheckLayerAvailability ecr:BatchGetImage ecr:InitiateLayerUpload ecr:UploadLayerPart ecr:CompleteLayerUpload ecr:PutImage",
		nil, repository.RepositoryArn())
	excuseWildcards(publish.Role(), "Signing in to ECR takes no resource.", `^Resource::\*$`)

	image := awscdk.NewCustomResource(b.scope, new("AgentImage"), &awscdk.CustomResourceProps{
		ServiceToken: publish.FunctionArn(),
		Properties: &map[string]any{
			"Repository": repository.RepositoryUri(),
			"Code":       awscdk.FileSystem_Fingerprint(new(filepath.Join(b.CodeDir, "publish")), nil), // A change has it run again.
		},
	})
	// The construct's own property writes a string where the schema wants a number.
	image.Node().DefaultChild().(awscdk.CfnResource).AddPropertyOverride(new("ServiceTimeout"), 600)
	image.Node().AddDependency(publish.Role())
	b.deployment.Agent = *image.GetAttString(new("Image"))
}

// agentRepository spells out a run of hyphens, which ECR refuses. A name that CloudFormation made from the stack's would keep it.
func agentRepository(deployment string) string {
	return "farpod/" + regexp.MustCompile(`--+`).ReplaceAllStringFunc(deployment, func(run string) string { return fmt.Sprintf("_%d_", len(run)) }) + "/agent"
}
