package sim

import (
	"cmp"
	"strings"

	"github.com/farpod/farpod/pkg/internal/store/kv"
)

const clusterPartition = "clusters"

type inCluster struct{ Cluster string }

func (in inCluster) name() string {
	return strings.TrimPrefix(cmp.Or(in.Cluster, "default"), arn("cluster/"))
}

func (a *AWS) check(in inCluster) error {
	if !a.clusters[in.name()] {
		return refuse("ClusterNotFoundException", "Cluster not found.")
	}
	return nil
}

func (a *AWS) createCluster(in struct{ ClusterName string }, _ call) (struct{}, error) {
	if !namePattern().MatchString(in.ClusterName) {
		return struct{}{}, refuse("InvalidParameterException", "The cluster's name is invalid.")
	}
	a.clusters[in.ClusterName] = true
	return struct{}{}, a.persist(put(clusterPartition, in.ClusterName, in.ClusterName))
}

func (a *AWS) deleteCluster(in inCluster, _ call) (struct{}, error) {
	if err := a.check(in); err != nil {
		return struct{}{}, err
	}
	for _, t := range a.tasks {
		if t.in(in) && t.View.LastStatus != stopped {
			return struct{}{}, refuse("ClusterContainsTasksException", "The cluster cannot be deleted while tasks are active.")
		}
	}
	delete(a.clusters, in.name())
	return struct{}{}, a.persist(remove(kv.Key{Partition: clusterPartition, Sort: in.name()}))
}

type listClustersReply struct {
	ARNs      []string `json:"clusterArns"`
	NextToken string   `json:"nextToken,omitempty"`
}

func (a *AWS) listClusters(in paging, _ call) (out listClustersReply, err error) {
	var arns []string
	for name := range a.clusters {
		arns = append(arns, arn("cluster/"+name))
	}
	out.ARNs, out.NextToken, err = in.page(arns)
	return out, err
}

func (t *task) in(cluster inCluster) bool { return t.View.ClusterARN == arn("cluster/"+cluster.name()) }
