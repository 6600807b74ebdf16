// Package taskdef registers each distinct task definition once, because ECS
// allows an account one registration a second.
package taskdef

import (
	"context"
	"errors"
	"time"

	"github.com/farpod/farpod/pkg/internal/delay"
	"github.com/farpod/farpod/pkg/internal/fargate"
	"github.com/farpod/farpod/pkg/internal/store/kv"
)

// claimTime is how long others wait for one caller's registration.
const claimTime = 10 * time.Second

// Registry remembers definitions by family, which is a hash of their content.
type Registry struct {
	DB      kv.Backend
	Cluster *fargate.Cluster
}

type entry struct {
	ARN          string    `json:"arn,omitempty"`
	ClaimedUntil time.Time `json:"claimedUntil,omitzero"`
}

func (r Registry) load(ctx context.Context, family string) (*kv.Document[entry], error) {
	return kv.Load[entry](ctx, r.DB, kv.Key{Partition: "definition#" + family, Sort: "definition"})
}

// Ensure returns the definition's ARN, registering it if nobody has.
func (r Registry) Ensure(ctx context.Context, definition fargate.Definition) (string, error) {
	for try := 0; ; try++ {
		stored, err := r.load(ctx, definition.Family)
		if err != nil {
			return "", err
		}
		if stored.Value.ARN != "" {
			return stored.Value.ARN, nil
		}
		if now := time.Now(); !now.Before(stored.Value.ClaimedUntil) {
			stored.Value.ClaimedUntil = now.Add(claimTime)
			if err := stored.Save(ctx, r.DB, kv.Due{}); err == nil {
				return r.register(ctx, definition, stored)
			} else if !errors.Is(err, kv.ErrConflict) {
				return "", err
			}
		}
		if err := delay.Sleep(ctx, delay.Jittered(try, 20*time.Millisecond, 500*time.Millisecond)); err != nil {
			return "", err
		}
	}
}

func (r Registry) register(ctx context.Context, definition fargate.Definition, claim *kv.Document[entry]) (string, error) {
	arn, err := r.Cluster.Register(ctx, definition)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	claim.Value = entry{ARN: arn}
	// If this is lost the claim runs out, and the cost is one more revision.
	_ = claim.Save(ctx, r.DB, kv.Due{})
	return arn, err
}

// Forget makes the next Ensure register the family again, unless that has happened.
func (r Registry) Forget(ctx context.Context, family, staleARN string) error {
	stored, err := r.load(ctx, family)
	if err != nil || stored.Value.ARN != staleARN {
		return err
	}
	stored.Value = entry{}
	if err := stored.Save(ctx, r.DB, kv.Due{}); !errors.Is(err, kv.ErrConflict) {
		return err
	}
	return nil
}
