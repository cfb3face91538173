package state

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

const (
	answerKey = "answer.json"
	bodyKey   = "body.gz"
	// answerForLabel holds a hash of the parent's key, and answerForAnnotation the key itself.
	answerForLabel      = object.Domain + "answer-for"
	answerForAnnotation = answerForLabel
	// partSize keeps each Secret below the server's limit of 1 MiB.
	partSize = 900 << 10
)

// AnswerID names one http input of one parent.
type AnswerID struct{ Rule, Parent, Input string }

// Answer is the stored state of an http input. It goes into Secrets, as a body may be confidential.
type Answer struct {
	Version int `json:"v"`
	// Request is the key of the request that was tried last.
	Request      string    `json:"request"`
	FetchedAt    time.Time `json:"fetchedAt,omitzero"`
	Error        string    `json:"error,omitempty"`
	FailingSince time.Time `json:"failingSince,omitzero"`
	GaveUp       bool      `json:"gaveUp,omitempty"`
	// Parts names the Secrets that hold the compressed body, in order.
	Parts []string `json:"parts,omitempty"`
}

func shortHash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:10])
}

func (id AnswerID) name() string { return "dynamicctl-http-" + shortHash(id.Rule, id.Parent, id.Input) }

// LoadAnswer reads an answer and its body. It gives nil if there is none, or only a part of one.
func (s *Store) LoadAnswer(ctx context.Context, id AnswerID) (*Answer, []byte, error) {
	answer := &Answer{}
	text, err := s.readSecret(ctx, id.name(), answerKey)
	if err == nil {
		err = decode(text, answer, &answer.Version)
	}
	var compressed []byte
	for i := 0; err == nil && i < len(answer.Parts); i++ {
		text, err = s.readSecret(ctx, answer.Parts[i], bodyKey)
		compressed = append(compressed, text...)
	}
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil, nil
	case err != nil:
		return nil, nil, fmt.Errorf("cannot read the stored answer: %w", err)
	case compressed == nil:
		return answer, nil, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, nil, nil // A damaged body is no answer, and is fetched again.
	}
	body, err := io.ReadAll(reader)
	if err != nil {
		return nil, nil, nil // Likewise.
	}
	return answer, body, nil
}

func (s *Store) readSecret(ctx context.Context, name, key string) ([]byte, error) {
	secret, err := s.secrets.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(object.Text(secret.Object, "data", key))
}

// SaveAnswer stores an answer, with a new body unless that is nil. A body's parts get new names and
// are written first, so that the stored answer is whole at every moment.
func (s *Store) SaveAnswer(ctx context.Context, id AnswerID, answer Answer, body []byte) (Answer, error) {
	oldParts := answer.Parts
	if body != nil {
		var compressed bytes.Buffer
		writer := gzip.NewWriter(&compressed)
		_, _ = writer.Write(body) // A buffer cannot fail.
		_ = writer.Close()
		answer.Parts = nil
		for part := range slices.Chunk(compressed.Bytes(), partSize) {
			name := id.name() + "-" + shortHash(string(part))
			if err := s.writeSecret(ctx, id, name, bodyKey, part); err != nil {
				return answer, err
			}
			answer.Parts = append(answer.Parts, name)
		}
	}
	answer.Version = formatVersion
	text, err := json.Marshal(answer)
	if err == nil {
		err = s.writeSecret(ctx, id, id.name(), answerKey, text)
	}
	for _, name := range oldParts {
		if err == nil && !slices.Contains(answer.Parts, name) {
			_ = s.secrets.Delete(ctx, name, metav1.DeleteOptions{}) // A part that stays goes with its parent.
		}
	}
	return answer, err
}

func (s *Store) writeSecret(ctx context.Context, id AnswerID, name, key string, value []byte) error {
	secret := s.newRecord(object.Secret, name, id.Rule)
	secret.SetLabels(map[string]string{recordLabel: id.Rule, answerForLabel: shortHash(id.Parent)})
	secret.SetAnnotations(map[string]string{answerForAnnotation: id.Parent})
	secret.Object["data"] = map[string]any{key: base64.StdEncoding.EncodeToString(value)}
	if _, err := s.secrets.Apply(ctx, name, secret, metav1.ApplyOptions{FieldManager: object.Manager, Force: true}); err != nil {
		return fmt.Errorf("cannot store the answer: %w", err)
	}
	return nil
}

// DeleteAnswers removes all answers of a parent.
func (s *Store) DeleteAnswers(ctx context.Context, rule, parent string) error {
	selector := fmt.Sprintf("%s=%s,%s=%s", recordLabel, rule, answerForLabel, shortHash(parent))
	return s.secrets.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: selector})
}

// AnswerParent is the key of the parent that a stored answer belongs to.
func AnswerParent(secret *object.Object) string { return secret.Annotation(answerForAnnotation) }
