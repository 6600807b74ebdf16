package translate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/farpod/farpod/pkg/config"
	"github.com/farpod/farpod/pkg/internal/fargate"
)

func (t *translator) volume(in corev1.Volume, at *field.Path) fargate.Volume {
	volume := fargate.Volume{Name: in.Name}
	if in.PersistentVolumeClaim == nil {
		return volume
	}
	name := in.PersistentVolumeClaim.ClaimName
	var given []string
	for _, claim := range t.deployment.Claims {
		if !claim.Namespaces.Has(t.pod.Namespace) {
			continue
		}
		if given = append(given, claim.Name); claim.Name == name {
			volume.EFS, t.readOnly[in.Name] = efs(claim), claim.ReadOnly || in.PersistentVolumeClaim.ReadOnly
		}
	}
	if !slices.Contains(given, name) {
		t.refuse(at.Child("persistentVolumeClaim", "claimName"), t.notGiven("claim", name, "claims", given))
	}
	return volume
}

func efs(claim config.Claim) *fargate.EFS {
	// Access points and IAM both need the encryption.
	out := &fargate.EFS{FileSystemID: claim.FileSystem, TransitEncryption: "ENABLED"}
	if out.Authorization.AccessPointID = claim.AccessPoint; claim.IAM {
		out.Authorization.IAM = "ENABLED"
	}
	return out
}

func (t *translator) isEmptyDir(name string) bool {
	return slices.ContainsFunc(t.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name && v.EmptyDir != nil })
}
