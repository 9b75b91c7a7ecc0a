package certs

import (
	"crypto/x509"
	"encoding/asn1"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// keywords are those of RFC 2253. Go's own list differs from Java's.
var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeSET has that suffix for package asn1.
type attributeSET []attribute

// Subject is the id of a certificate's holder in an x509 ACL, such as "CN=ann,O=Acme".
func Subject(certificate *x509.Certificate) string {
	var sets []attributeSET
	_, _ = asn1.Unmarshal(certificate.RawSubject, &sets) // Package x509 has parsed it before.
	var names []string
	for _, set := range slices.Backward(sets) {
		var parts []string
		for _, a := range set {
			parts = append(parts, a.String())
		}
		names = append(names, strings.Join(parts, "+"))
	}
	return strings.Join(names, ",")
}

var (
	special     = regexp.MustCompile(`[,=+<>#;"\\]`)
	outerSpaces = regexp.MustCompile(`^ +| +$`)
)

func (a attribute) String() string {
	keyword, known := keywords[a.Type.String()]
	if !known {
		return fmt.Sprintf("%s=#%x", a.Type, a.Value.FullBytes)
	}
	var text string
	if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); err != nil {
		return fmt.Sprintf("%s=#%x", keyword, a.Value.FullBytes)
	}
	text = special.ReplaceAllString(text, `\$0`)
	return keyword + "=" + outerSpaces.ReplaceAllStringFunc(text, func(spaces string) string { return strings.Repeat(`\ `, len(spaces)) })
}
