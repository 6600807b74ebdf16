// Package config reads farpod's settings: the user's farpod.yaml, and the
// environment through which the stack tells the functions what it made.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/json"

	"github.com/farpod/farpod/pkg/internal/manifest"
)

// DefaultPath is read when no file is named, and need not exist.
const DefaultPath = "farpod.yaml"

// AllClusters in WatchClusters stands for every cluster in the region.
const AllClusters = "*"

// Settings is the content of farpod.yaml. docs/settings.md describes each key.
type Settings struct {
	Name              string   `json:"name"`
	LogLevel          string   `json:"logLevel"`
	LogRetentionDays  int      `json:"logRetentionDays"`
	MaxStreams        int      `json:"maxStreams"`
	PodRetentionHours int      `json:"podRetentionHours"`
	WatchClusters     []string `json:"watchClusters"`
	IPFamilies        []string `json:"ipFamilies"`
}

// Default returns the settings that hold without a file.
func Default() Settings {
	return Settings{Name: "farpod", LogLevel: "info", LogRetentionDays: 30, MaxStreams: 50, PodRetentionHours: 7 * 24, IPFamilies: []string{"ipv4", "ipv6"}}
}

// Load reads the file at path over the defaults. An empty path means DefaultPath.
func Load(path string) (Settings, error) {
	optional := path == ""
	if optional {
		path = DefaultPath
	}
	text, err := os.ReadFile(path)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return Default(), nil
	}
	if err != nil {
		return Settings{}, fmt.Errorf("reading the settings: %w", err)
	}
	settings, err := parse(text)
	if err != nil {
		return Settings{}, fmt.Errorf("%s: %w", path, err)
	}
	return settings, nil
}

func parse(text []byte) (Settings, error) {
	settings := Default()
	documents, err := manifest.Split(text)
	switch {
	case err != nil || len(documents) == 0:
		return settings, err
	case len(documents) > 1:
		return settings, fmt.Errorf("the file has %d YAML documents; put all settings in one", len(documents))
	}
	asJSON, err := manifest.ToJSON(documents[0])
	if err != nil {
		return settings, err
	}
	unknown, err := json.UnmarshalStrict(asJSON, &settings)
	if err != nil {
		return settings, err
	}
	if len(unknown) > 0 {
		unknown = append(unknown, errors.New("the keys are name, logLevel, logRetentionDays, maxStreams, podRetentionHours, watchClusters and ipFamilies"))
	}
	return settings, errors.Join(append(unknown, settings.validate()...)...)
}

// The name goes into ECS's startedBy, family and cluster names, and CloudFormation's stack name.
var namePattern = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,30}[a-z0-9])?$`)

var clusterPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,255}$`)

// retentions are the periods that CloudWatch Logs offers.
var retentions = []int{1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653}

var levels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

func (s Settings) validate() (problems []error) {
	if !namePattern.MatchString(s.Name) {
		problems = append(problems, fmt.Errorf("name: %q must be 1 to 32 lower-case letters, digits and inner hyphens, starting with a letter", s.Name))
	}
	if _, ok := levels[s.LogLevel]; !ok {
		problems = append(problems, fmt.Errorf("logLevel: %q must be debug, info, warn or error", s.LogLevel))
	}
	if !slices.Contains(retentions, s.LogRetentionDays) {
		problems = append(problems, fmt.Errorf("logRetentionDays: %d must be one of %v", s.LogRetentionDays, retentions))
	}
	if s.MaxStreams < 1 || s.MaxStreams > 500 {
		problems = append(problems, fmt.Errorf("maxStreams: %d must be from 1 to 500", s.MaxStreams))
	}
	if s.PodRetentionHours < 0 || s.PodRetentionHours > 87600 {
		problems = append(problems, fmt.Errorf("podRetentionHours: %d must be from 1 to 87600, or 0 to keep finished pods", s.PodRetentionHours))
	}
	for _, name := range s.WatchClusters {
		if name != AllClusters && !clusterPattern.MatchString(name) {
			problems = append(problems, fmt.Errorf("watchClusters: %q must be the name of an ECS cluster, not its ARN, or %q for all", name, AllClusters))
		}
	}
	// Each name is in the functions' environment, of 4 KB, and in the event rule's pattern, of 2 KB.
	if len(s.WatchClusters) > 10 || len(strings.Join(s.WatchClusters, "")) > 800 {
		problems = append(problems, fmt.Errorf("watchClusters: name at most 10 clusters, or use %q", AllClusters))
	}
	if !slices.Contains([]string{"ipv4", "ipv4 ipv6", "ipv6 ipv4"}, strings.Join(s.IPFamilies, " ")) {
		problems = append(problems, fmt.Errorf("ipFamilies: %v must be [ipv4], [ipv4, ipv6] or [ipv6, ipv4]", s.IPFamilies))
	}
	return problems
}

// InFamilyOrder returns those of a task's addresses that are set, as IPFamilies orders them.
func (s Settings) InFamilyOrder(ipv4, ipv6 string) (addresses []string) {
	for _, family := range s.IPFamilies {
		if address := map[string]string{"ipv4": ipv4, "ipv6": ipv6}[family]; address != "" {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Level is LogLevel for log/slog.
func (s Settings) Level() slog.Level { return levels[s.LogLevel] }
