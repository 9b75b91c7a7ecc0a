package sweep

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"unique"

	"pgregory.net/rapid"

	"github.com/zksim/zksim/internal/cli/child"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/server"
)

func TestAPrintedFaultHitsTheSameRequest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		path := rapid.StringMatching(`(/[a-h0-9:*é _-]{1,12}){1,3}`).Draw(t, "path")
		f := Fault{server.LoseReply, siteOf(&proto.Request{Op: proto.OpSetData, Path: path}), 2}
		if parsed, err := ParseFault(f.String()); parsed != f {
			t.Fatalf("%v became %v (%v)", f, parsed, err)
		}
	})
}

func TestAFaultCoversLikeRequests(t *testing.T) {
	f, err := ParseFault("expire:1:create:/*/v2/_c_9f3b5a1c9f3b5a1c-lock-")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{
		"/app/v3/_c_0123456789abcdef-lock-": true, "/app/v3/_c_0123456789abcdef-read-": false, "/a/b/v2/_c_0123456789abcdef-lock-": false,
	} {
		if f.site.covers(siteOf(&proto.Request{Op: proto.OpCreate2, Path: path})) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

func TestOnlyNamesThatMayBeRandomBecomeStars(t *testing.T) {
	run := func(paths ...string) (h history) {
		for _, path := range paths {
			h = append(h, unique.Make(siteOf(&proto.Request{Op: proto.OpSetData, Path: path})))
		}
		return h
	}
	first := run("/v1/pod-4x7kq", "/v1/pod-xkqwz", "/v1/config/n3", "/")
	names := newNaming(first)
	names.compare(run("/v1/pod-z9w8q", "/v1/pod-mmtrv", "/v1/config/n3", "/"))
	for i, want := range []string{"/v*/*", "/v*/*", "/v*/config/n*", "/"} {
		if got := names.loosen(first[i].Value()).path; got != want {
			t.Errorf("%s became %s, want %s", first[i].Value().path, got, want)
		}
	}
}

func TestAShellReadsTheRepeatAsItsWords(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	words := []string{"", "it's", "$HOME `id` $(id)", "a\nb", "*", "~", `\`, "#", "=a", "a;b"}
	output, err := exec.Command("sh", "-c", child.ShellLine(append([]string{"printf", "%s|"}, words...))).Output()
	if string(output) != strings.Join(words, "|")+"|" {
		t.Errorf("%q, %v", output, err)
	}
}

func TestALongRunIsShownAroundItsFaultAndAtItsEnd(t *testing.T) {
	rec := newRecorder()
	for i := 1; i <= 1000; i++ {
		e := server.Exchange{Req: &proto.Request{Op: proto.OpSync, Path: fmt.Sprint("/", i)}}
		if i == 500 {
			e.Effect = server.LoseRequest
		}
		rec.see(e)
	}
	text := strings.Join(rec.excerpt(), "\n")
	for _, want := range []string{"(489 left out)\n 490", "/500   <-- LOST", "/515\n      (475 left out)\n 991", "/1000"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestOutputCannotDriveATerminal(t *testing.T) {
	o := Outcome{Output: "\x1b[31mred\x1b[0m\t\"é\"\r\n\x1b]0;title\a\u009b\x9b"}
	if got, want := o.Details(), "  output:\n    | red\t\"é\"\n    | ]0;title\uFFFD\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASlowReaderOfProgressHoldsUpNoRun(t *testing.T) {
	reading := make(chan struct{})
	var last Result
	f := newFindings(Config{Progress: func(r Result) {
		<-reading
		last = r
	}})
	for range 100 {
		f.addRun()
	}
	close(reading)
	if f.finish().Runs != 100 || last.Runs != 100 {
		t.Errorf("the last report had %d runs", last.Runs)
	}
}
