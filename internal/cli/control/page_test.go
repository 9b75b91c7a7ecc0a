//go:build !race

package control

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
)

const markup = `<img src=x onerror=document.title=1>`

func TestThePage(t *testing.T) {
	b := newBrowser(t)
	r := newRig(t, zkmem.Ensemble(3))
	r.fill("/big", 100_000)
	r.create("/"+markup, "<script>document.title=2</script>", 0)
	b.open(r.url + "/")

	// Names and data stay text, in the tree, the details and the calls.
	b.until(fmt.Sprintf(`press("#tree", %q)`, markup))
	b.until(`text("#node pre") === "<script>document.title=2</script>"`)
	b.until(fmt.Sprintf(`text("#calls").includes(%q) && text("#tree").includes("ephemeral, %s")`, markup, r.session))
	b.until(`document.title === "zksim" && !$("img") && document.scripts.length === 1`)

	// A large branch is shown a page at a time, and follows changes.
	b.until(`($("#goto input").value = "/big/job-0000099950") && press("#goto", "Go to")`)
	b.until(`text(".pager").includes("99951–100000 of 100000") && text("#node pre") === "some work"`)
	r.create("/big/last", "", 0)
	b.until(`text("#tree").includes("last") && text("#calls tr").includes("create /big/last")`)
	b.until(`press(".pager", "previous")`)
	b.until(`text(".pager").includes("1–100 of 100001") && press(".pager", "next")`)
	b.until(`text("#tree").includes("job-0000000100") && document.querySelectorAll("*").length < 3000`)

	// The form and the buttons act.
	b.until(`($("#inject [name=op]").value = "setData") && press("#inject", "Inject")`)
	b.until(`text("#problem").includes('no op "setData"') && ($("#inject [name=op]").value = "set") && press("#inject", "Inject")`)
	b.until(`text("#faults").includes("waiting")`)
	if _, err := r.c.Set("/worker", nil, -1); !errors.Is(err, zk.ErrConnectionClosed) {
		t.Fatal("the reply was not lost: ", err)
	}
	b.until(`text("#faults").includes("fired on set /worker") && text("#calls").includes("← lose-reply")`)
	b.until(`press("#members tr:last-child", "stop")`)
	b.until(`text("#members tr:last-child").includes("stopped") && press("#sessions tr:last-child", "partition")`)
	b.until(`text("#sessions").includes("partitioned")`)
	b.screenshot("page.png")
	b.until(`press("#sessions tr:last-child", "expire")`)
	b.until(`!text("#tree").includes("worker") && text("#sessions").includes("expired, partitioned")`)
	b.until(`performance.getEntriesByType("resource").every(entry => entry.name.startsWith(location.origin))`)

	// Neither a form on another site nor a name that has come to lead here can use the interface.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method=post action="%s/api/reset"><button>Send</button></form>`, r.url)
	}))
	defer other.Close()
	b.open(other.URL + "/")
	b.until(`press("form", "Send")`)
	b.until(`text("body").includes("another origin")`)
	b.open(strings.Replace(r.url, "127.0.0.1", "rebound.test", 1) + "/api/node?path=/big")
	b.until(`text("body").includes("--control-host")`)
	r.want("GET /api/node?path=/big")

	b.open(r.url + "/")
	b.until(`text("#tree").includes("big") && press("#server", "reset")`)
	b.until(`!text("#tree").includes("big") && !text("#members").includes("stopped") && $("#offline").hidden`)
}
