package sim

import (
	"crypto/rand"
	"encoding/json"

	"github.com/farpod/farpod/pkg/internal/store/kv"
)

const secretPartition = "secrets"

type secret struct {
	Name, ARN    string
	SecretString string `json:",omitempty"`
}

type secretName struct{ SecretID string }

var secretPattern = pattern(`^[\w/+=.@-]{1,512}$`)

func (a *AWS) createSecret(in secret, _ call) (secret, error) {
	if !secretPattern().MatchString(in.Name) || len(in.SecretString) > 65536 {
		return secret{}, refuse("ValidationException", "The secret's name is invalid, or its value too long.")
	}
	if a.secrets[in.Name] != nil {
		return secret{}, refuse("ResourceExistsException", "The operation failed because the secret %s already exists.", in.Name)
	}
	in.ARN = "arn:aws:secretsmanager:" + Region + ":" + Account + ":secret:" + in.Name + "-" + rand.Text()[:6]
	a.secrets[in.Name] = &in
	return secret{Name: in.Name, ARN: in.ARN}, a.persist(put(secretPartition, in.Name, in))
}

func (a *AWS) describeSecret(in secretName, _ call) (secret, error) {
	s := a.secrets[in.SecretID]
	if s == nil {
		return secret{}, refuse("ResourceNotFoundException", "Secrets Manager can't find the specified secret.")
	}
	return secret{Name: s.Name, ARN: s.ARN}, nil
}

func (a *AWS) deleteSecret(in secretName, c call) (secret, error) {
	s, err := a.describeSecret(in, c)
	if err != nil {
		return s, err
	}
	delete(a.secrets, s.Name)
	return s, a.persist(remove(kv.Key{Partition: secretPartition, Sort: s.Name}))
}

func (a *AWS) getSecretValue(in secretName, c call) (secret, error) {
	for _, s := range a.secrets {
		if s.ARN == in.SecretID || s.Name == in.SecretID {
			return *s, nil
		}
	}
	return a.describeSecret(in, c)
}

// login is empty for a secret that the simulator lacks, such as one of a real account.
func (a *AWS) login(arn string) (username, password string) {
	var login map[string]string
	s, _ := a.getSecretValue(secretName{arn}, call{})
	_ = json.Unmarshal([]byte(s.SecretString), &login) // The pull then fails.
	return login["username"], login["password"]
}
