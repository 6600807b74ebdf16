// Package auth decides who is calling and what they may do. There is one
// identity: the holder of the admin token.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// AdminToken gives the token that identifies the admin.
type AdminToken func(context.Context) (string, error)

// Authenticate returns the bearer's identity, or nil. An error means that it could not tell.
func (admin AdminToken) Authenticate(ctx context.Context, bearer string) (user.Info, error) {
	token, err := admin(ctx)
	if err != nil {
		return nil, err
	}
	want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(bearer))
	if token == "" || subtle.ConstantTimeCompare(want[:], got[:]) != 1 {
		return nil, nil
	}
	return &user.DefaultInfo{Name: "admin", Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}}, nil
}

// secretLifetime is how long a replaced token keeps working.
const secretLifetime = 5 * time.Minute

// FromSecret reads the admin token from Secrets Manager.
func FromSecret(client *secretsmanager.Client, secretARN string) AdminToken {
	var (
		mu     sync.Mutex
		token  string
		readAt time.Time
	)
	return func(ctx context.Context) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		// By the wall clock: the monotonic one may stand still while Lambda is frozen.
		if now := time.Now().Round(0); now.Sub(readAt) > secretLifetime {
			out, err := client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &secretARN})
			if err != nil {
				return "", fmt.Errorf("reading the admin token: %w", err)
			}
			if token, readAt = aws.ToString(out.SecretString), now; token == "" {
				return "", errors.New("the admin token's secret holds no text")
			}
		}
		return token, nil
	}
}

func isAdmin(caller user.Info) bool {
	return caller != nil && slices.Contains(caller.GetGroups(), user.SystemPrivilegedGroup)
}

// Policy allows the admin everything, and anyone else nothing.
var Policy = authorizer.AuthorizerFunc(func(_ context.Context, asked authorizer.Attributes) (authorizer.Decision, string, error) {
	if isAdmin(asked.GetUser()) {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionDeny, "only the admin has access", nil
})

// Rules lists what Policy allows a caller in a namespace.
func Rules(caller user.Info, _ string) authorizationv1.SubjectRulesReviewStatus {
	if !isAdmin(caller) {
		return authorizationv1.SubjectRulesReviewStatus{}
	}
	all := []string{"*"}
	return authorizationv1.SubjectRulesReviewStatus{
		ResourceRules:    []authorizationv1.ResourceRule{{Verbs: all, APIGroups: all, Resources: all}},
		NonResourceRules: []authorizationv1.NonResourceRule{{Verbs: all, NonResourceURLs: all}},
	}
}
