package fargate

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

// Task is what farpod keeps of an ECS task, the same from an event or a
// describe. It never holds overrides, which carry environment values.
type Task struct {
	ARN                string           `json:"taskArn"`
	Version            int64            `json:"version"`
	StartedBy          string           `json:"startedBy"`
	LastStatus         string           `json:"lastStatus"`
	DesiredStatus      string           `json:"desiredStatus"`
	StopCode           string           `json:"stopCode,omitempty"`
	StoppedReason      string           `json:"stoppedReason,omitempty"`
	CreatedAt          time.Time        `json:"createdAt,omitzero"`
	PullStoppedAt      time.Time        `json:"pullStoppedAt,omitzero"`
	StartedAt          time.Time        `json:"startedAt,omitzero"`
	StoppingAt         time.Time        `json:"stoppingAt,omitzero"`
	ExecutionStoppedAt time.Time        `json:"executionStoppedAt,omitzero"`
	StoppedAt          time.Time        `json:"stoppedAt,omitzero"`
	IP                 string           `json:"ip,omitempty"`
	Containers         []ContainerState `json:"containers"`
}

// ContainerState is one container of a task.
type ContainerState struct {
	Name        string `json:"name"`
	LastStatus  string `json:"lastStatus"`
	ExitCode    *int32 `json:"exitCode,omitempty"`
	Reason      string `json:"reason,omitempty"`
	ImageDigest string `json:"imageDigest,omitempty"`
}

// The states of tasks and containers that farpod acts on.
const (
	Running = "RUNNING"
	Stopped = "STOPPED"
)

var stages = []string{"PROVISIONING", "PENDING", "ACTIVATING", Running, "DEACTIVATING", "STOPPING", "DEPROVISIONING", Stopped, "DELETED"}

func (t Task) stage() int { return slices.Index(stages, t.LastStatus) }

// Over reports whether ECS is finished with the task.
func (t Task) Over() bool { return t.stage() >= slices.Index(stages, Stopped) }

// NewerThan orders two records of one task.
func (t Task) NewerThan(old Task) bool {
	if t.Version == 0 && old.Version == 0 { // Emulators give no version.
		return t.stage() > old.stage()
	}
	return t.Version > old.Version
}

// ID is the last part of the ARN.
func (t Task) ID() string { return t.ARN[strings.LastIndex(t.ARN, "/")+1:] }

// Region is where the task runs.
func (t Task) Region() string {
	parsed, _ := arn.Parse(t.ARN) // A malformed ARN has no region.
	return parsed.Region
}

// Container finds a container by name: ECS may reorder, omit or inject them.
func (t Task) Container(name string) ContainerState {
	for _, c := range t.Containers {
		if c.Name == name {
			return c
		}
	}
	return ContainerState{Name: name}
}

const addressDetail = "privateIPv4Address"

// TaskFromEvent decodes the detail of an "ECS Task State Change" event.
func TaskFromEvent(detail []byte) (Task, error) {
	var event struct {
		Task
		Attachments []struct {
			Details []struct{ Name, Value string }
		}
	}
	if err := json.Unmarshal(detail, &event); err != nil {
		return Task{}, fmt.Errorf("decoding the event's detail: %w", err)
	}
	if event.ARN == "" {
		return Task{}, errors.New("the event's detail has no taskArn")
	}
	for _, attachment := range event.Attachments {
		for _, d := range attachment.Details {
			if d.Name == addressDetail {
				event.IP = d.Value
			}
		}
	}
	return event.Task, nil
}

func taskFromAPI(in types.Task) Task {
	t := Task{
		ARN:                aws.ToString(in.TaskArn),
		Version:            in.Version,
		StartedBy:          aws.ToString(in.StartedBy),
		LastStatus:         aws.ToString(in.LastStatus),
		DesiredStatus:      aws.ToString(in.DesiredStatus),
		StopCode:           string(in.StopCode),
		StoppedReason:      aws.ToString(in.StoppedReason),
		CreatedAt:          aws.ToTime(in.CreatedAt),
		PullStoppedAt:      aws.ToTime(in.PullStoppedAt),
		StartedAt:          aws.ToTime(in.StartedAt),
		StoppingAt:         aws.ToTime(in.StoppingAt),
		ExecutionStoppedAt: aws.ToTime(in.ExecutionStoppedAt),
		StoppedAt:          aws.ToTime(in.StoppedAt),
	}
	for _, attachment := range in.Attachments {
		for _, d := range attachment.Details {
			if aws.ToString(d.Name) == addressDetail {
				t.IP = aws.ToString(d.Value)
			}
		}
	}
	for _, c := range in.Containers {
		t.Containers = append(t.Containers, ContainerState{
			Name:        aws.ToString(c.Name),
			LastStatus:  aws.ToString(c.LastStatus),
			ExitCode:    c.ExitCode,
			Reason:      aws.ToString(c.Reason),
			ImageDigest: aws.ToString(c.ImageDigest),
		})
	}
	return t
}
