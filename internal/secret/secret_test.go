package secret_test

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/secret"
	"github.com/dynamicctl/dynamicctl/internal/testgen"
)

func TestNoSpellingOfASecretSurvivesInAMessage(t *testing.T) {
	testgen.Check(t, func(t *rapid.T) {
		value := "MARK" + testgen.Text().Draw(t, "value") + "END"
		encoded := base64.StdEncoding.EncodeToString([]byte(value))
		var mask secret.Mask
		mask.AddSecret(map[string]any{"data": map[string]any{"key": encoded}})
		masked := mask.Text(fmt.Sprintf("raw %s, quoted %q, JSON %s, base64 %s", value, value, object.Encode(value), encoded))
		if masked != "raw <masked>, quoted <masked>, JSON <masked>, base64 <masked>" {
			t.Fatal(masked)
		}
	})
}

func TestOnlyWhatIsNotPublicIsMaskedInAnObject(t *testing.T) {
	mask := secret.Mask{Public: func(text string) bool { return text == "nginx" || text == "admin" }}
	mask.AddSecret(map[string]any{"data": map[string]any{"password": "YWRtaW4="}})
	mask.AddDerived([]any{"nginx", "db://admin", 5432})
	masked, changed := mask.Manifest(object.Map(object.Decode(`{"image":"nginx","url":"db://admin","port":5432,"password":"admin","admin":true}`)))
	if got := string(object.Encode(masked)); !changed || got != `{"<masked>":true,"image":"nginx","password":"<masked>","port":"<masked>","url":"<masked>"}` {
		t.Error(got)
	}
}

func generate(t *testing.T, spec secret.Spec) map[string]string {
	t.Helper()
	spec, err := spec.Complete("name")
	if err != nil {
		t.Fatal(err)
	}
	data, err := spec.Generate()
	if err != nil {
		t.Fatal(err)
	}
	decoded := map[string]string{}
	for key, value := range data {
		text, err := base64.StdEncoding.DecodeString(object.Text(value))
		if decoded[key] = string(text); err != nil {
			t.Fatal(err)
		}
	}
	return decoded
}

func TestPasswordsAreFreshLettersAndDigits(t *testing.T) {
	first, second := generate(t, secret.Spec{Key: "p"})["p"], generate(t, secret.Spec{Key: "p"})["p"]
	if !regexp.MustCompile(`^[A-Za-z0-9]{32}$`).MatchString(first) || first == second {
		t.Errorf("%q and %q", first, second)
	}
}

func TestACAHasItsSubjectAndFitsItsKey(t *testing.T) {
	data := generate(t, secret.Spec{CA: true, Bits: 2048, Subject: `CN=ca, O=Acme\, Inc,C=US`, Validity: time.Hour})
	pair, err := tls.X509KeyPair([]byte(data["tls.crt"]), []byte(data["tls.key"]))
	if err != nil {
		t.Fatal(err)
	}
	if ca := pair.Leaf; !ca.IsCA || ca.Subject.String() != `CN=ca,O=Acme\, Inc,C=US` || ca.NotAfter.Sub(ca.NotBefore) != time.Hour {
		t.Errorf("%v, valid until %v", ca.Subject, ca.NotAfter)
	}
	if _, err := (secret.Spec{CA: true, Subject: "ca"}).Complete("name"); err == nil || !strings.Contains(err.Error(), "CN=") {
		t.Errorf("a subject without a key gives %v", err)
	}
}
