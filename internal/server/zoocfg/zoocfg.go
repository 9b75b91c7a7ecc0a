// Package zoocfg reads what a real server's zoo.cfg means for zkmem. It opens no path that the file names.
package zoocfg

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/zksim/zksim/internal/server/core"
)

// ZooKeeper's own defaults.
const (
	defaultTick           = 3 * time.Second
	defaultMaxClientCnxns = 60
)

const maxFileSize = 1 << 20

// Config is zkmem.Config.
type Config struct {
	Tick                                 time.Duration
	MinSessionTimeout, MaxSessionTimeout time.Duration
	Members                              int
	MaxClientCnxns, MaxCnxns             int
	FourLetterWords                      []string
	TTLNodes                             bool
	SkipACL                              bool
	SuperDigest                          string
	RequiredAuth                         []string
	ClientAuth                           *tls.ClientAuthType
	ClientPort, SecureClientPort         int
	Ignored                              []string
}

// file is a Config in the making.
type file struct {
	Config
	memberPort      int // the client port on the first server line that has one
	requiresSASL    bool
	enforcesAuth    bool
	enforcedSchemes []string
}

// Read returns an error that names the key, for a value that is bad.
func Read(in io.Reader) (Config, error) {
	settings, err := parse(in)
	if err != nil {
		return Config{}, err
	}
	f := file{Config: Config{Tick: defaultTick, MaxClientCnxns: defaultMaxClientCnxns}}
	for _, key := range settings.Keys() {
		value := strings.TrimSpace(settings.GetString(key, ""))
		if err := f.set(key, value); errors.Is(err, errDoesNotApply) {
			f.Ignored = append(f.Ignored, key)
		} else if err != nil {
			return Config{}, fmt.Errorf("%s: %w", key, err)
		}
	}
	if len(f.Ignored) == settings.Len() && !slices.Contains(f.Ignored, "dataDir") {
		return Config{}, errors.New("not a zoo.cfg: it has no key such as tickTime, dataDir or clientPort")
	}
	if err := f.finish(); err != nil {
		return Config{}, err
	}
	return f.Config, nil
}

// keyless is a line such as "=====", which Java reads as a value of the empty key.
var keyless = regexp.MustCompile(`(?m)^[ \t]*(=.*|:+)$`)

func parse(in io.Reader) (*properties.Properties, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxFileSize:
		return nil, errors.New("not a zoo.cfg: it is larger than 1 MiB")
	case bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("not a zoo.cfg: it is not text in UTF-8, or in UTF-16 with a byte order mark")
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))                    // The library would end a continued line between the two.
	text = append(keyless.ReplaceAll(text, nil), '\n')                             // The library takes neither such a line, nor a backslash at the very end.
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true} // ZooKeeper expands no ${name}.
	return loader.LoadBytes(text)
}

// finish settles what depends on more than one key.
func (f *file) finish() error {
	f.Members = max(f.Members, 1)
	f.ClientPort = cmp.Or(f.ClientPort, f.memberPort)
	bounds := core.Config{Tick: f.Tick, MinTimeout: f.MinSessionTimeout, MaxTimeout: f.MaxSessionTimeout}
	if shortest, longest := bounds.Timeouts(); shortest > longest {
		return fmt.Errorf("minSessionTimeout, %d, is above maxSessionTimeout, %d", shortest.Milliseconds(), longest.Milliseconds())
	}
	switch {
	case f.requiresSASL:
		f.RequiredAuth = []string{"sasl"}
	case f.enforcesAuth && len(f.enforcedSchemes) == 0:
		return errors.New("enforce.auth.enabled: it needs enforce.auth.schemes")
	case f.enforcesAuth:
		f.RequiredAuth = f.enforcedSchemes
	}
	return nil
}
