package fetch

import (
	"net/url"
	"strings"
	"testing"
)

// These tests call the checks themselves, and dial nothing.

func TestLinkLocalAddressesAreRefused(t *testing.T) {
	for address, refused := range map[string]bool{
		"169.254.169.254:80": true, "169.254.0.1:443": true, "[::ffff:169.254.169.254]:80": true, "[fe80::1%eth0]:80": true,
		"[fd00:ec2::254]:80": true, "100.100.100.200:80": true, "not an address": true,
		"127.0.0.1:80": false, "10.0.0.1:443": false, "[2001:db8::1]:443": false,
	} {
		if err := checkAddress(address); (err != nil) != refused {
			t.Errorf("%s gives %v", address, err)
		}
	}
}

func TestAURLMustMatchTheHosts(t *testing.T) {
	hosts := []string{"*.svc.cluster.local", "api.example:8443", "secure.example:443", "[::1]"}
	for address, allowed := range map[string]bool{
		"http://a.b.svc.cluster.local:8080/x": true, "http://A.SVC.cluster.local./": true, "https://api.example:8443": true,
		"https://secure.example": true, "http://[::1]:9/": true,
		"http://secure.example": false, "https://api.example": false, "http://svc.cluster.local": false,
		"http://a.svc.cluster.local.other.example": false, "http://a.svc.cluster.local@other.example": false,
		"http://other.example/a.svc.cluster.local": false, "file://a.svc.cluster.local/x": false, "a.svc.cluster.local": false,
	} {
		parsed, err := url.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		if err := checkURL(parsed, hosts); (err == nil) != allowed {
			t.Errorf("%s gives %v", address, err)
		}
	}
}

func TestOnlyAWholeDocumentIsAnAnswer(t *testing.T) {
	for body, isAnswer := range map[string]bool{
		`{"a": []}`: true, `[]`: true, "\ufeffa:\r\n- 1\r\n": true,
		``: false, `null`: false, `OK`: false, `{"a": [1, 2`: false, "<html>\nerror: down\n</html>": false, "a: 1\n---\nb: 2": false,
		strings.Repeat("[", 5000) + strings.Repeat("]", 5000): false, strings.Repeat("[", MaxBody): false,
	} {
		if _, err := Decode([]byte(body)); (err == nil) != isAnswer {
			t.Errorf("%.40q gives %v", body, err)
		}
	}
}

func TestADenseAnswerIsRefusedBeforeItIsParsed(t *testing.T) {
	for _, body := range []string{"[" + strings.Repeat("{},", MaxBody/3-1) + "0]", strings.Repeat("- 0\n", MaxBody/4)} {
		if _, err := Decode([]byte(body)); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%.20q gives %v", body, err)
		}
	}
}
