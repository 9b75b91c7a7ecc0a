package shrink

import (
	"errors"
	"testing"
)

func TestWhichFailuresAreOfOneKind(t *testing.T) {
	names := []string{"a", "b", "broker-east", "broker-west"}
	for _, c := range []struct {
		one, other string
		areAlike   bool
	}{
		{"a has 3 of /job-0000000001", "b has 12 of /job-0000000007", true},
		{"broker-east leads", "broker-west leads", true},
		{"late by 2.1ms", "late by 100µs", true},
		{"late by 1m2.5s", "late by 7s", true},
		{"lost 0b6fbdca-abcd-4fef-beef-0123456789ab", "lost 11111111-2222-3333-4444-aaaaaaaaaaaa", true},
		{"session 0x1f", "session 0xa0c", true},
		{"worker3 has _c_3fa85f6457174562b3fc2c963f66afa6", "worker12 has _c_0000aa6457174562b3fc2c963f66afff", true},
		{"ErrS3Upload", "checksum_crc32_mismatch", false},
		{"a reads", "a writes", false},
	} {
		one, other := Signature(errors.New(c.one), names), Signature(errors.New(c.other), names)
		if (one == other) != c.areAlike {
			t.Errorf("%q and %q", one, other)
		}
	}
}
