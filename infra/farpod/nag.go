package farpod

import (
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"
)

// excuse tells cdk-nag why a rule of its AwsSolutions pack does not hold for a construct and what is in it.
func excuse(construct constructs.IConstruct, rule, reason string) {
	suppress(construct, &cdknag.NagPackSuppression{Id: new("AwsSolutions-" + rule), Reason: &reason})
}

// excuseWildcards excuses only the findings that match, so that a new wildcard is reported.
func excuseWildcards(role constructs.IConstruct, reason string, patterns ...string) {
	var findings []any
	for _, pattern := range patterns {
		findings = append(findings, &cdknag.RegexAppliesTo{Regex: new("/" + pattern + "/")})
	}
	suppress(role, &cdknag.NagPackSuppression{Id: new("AwsSolutions-IAM5"), Reason: &reason, AppliesTo: &findings})
}

func suppress(construct constructs.IConstruct, suppression *cdknag.NagPackSuppression) {
	cdknag.NagSuppressions_AddResourceSuppressions(construct, &[]*cdknag.NagPackSuppression{suppression}, new(true))
}
