package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Deployment is the settings together with the resources made from them.
type Deployment struct {
	Settings
	Region        string
	Table         string
	Cluster       string
	VPC           string
	Subnets       []string
	SecurityGroup string
	ExecutionRole string
	TaskRole      string
	LogGroup      string
	WakeUpQueue   string
	TokenSecret   string
}

const (
	envSettings = "FARPOD_SETTINGS"
	envSubnets  = "FARPOD_SUBNETS"
	// Lambda sets this one, and refuses a function that tries to.
	envRegion = "AWS_REGION"
)

func (d *Deployment) variables() map[string]*string {
	return map[string]*string{
		"FARPOD_TABLE":          &d.Table,
		"FARPOD_CLUSTER":        &d.Cluster,
		"FARPOD_VPC":            &d.VPC,
		"FARPOD_SECURITY_GROUP": &d.SecurityGroup,
		"FARPOD_EXECUTION_ROLE": &d.ExecutionRole,
		"FARPOD_TASK_ROLE":      &d.TaskRole,
		"FARPOD_LOG_GROUP":      &d.LogGroup,
		"FARPOD_WAKEUP_QUEUE":   &d.WakeUpQueue,
		"FARPOD_TOKEN_SECRET":   &d.TokenSecret,
	}
}

// Watches reports whether the tasks of an ECS cluster are recorded.
func (d Deployment) Watches(cluster string) bool {
	return cluster == d.Cluster || slices.Contains(d.WatchClusters, cluster) || slices.Contains(d.WatchClusters, AllClusters)
}

// Environment returns the variables that the stack gives each function.
func (d Deployment) Environment() map[string]string {
	settings, _ := json.Marshal(d.Settings) // Strings and numbers always encode.
	env := map[string]string{envSettings: string(settings), envSubnets: strings.Join(d.Subnets, ",")}
	for name, value := range d.variables() {
		env[name] = *value
	}
	return env
}

// FromEnvironment reverses Environment, and names every variable that is missing.
func FromEnvironment(getenv func(string) string) (Deployment, error) {
	var d Deployment
	var settings, subnets string
	variables := d.variables()
	variables[envSettings], variables[envSubnets], variables[envRegion] = &settings, &subnets, &d.Region
	var problems []error
	for name, value := range variables {
		if *value = getenv(name); *value == "" {
			problems = append(problems, fmt.Errorf("%s is not set", name))
		}
	}
	d.Subnets = strings.Split(subnets, ",")
	var err error
	if d.Settings, err = parse([]byte(settings)); err != nil {
		problems = append(problems, fmt.Errorf("%s: %w", envSettings, err))
	}
	return d, errors.Join(problems...)
}
