//go:build race

package main

import (
	"os"
	"testing"
)

func TestEveryScenarioUnderTheRaceDetector(t *testing.T) {
	if os.Getenv("CI") != "true" {
		t.Skip("it takes minutes: set CI=true to run it")
	}
	out, err := runScenarios(t, "run", "--seed=1")
	if err != nil {
		t.Fatal(err, out)
	}
	wantTexts(t, out, "replay: zksim replay "+sampleFlaw, "\nok: ")
}
