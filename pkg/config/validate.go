package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Validate names every bad value, each with its key and its fix. Load has done this for a file.
func (s Settings) Validate() error {
	var c checker
	c.settings(s)
	return c.result()
}

// checker collects problems, so that the user gets them all at once.
type checker struct{ problems []error }

func (c *checker) fail(key, format string, args ...any) {
	c.problems = append(c.problems, fmt.Errorf("%s: %s", key, fmt.Sprintf(format, args...)))
}

func (c *checker) result() error { return errors.Join(c.problems...) }

func at(key string, index int) string { return fmt.Sprintf("%s[%d]", key, index) }

// form is what a text must look like, as a pattern and in words.
type form struct{ pattern, words string }

var (
	// The name goes into ECS's startedBy, family and cluster names, and CloudFormation's stack name.
	nameForm      = form{`[a-z]([a-z0-9-]{0,30}[a-z0-9])?`, "1 to 32 lower-case letters, digits and inner hyphens, starting with a letter"}
	clusterForm   = form{`[\w-]{1,255}`, "the name of an ECS cluster, not its ARN"}
	namespaceForm = form{`\*|[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`, `the name of a namespace, or "*" for all`}
	topicForm     = form{`arn:aws[a-z-]*:sns:[a-z0-9-]+:\d{12}:[\w-]{1,256}`, "the ARN of a standard SNS topic, such as arn:aws:sns:us-east-1:111122223333:alarms"}
	tagForm       = form{`[\p{L}\p{N} +=._:/@-]*`, "letters, digits, spaces and + - = . _ : / @"}
)

// text compiles the pattern when it is needed, which spares every start the cost of those that are not.
func (c *checker) text(key, value string, f form) {
	switch {
	case regexp.MustCompile(`^(` + f.pattern + `)$`).MatchString(value):
	case value == "":
		c.fail(key, "is missing; it must be %s", f.words)
	default:
		c.fail(key, "%q must be %s", value, f.words)
	}
}

func (c *checker) optional(key, value string, f form) {
	if value != "" {
		c.text(key, value, f)
	}
}

func (c *checker) oneOf(key, value string, choices ...string) {
	if !slices.Contains(choices, value) {
		last := len(choices) - 1
		c.fail(key, "%q must be %s or %s", value, strings.Join(choices[:last], ", "), choices[last])
	}
}

func (c *checker) between(key string, value, low, high int) {
	if value < low || value > high {
		c.fail(key, "%d must be from %d to %d", value, low, high)
	}
}

func (c *checker) list(key string, values []string, most int, f form) {
	if len(values) > most {
		c.fail(key, "has %d entries; keep at most %d", len(values), most)
		return
	}
	for i, value := range values {
		if c.text(at(key, i), value, f); slices.Contains(values[:i], value) {
			c.fail(at(key, i), "%q is there twice; remove one", value)
		}
	}
}

func (c *checker) namespaces(key string, n Namespaces) {
	if len(n) == 0 {
		c.fail(key, `is missing; name the namespaces, or write ["*"] for all`)
	}
	c.list(key, n, 100, namespaceForm)
}

// retentions are the periods that CloudWatch Logs offers.
var retentions = []int{1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653}

func (c *checker) settings(s Settings) {
	// This comes first because it bounds the work of all the rest.
	if size := len(s.pack()); size > maxPackedBytes {
		c.fail("the settings", "take %d bytes when compressed, and a Lambda's environment has room for %d; use fewer entries, such as one IAM role for a team", size, maxPackedBytes)
		return
	}
	c.text("name", s.Name, nameForm)
	c.tags(s.Tags)
	c.optional("cluster", s.ExistingCluster, clusterForm)
	c.network(s.Network)
	c.pools(s.Pools, s.Network)
	for i, access := range s.Access {
		c.text(at("access", i)+".principal", access.Principal, principalForm)
		c.grant(at("access", i)+".", access.Grant())
	}
	c.resources(s)
	c.optional("agentImage", s.AgentImage, form{`[a-z0-9][\w./:@-]{0,254}`, "the name of an image, such as example.com/farpod-agent:1"})
	if s.AgentImage != "" && !s.Supervision {
		c.fail("agentImage", "has no use while supervision is false; remove one of them")
	}
	c.oneOf("logLevel", s.LogLevel, "debug", "info", "warn", "error")
	if !slices.Contains(retentions, s.LogRetentionDays) {
		c.fail("logRetentionDays", "%d must be one of %v", s.LogRetentionDays, retentions)
	}
	if s.PodRetentionHours < 0 || s.PodRetentionHours > 87600 {
		c.fail("podRetentionHours", "%d must be from 1 to 87600, or 0 to keep finished pods", s.PodRetentionHours)
	}
	c.between("maxStreams", s.MaxStreams, 1, 500)
	c.between("requestsPerSecond", s.RequestsPerSecond, 1, 2500)
	c.optional("alarmTopic", s.AlarmTopic, topicForm)
	c.list("watchClusters", s.WatchClusters, 10, form{`\*|` + clusterForm.pattern, clusterForm.words + `, or "*" for all`})
	if len(strings.Join(s.WatchClusters, "")) > 800 { // The event rule's pattern may take 2 KB.
		c.fail("watchClusters", "the names take more than 800 characters; name fewer, or use %q", AllClusters)
	}
	if !slices.Contains([]string{"ipv4", "ipv4 ipv6", "ipv6 ipv4"}, strings.Join(s.IPFamilies, " ")) {
		c.fail("ipFamilies", "%v must be [ipv4], [ipv4, ipv6] or [ipv6, ipv4]", s.IPFamilies)
	}
}

func (c *checker) tags(tags map[string]string) {
	if len(tags) > 40 { // AWS allows 50, and farpod and CloudFormation add some.
		c.fail("tags", "has %d entries; keep at most 40", len(tags))
		return
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		key, lower := "tags."+name, strings.ToLower(name)
		if seen[lower] {
			c.fail(key, "differs from another only in case, which IAM refuses; remove one")
		}
		seen[lower] = true
		c.text(key, name, tagForm)
		c.text(key, tags[name], tagForm)
		if name == "" || tags[name] == "" || utf8.RuneCountInString(name) > 128 || utf8.RuneCountInString(tags[name]) > 256 {
			c.fail(key, "a tag's key must have 1 to 128 characters, and its value 1 to 256")
		}
		if strings.HasPrefix(lower, "aws:") || strings.HasPrefix(lower, "farpod.io/") || strings.HasPrefix(strings.ToLower(tags[name]), "aws:") {
			c.fail(key, "aws: and farpod.io/ are reserved; start with something else")
		}
	}
}
