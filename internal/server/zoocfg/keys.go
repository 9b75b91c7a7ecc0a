package zoocfg

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/server/core"
)

var errDoesNotApply = errors.New("the key does not apply")

func (f *file) set(key, value string) (err error) {
	switch key {
	case "tickTime":
		f.Tick, err = millis(value, core.MaxTick)
	case "minSessionTimeout":
		f.MinSessionTimeout, err = timeout(value)
	case "maxSessionTimeout":
		f.MaxSessionTimeout, err = timeout(value)
	case "maxClientCnxns":
		f.MaxClientCnxns, err = limit(value)
	case "maxCnxns":
		f.MaxCnxns, err = limit(value)
	case "skipACL":
		f.SkipACL = value == "yes" // A real server takes any other value for no, even "true".
	case "clientPort":
		f.ClientPort, err = number(value, 0, math.MaxUint16)
	case "secureClientPort":
		f.SecureClientPort, err = number(value, 0, math.MaxUint16)
	case "4lw.commands.whitelist":
		f.FourLetterWords, err = list(value, IsWord, "four-letter words, or *")
	case "extendedTypesEnabled":
		f.TTLNodes, err = boolean(value)
	case "DigestAuthenticationProvider.superDigest":
		f.SuperDigest = value
		if !core.IsDigest(value) {
			err = errors.New("want user:HASH, with the SHA-1 of user:password in base64")
		}
	case "sessionRequireClientSASLAuth":
		f.requiresSASL, err = boolean(value)
	case "enforce.auth.enabled":
		f.enforcesAuth, err = boolean(value)
	case "enforce.auth.schemes":
		f.enforcedSchemes, err = list(value, core.IsAuthScheme, "any of digest, ip, sasl and x509")
	case "ssl.clientAuth":
		f.ClientAuth = new(tls.ClientAuthType)
		*f.ClientAuth, err = ClientAuth(value)
	default:
		id, isServer := strings.CutPrefix(key, "server.")
		if !isServer {
			return errDoesNotApply
		}
		err = f.addMember(id, value)
	}
	return err
}

var serverLine = regexp.MustCompile(`(?i)^[^;]+:\d+:\d+(?::(participant|observer))?\s*(?:;\s*(?:\S*:)?(\d+))?$`)

func (f *file) addMember(id, value string) (err error) {
	if _, err := strconv.ParseInt(id, 10, 64); err != nil {
		return errors.New("want a number after the dot")
	}
	match := serverLine.FindStringSubmatch(value)
	if match == nil {
		return unwanted("host:port:port[:role][;[host:]port]", value)
	}
	role, clientPort := match[1], match[2]
	if strings.EqualFold(role, "observer") { // It has no vote, and as a member it would get one.
		return errDoesNotApply
	}
	f.Members++
	if f.Members > core.MaxMembers {
		return fmt.Errorf("an ensemble has at most %d members", core.MaxMembers)
	}
	if f.memberPort == 0 && clientPort != "" {
		f.memberPort, err = number(clientPort, 0, math.MaxUint16)
	}
	return err
}

// ClientAuth reads a value of ssl.clientAuth.
func ClientAuth(value string) (tls.ClientAuthType, error) {
	switch strings.ToLower(value) {
	case "need", "":
		return tls.RequireAndVerifyClientCert, nil
	case "want":
		return tls.VerifyClientCertIfGiven, nil
	case "none":
		return tls.NoClientCert, nil
	}
	return 0, unwanted("need, want or none", value)
}

// IsWord reports whether the whitelist may have word. A real one may name words that no server knows.
var IsWord = regexp.MustCompile(`^([a-z]{4}|\*)$`).MatchString

func unwanted(what, got string) error { return fmt.Errorf("want %s, not %.60q", what, got) }

func number(value string, lowest, highest int) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < lowest || n > highest {
		return 0, unwanted(fmt.Sprintf("a whole number from %d to %d", lowest, highest), value)
	}
	return n, nil
}

// limit is zero for none, which a negative number means too.
func limit(value string) (int, error) {
	n, err := number(value, math.MinInt32, math.MaxInt32)
	return max(n, 0), err
}

func millis(value string, longest time.Duration) (time.Duration, error) {
	n, err := number(value, 1, int(longest.Milliseconds()))
	return time.Duration(n) * time.Millisecond, err
}

// timeout is zero for -1, which asks for the default.
func timeout(value string) (time.Duration, error) {
	if value == "-1" {
		return 0, nil
	}
	return millis(value, core.MaxTimeout)
}

func boolean(value string) (bool, error) {
	isTrue := strings.EqualFold(value, "true")
	if !isTrue && !strings.EqualFold(value, "false") {
		return false, unwanted("true or false", value)
	}
	return isTrue, nil
}

func list(value string, valid func(string) bool, what string) ([]string, error) {
	var items []string
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimSpace(item)
		if item == "" || slices.Contains(items, item) {
			continue
		}
		if !valid(item) {
			return nil, unwanted(what+", with commas between", item)
		}
		items = append(items, item)
	}
	return items, nil
}
