package config

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Deployment is the settings together with the resources made from them.
type Deployment struct {
	Settings
	Region string
	// ClusterID is what an IAM token must be signed for. No two deployments share it.
	ClusterID     string
	AdminRole     string
	Table         string
	Cluster       string
	VPC           string
	Subnets       []Subnet
	SecurityGroup string
	ExecutionRole string
	TaskRole      string
	LogGroup      string
	WakeUpQueue   string
	// Server is the API's URL, and Agent the image of supervised pods' agent. Neither is set without supervision.
	Server, Agent string
}

const (
	envSettings = "FARPOD_SETTINGS"
	// envSubnets is set only for the stack's own VPC. The settings hold another's subnets.
	envSubnets = "FARPOD_SUBNETS"
	// Lambda sets this one, and refuses a function that tries to.
	envRegion = "AWS_REGION"
	// maxPackedBytes is what the other variables leave of Lambda's 4 KB.
	maxPackedBytes = 2300
)

func (d *Deployment) variables() map[string]*string {
	variables := map[string]*string{
		"FARPOD_CLUSTER_ID":     &d.ClusterID,
		"FARPOD_ADMIN_ROLE":     &d.AdminRole,
		"FARPOD_TABLE":          &d.Table,
		"FARPOD_CLUSTER":        &d.Cluster,
		"FARPOD_VPC":            &d.VPC,
		"FARPOD_SECURITY_GROUP": &d.SecurityGroup,
		"FARPOD_EXECUTION_ROLE": &d.ExecutionRole,
		"FARPOD_TASK_ROLE":      &d.TaskRole,
		"FARPOD_LOG_GROUP":      &d.LogGroup,
		"FARPOD_WAKEUP_QUEUE":   &d.WakeUpQueue,
	}
	if d.Supervision {
		variables["FARPOD_SERVER"], variables["FARPOD_AGENT_IMAGE"] = &d.Server, &d.Agent
	}
	return variables
}

// Watches reports whether the tasks of an ECS cluster are recorded.
func (d Deployment) Watches(cluster string) bool {
	return cluster == d.Cluster || slices.Contains(d.WatchClusters, cluster) || slices.Contains(d.WatchClusters, AllClusters)
}

// PullSecretPrefix starts the names of the copies of pull secrets in Secrets Manager.
func (s Settings) PullSecretPrefix() string { return "farpod/" + s.Name + "/pull/" }

// Environment returns the variables that the stack gives each function.
func (d Deployment) Environment() map[string]string {
	env := map[string]string{envSettings: d.pack()}
	if d.Network.ID == "" {
		var pairs []string
		for _, subnet := range d.Subnets {
			pairs = append(pairs, subnet.ID+"="+subnet.Zone)
		}
		env[envSubnets] = strings.Join(pairs, ",")
	}
	for name, value := range d.variables() {
		env[name] = *value
	}
	return env
}

// FromEnvironment reverses Environment, and names every variable that is missing.
func FromEnvironment(getenv func(string) string) (Deployment, error) {
	var d Deployment
	var problems []error
	read := func(name string) string {
		value := getenv(name)
		if value == "" {
			problems = append(problems, fmt.Errorf("%s is not set", name))
		}
		return value
	}
	d.Region = read(envRegion)
	var err error
	if d.Settings, err = unpack(read(envSettings)); err != nil {
		problems = append(problems, fmt.Errorf("%s: %w", envSettings, err))
	}
	for name, value := range d.variables() {
		*value = read(name)
	}
	if d.Subnets = d.Network.Subnets; d.Network.ID == "" {
		for pair := range strings.SplitSeq(read(envSubnets), ",") {
			id, zone, _ := strings.Cut(pair, "=")
			d.Subnets = append(d.Subnets, Subnet{ID: id, Zone: zone})
		}
	}
	return d, errors.Join(problems...)
}

// pack is JSON, which a diff of the stack can show, unless only gzip in base64 would fit.
func (s Settings) pack() string {
	text, _ := json.Marshal(s) // Strings and numbers always encode.
	if len(text) <= maxPackedBytes {
		return string(text)
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(text) // A buffer takes everything.
	_ = writer.Close()
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

// unpack trusts the values, which the stack has checked.
func unpack(packed string) (Settings, error) {
	var text io.Reader = strings.NewReader(packed)
	if !strings.HasPrefix(packed, "{") {
		unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, text))
		if err != nil {
			return Settings{}, err
		}
		text = unzipped
	}
	settings := Default()
	err := json.NewDecoder(text).Decode(&settings)
	return settings, err
}
