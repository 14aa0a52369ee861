package main

import "testing"

func TestEveryCommandIsInAGroupOfTheHelp(t *testing.T) {
	for _, cmd := range newRootCommand().Commands() {
		if cmd.GroupID == "" && cmd.Name() != "version" {
			t.Errorf("%s is in no group of the help", cmd.Name())
		}
	}
}
