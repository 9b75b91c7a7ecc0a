package wire_test

// A client's side of DIGEST-MD5. It shares nothing with the server's.

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/testkit/script"
)

var saslUsers = map[string]string{"ann": "secret", "bob": "secret", "super": "secret", "eve": "sécret"}

var nonceInChallenge = regexp.MustCompile(`nonce="([^"]{40})"`)

// login plays `login "user:password" "name=value"`. The last replaces a directive, or with no value drops it.
func (p *player) login(a *actor, op script.Op) {
	challenge, ok := p.sendToken(a, "")
	if !ok {
		return
	}
	p.say("%s", nonceInChallenge.ReplaceAllString(challenge, "nonce=<40 characters>"))
	user, password, _ := strings.Cut(op.Path, ":")
	said := map[string]string{
		"username": user, "realm": "zk-sasl-md5", "nonce": nonceInChallenge.FindStringSubmatch(challenge)[1],
		"cnonce": `a,b`, "nc": "00000001", "qop": "auth", "digest-uri": "zookeeper/zk-sasl-md5", "charset": "utf-8",
	}
	name, value, _ := strings.Cut(string(op.Data), "=")
	said[name] = value
	maps.DeleteFunc(said, func(_, value string) bool { return value == "" })

	proof := func(method string) string {
		secret := md5.Sum([]byte(user + ":" + said["realm"] + ":" + password))
		a1 := strings.TrimSuffix(fmt.Sprintf("%s:%s:%s:%s", secret, said["nonce"], said["cnonce"], said["authzid"]), ":")
		return fmt.Sprintf("%x", md5.Sum(fmt.Appendf(nil, "%x:%s:%s:%s:%s:%x",
			md5.Sum([]byte(a1)), said["nonce"], said["nc"], said["cnonce"], cmp.Or(said["qop"], "auth"), md5.Sum([]byte(method+":"+said["digest-uri"])))))
	}
	directives := []string{"response=" + proof("AUTHENTICATE")}
	for _, name := range slices.Sorted(maps.Keys(said)) {
		directives = append(directives, fmt.Sprintf("%s=%q", name, said[name]))
	}
	if answer, ok := p.sendToken(a, strings.Join(directives, ", ")); ok {
		p.say("the server proves itself: %v", answer == "rspauth="+proof(""))
	}
}

func (p *player) sendToken(a *actor, token string) (answer string, ok bool) {
	p.send(a, framed(int32(1), opcodes["sasl"], token))
	r := p.nextReply(a)
	if r == nil {
		return "", false
	}
	_, zxid, code, body := next[int32](r), next[int64](r), next[int32](r), r.buffer()
	if code != 0 || zxid != 0 || r.flaws() != "" {
		p.say("%s @%d %s%s", errorName(code), zxid, script.Data(body), r.flaws())
	}
	return string(body), code == 0
}
