// Package wakeup asks for a Sync at a later time, through a delayed SQS
// message. Wake-ups only add speed: the sweep does the same work each minute.
package wakeup

import (
	"context"
	"encoding/json"
	"log/slog"
	"math"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"k8s.io/apimachinery/pkg/types"
)

// horizon is a little more than the time between sweeps. Anything later is left
// for a sweep to schedule, which ends every chain of wake-ups that backs off.
const horizon = 75 * time.Second

// The kinds that can be woken.
const (
	Pod       = "Pod"
	Namespace = "Namespace"
)

// Key names what to sync. It is the body of the message.
type Key struct {
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid,omitempty"`
}

// Queue sends wake-ups.
type Queue struct {
	Client *sqs.Client
	URL    string
	Now    func() time.Time
	Log    *slog.Logger
}

// Schedule asks for key to be synced at about the given time; never, if that is
// zero. It works after ctx has ended, since running out of time is a reason to call it.
func (q Queue) Schedule(ctx context.Context, key Key, at time.Time) {
	wait := at.Sub(q.Now())
	if at.IsZero() || wait > horizon {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	body, _ := json.Marshal(key) // Strings always encode.
	_, err := q.Client.SendMessage(ctx, &sqs.SendMessageInput{
		QueueUrl: &q.URL, MessageBody: aws.String(string(body)), DelaySeconds: int32(math.Ceil(max(wait.Seconds(), 0))),
	})
	if err != nil {
		q.Log.WarnContext(ctx, "wake-up not sent; the sweep will do its work", "key", key, "error", err)
	}
}
