package stack

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/farpod/farpod/pkg/config"
)

type resource struct {
	Type, DeletionPolicy string
	Properties           json.RawMessage
}

func synth(t *testing.T, settings config.Settings) map[string]resource {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
		"AWS_EC2_METADATA_DISABLED": "true", "CDK_DISABLE_CLI_TELEMETRY": "true", "CDK_DISABLE_VERSION_CHECK": "true",
	} {
		t.Setenv(name, value)
	}
	t.Cleanup(jsii.Close)
	code, out := t.TempDir(), t.TempDir()
	for _, function := range Functions {
		if err := os.Mkdir(filepath.Join(code, function), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	app := awscdk.NewApp(&awscdk.AppProps{Outdir: &out})
	New(app, settings, code)
	app.Synth(nil)
	var template struct{ Resources map[string]resource }
	text, err := os.ReadFile(filepath.Join(out, settings.Name+".template.json"))
	if err == nil {
		err = json.Unmarshal(text, &template)
	}
	if err != nil {
		t.Fatal(err)
	}
	return template.Resources
}

func TestTemplate(t *testing.T) {
	settings := config.Default()
	settings.Name, settings.LogRetentionDays = "batch", 7
	settings.WatchClusters = []string{"theirs"}
	resources := synth(t, settings)

	// Every resource of the type must have each of the fragments, written without white space.
	for _, want := range []struct {
		kind      string
		count     int
		fragments []string
	}{
		{"Lambda::Function", 3, []string{`"Runtime":"provided.al2023"`, `["arm64"]`, `"Handler":"bootstrap"`, `\"name\":\"batch\"`, `"FARPOD_TABLE":{"Ref"`}},
		{"ApiGateway::RestApi", 1, []string{`["REGIONAL"]`, `"BinaryMediaTypes":["*/*"]`}},
		{"ApiGateway::Method", 2, []string{`"AWS_PROXY"`, `"ResponseTransferMode":"STREAM"`, `"TimeoutInMillis":900000`, "/response-streaming-invocations"}},
		{"DynamoDB::Table", 1, []string{`"PAY_PER_REQUEST"`, `"IndexName":"due"`, `"pk"`, `"sk"`, `"dq"`, `"dt"`}},
		{"ECS::Cluster", 1, []string{`"ClusterName":"batch"`}},
		{"Logs::LogGroup", 4, []string{`"RetentionInDays":7`}},
		{"Events::Rule", 2, nil},
		{"SQS::Queue", 1, nil},
		{"Lambda::EventSourceMapping", 1, []string{`"Ref":"Reconcile`}},
		{"EC2::NatGateway", 0, nil},
		{"EC2::SecurityGroupIngress", 0, nil},
	} {
		count := 0
		for id, r := range resources {
			if r.Type == "AWS::"+want.kind {
				count++
				expectFragments(t, id, r, want.fragments...)
			}
		}
		if count != want.count {
			t.Errorf("%d resources of type %s, want %d", count, want.kind, want.count)
		}
	}
	for id, r := range resources {
		switch {
		case r.Type == "AWS::Events::Rule" && strings.HasPrefix(id, "Sweep"):
			expectFragments(t, id, r, "rate(1minute)", `["Reconcile`)
		case r.Type == "AWS::Events::Rule":
			expectFragments(t, id, r, `["ECSTaskStateChange"]`, `"clusterArn"`, `{"Fn::GetAtt":["Cluster`, ":cluster/theirs", `["Record`)
		case r.Type == "AWS::Lambda::Function" && strings.HasPrefix(id, "Reconcile"):
			expectFragments(t, id, r, `"RecursiveLoop":"Allow"`)
		}
	}
	// Under another logical id, CloudFormation would make new, empty ones.
	for _, id := range []string{"TableCD117FA1", "PodLogs17A126C3"} {
		if resources[id].DeletionPolicy != "Retain" {
			t.Errorf("%s is gone, or no longer retained", id)
		}
	}
}

func expectFragments(t *testing.T, id string, r resource, fragments ...string) {
	t.Helper()
	properties := strings.Join(strings.Fields(string(r.Properties)), "")
	for _, fragment := range fragments {
		if !strings.Contains(properties, fragment) {
			t.Errorf("%s lacks %s", id, fragment)
		}
	}
}
