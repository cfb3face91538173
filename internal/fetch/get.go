// Package fetch gets the documents of http inputs, off the workers and only from allowed hosts.
package fetch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
)

// MaxBody is the size limit of an answer, after decompression.
const MaxBody = 32 << 20

const maxRedirects = 5

// get sends one request. It returns the body of a 200, and the status if there was one.
func get(ctx context.Context, request plan.FetchRequest) (body []byte, status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, request.Timeout)
	defer cancel()
	client, err := newClient(request)
	if err != nil {
		return nil, 0, err
	}
	message, err := http.NewRequestWithContext(ctx, http.MethodGet, request.URL, http.NoBody)
	if err != nil {
		return nil, 0, errors.New("the URL is not valid")
	}
	if err := checkURL(message.URL, request.Hosts); err != nil {
		return nil, 0, err
	}
	message.Header.Set("User-Agent", object.Manager)
	for name, value := range request.Headers {
		message.Header.Set(name, value)
	}
	response, err := client.Do(message)
	if err == nil {
		defer response.Body.Close()
		status = response.StatusCode
		body, err = readBody(response)
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("no whole answer within %v", request.Timeout)
	}
	if err != nil {
		// The rest of the URL may hold a token.
		return nil, status, fmt.Errorf("GET from %s: %w", message.URL.Host, cause(err))
	}
	return body, status, nil
}

// cause strips the URL and the local port from an error, so that the same failure reads the same each time.
func cause(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("cannot resolve the name %s", lookup.Name)
	}
	if wrapped, ok := errors.AsType[*net.OpError](err); ok {
		err = wrapped.Err
	}
	return err
}

func readBody(response *http.Response) ([]byte, error) {
	if response.StatusCode != http.StatusOK {
		// The body and the server's own status text are left out, as they may echo a credential.
		return nil, fmt.Errorf("the answer is %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxBody+1))
	switch contentType := response.Header.Get("Content-Type"); {
	case len(body) > MaxBody:
		return nil, fmt.Errorf("the answer is larger than the limit of %d MiB", MaxBody>>20)
	case err != nil:
		return nil, fmt.Errorf("the answer was cut off: %w", cause(err))
	case strings.Contains(contentType, "json") && !json.Valid(bytes.TrimPrefix(body, []byte("\ufeff"))):
		return nil, errors.New("the answer is not valid JSON")
	}
	return body, nil
}

// Decode reads an answer. Only a map or a list counts, since nearly any text is a YAML string.
func Decode(body []byte) (*plan.Document, error) {
	file, err := document.Read("answer", bytes.NewReader(body), MaxBody)
	var value any
	switch {
	case err != nil || strings.HasPrefix(strings.TrimSpace(file.Text), "<"):
	case json.Valid([]byte(file.Text)) && !nestsTooDeep(file.Text):
		if err := document.CheckFootprint(document.JSONFootprint(file.Text)); err != nil {
			return nil, fmt.Errorf("the answer %w", err)
		}
		value = object.Decode(file.Text)
	default:
		if err := document.CheckFootprint(document.YAMLFootprint(file.Text)); err != nil {
			return nil, fmt.Errorf("the answer %w", err)
		}
		value, _ = file.Value() // The parser's message would quote the answer.
	}
	switch value.(type) {
	case map[string]any, []any:
		return &plan.Document{Body: value}, nil
	}
	return nil, errors.New("the answer is not a whole JSON or YAML document")
}

// nestsTooDeep looks at valid JSON.
func nestsTooDeep(text string) bool {
	depth, inString := 0, false
	for i := 0; i < len(text) && depth <= document.MaxDepth; i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && (c == '{' || c == '['):
			depth++
		case !inString && (c == '}' || c == ']'):
			depth--
		}
	}
	return depth > document.MaxDepth
}

// newClient shares nothing with the cluster's client, so no cluster credential can be sent. It uses
// no proxy, behind which the address could not be checked.
func newClient(request plan.FetchRequest) (*http.Client, error) {
	config := &tls.Config{InsecureSkipVerify: request.Insecure} // The rule asks for it.
	if request.CABundle != "" {
		if request.Insecure {
			return nil, errors.New("caBundle and insecure cannot be used together")
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(request.CABundle)) {
			return nil, errors.New("caBundle holds no PEM certificate")
		}
	}
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error { return checkAddress(address) }}
	return &http.Client{
		Transport: &http.Transport{DialContext: dialer.DialContext, TLSClientConfig: config, DisableKeepAlives: true},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects {
				return fmt.Errorf("more than %d redirects", maxRedirects)
			}
			// Any header may be a credential, and was meant for the first server only.
			if next.Header.Del("Referer"); next.URL.Host != via[0].URL.Host || next.URL.Scheme != via[0].URL.Scheme {
				next.Header = http.Header{"User-Agent": {object.Manager}}
			}
			return checkURL(next.URL, request.Hosts)
		},
	}, nil
}

// checkURL matches a URL against patterns, each a host with or without a port.
func checkURL(address *url.URL, hosts []string) error {
	defaultPort := map[string]string{"http": "80", "https": "443"}[address.Scheme]
	if defaultPort == "" || address.Hostname() == "" {
		return errors.New("the URL must begin with http:// or https:// and a host")
	}
	name := strings.TrimSuffix(strings.ToLower(address.Hostname()), ".")
	if slices.ContainsFunc(hosts, func(pattern string) bool {
		host, port, err := net.SplitHostPort(pattern)
		if err != nil {
			host, port = strings.Trim(pattern, "[]"), "*"
		}
		hostMatches, _ := path.Match(strings.ToLower(host), name)
		portMatches, _ := path.Match(port, cmp.Or(address.Port(), defaultPort))
		return hostMatches && portMatches
	}) {
		return nil
	}
	return fmt.Errorf("the host %s is not among the rule's hosts", address.Host)
}

// cloudMetadata has the metadata services that do not live on a link-local address.
var cloudMetadata = []netip.Addr{netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("100.100.100.200")}

// checkAddress sees each address after name resolution, so that no DNS name can get round it.
func checkAddress(address string) error {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	if ip := parsed.Addr().Unmap().WithZone(""); ip.IsLinkLocalUnicast() || ip.IsLinkLocalMulticast() || slices.Contains(cloudMetadata, ip) {
		return fmt.Errorf("the address %s is link-local or a metadata service, which is never allowed", ip)
	}
	return nil
}
