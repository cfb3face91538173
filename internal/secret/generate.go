// Package secret makes secret values, and keeps them out of what people read.
package secret

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"
)

// Spec describes a password or a certificate authority to make. Zero fields take defaults.
type Spec struct {
	CA bool
	// Key is where the password or the certificate goes. A Secret that has it needs nothing made.
	Key        string
	PrivateKey string
	Length     int
	Subject    string
	Bits       int
	Validity   time.Duration
}

// Complete fills in defaults for the Secret of a name, and checks the result.
func (s Spec) Complete(secretName string) (Spec, error) {
	if !s.CA {
		if s.Length = cmp.Or(s.Length, 32); s.Length < 1 || s.Length > 4096 {
			return s, fmt.Errorf("length must be from 1 to 4096, not %d", s.Length)
		}
		return s, nil
	}
	s.Key, s.PrivateKey = cmp.Or(s.Key, "tls.crt"), cmp.Or(s.PrivateKey, "tls.key")
	s.Subject, s.Validity = cmp.Or(s.Subject, "CN="+secretName), cmp.Or(s.Validity, 3650*24*time.Hour)
	if s.Bits = cmp.Or(s.Bits, 4096); s.Bits < 1024 || s.Bits > 8192 {
		return s, fmt.Errorf("bits must be from 1024 to 8192, not %d", s.Bits)
	}
	_, err := parseSubject(s.Subject)
	return s, err
}

// Keys lists the keys of a Secret's data that the spec fills.
func (s Spec) Keys() []string {
	if s.CA {
		return []string{s.Key, s.PrivateKey}
	}
	return []string{s.Key}
}

// Placeholders gives what stands for the values in a preview, as a Secret's data.
func (s Spec) Placeholders() map[string]any {
	data := map[string]any{}
	for _, key := range s.Keys() {
		data[key] = encode([]byte(Generated))
	}
	return data
}

// Generate makes the values, as a Secret's data. A large key takes seconds.
func (s Spec) Generate() (map[string]any, error) {
	if s.CA {
		return s.generateCA()
	}
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	password := make([]byte, s.Length)
	for i := range password {
		index, err := rand.Int(rand.Reader, big.NewInt(int64(len(alphabet))))
		if err != nil {
			return nil, err
		}
		password[i] = alphabet[index.Int64()]
	}
	return map[string]any{s.Key: encode(password)}, nil
}

func (s Spec) generateCA() (map[string]any, error) {
	subject, err := parseSubject(s.Subject)
	if err != nil {
		return nil, err
	}
	key, err := rsa.GenerateKey(rand.Reader, s.Bits)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject: subject, NotBefore: now, NotAfter: now.Add(s.Validity), IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageKeyEncipherment | x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return map[string]any{
		s.Key:        encode(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		s.PrivateKey: encode(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	}, nil
}

func encode(value []byte) string { return base64.StdEncoding.EncodeToString(value) }

// subjectPart matches up to a comma that no backslash escapes.
var subjectPart = regexp.MustCompile(`(?:\\.|[^,])+`)

func parseSubject(text string) (pkix.Name, error) {
	var name pkix.Name
	lists := map[string]*[]string{
		"O": &name.Organization, "OU": &name.OrganizationalUnit, "C": &name.Country, "ST": &name.Province, "L": &name.Locality,
	}
	for _, part := range subjectPart.FindAllString(text, -1) {
		key, value, _ := strings.Cut(part, "=")
		key, value = strings.ToUpper(strings.TrimSpace(key)), strings.ReplaceAll(strings.TrimSpace(value), `\,`, ",")
		switch list := lists[key]; {
		case value != "" && key == "CN":
			name.CommonName = value
		case value != "" && list != nil:
			*list = append(*list, value)
		default:
			return name, fmt.Errorf("%q cannot be a part of a subject, which has CN, O, OU, C, ST and L, as in CN=ca,O=example", part)
		}
	}
	return name, nil
}
