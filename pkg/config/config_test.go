package config

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestKeysReplaceDefaults(t *testing.T) {
	want := Default()
	want.Name = "batch"
	if got, err := parse([]byte("\ufeff# ours\r\nname: batch\r\n")); err != nil || !cmp.Equal(got, want) {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"loglevel: debug":                `unknown field "loglevel"`,
		"name: My.Stack":                 `name: "My.Stack"`,
		"logLevel: loud":                 "debug, info, warn or error",
		"logRetentionDays: 8":            "must be one of [1 3 5 7 14",
		"maxStreams: many":               "maxStreams",
		"podRetentionHours: -1":          "or 0 to keep",
		"watchClusters: ['arn:aws:ecs']": "not its ARN",
		"ipFamilies: [ipv6]":             "must be [ipv4]",
		"maxStreams: 0":                  "from 1 to 500",
		"name: a\nname: b":               "already defined",
		"name: a\n---\nname: b":          "2 YAML documents",
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestOnlyTheDefaultFileMayBeAbsent(t *testing.T) {
	t.Chdir(t.TempDir())
	if got, err := Load(""); err != nil || !cmp.Equal(got, Default()) {
		t.Errorf("got %+v and %v", got, err)
	}
	if _, err := Load(DefaultPath); err == nil {
		t.Error("a named file that is absent gave no error")
	}
}

func TestFunctionsReadWhatTheStackSets(t *testing.T) {
	want := Deployment{Default(), "region", "table", "cluster", "vpc", []string{"a", "b"}, "sg", "execution", "task", "logs", "queue", "secret"}
	env := want.Environment()
	env[envRegion] = want.Region
	got, err := FromEnvironment(func(name string) string { return env[name] })
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	delete(env, "FARPOD_EXECUTION_ROLE")
	if _, err := FromEnvironment(func(name string) string { return env[name] }); err == nil || !strings.Contains(err.Error(), "FARPOD_EXECUTION_ROLE") {
		t.Errorf("got %v, want the missing variable's name", err)
	}
}
