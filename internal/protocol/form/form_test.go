package form

import "testing"

func TestAFormHasNoNumberAndNothingRandom(t *testing.T) {
	for text, want := range map[string]string{
		"/brokers/ids/17": "/brokers/ids/*",
		"/db1/news-feed/pendingReassignmentRequests": "/db*/news-feed/pendingReassignmentRequests",
		"/feed/worker12":      "/feed/worker*",
		"/größe/a":            "/größe/a",
		`{"epoch":41}` + "\n": `{"epoch":*}` + "\n",
		"\x00\x00\x00A":       "*",
		"/jobs/x7Kq2Lm":       "/jobs/*",
		"/_c_9f3b00aa9f3b00aa9f3b00aa9f3b00aa-lock-0000000007": "/_c_*-lock-*",
		"/abcdefab-face-4b1d-aced-abcdefabcdef":                "/*-*-*-*-*",
	} {
		if got := Of(text); got != want || HashOf([]byte(text)) != HashOf(want) {
			t.Errorf("%q has the form %q, want %q", text, got, want)
		}
	}
	if HashOf("/a") == HashOf("/b") {
		t.Error("two forms have one hash")
	}
}
