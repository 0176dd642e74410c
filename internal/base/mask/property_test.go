package mask

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/text"
)

// Secrets are made of digits that nothing else in a sample has, so a single one that shows is a leak.
const secretAlphabet = "456789"

// sample is a random set of secrets, and the source of random logs that hold them.
type sample struct {
	*rand.Rand
	secrets []string
	masks   Masks
}

func newSample(seed uint64) sample {
	s := sample{Rand: rand.New(rand.NewPCG(seed, 0))}
	for range 1 + s.IntN(4) {
		secret := make([]byte, 6+s.IntN(60))
		for i := range secret {
			secret[i] = secretAlphabet[s.IntN(len(secretAlphabet))]
		}
		s.secrets = append(s.secrets, string(secret))
	}
	// One secret lies inside another.
	s.secrets = append(s.secrets, s.secrets[0][1:5])
	s.masks = Masks{}.Add(s.secrets...)
	return s
}

func (s sample) pick(choices ...string) string { return choices[s.IntN(len(choices))] }

func (s sample) escape() string {
	return s.pick("\x1b[0m", "\x1b[01;31m\x1b[K", "\x1b(B\x1b[m", "\x1b]0;title\a", "\x1b]0;title\x1b\\", "\x00", "\x7f")
}

// log returns a text that has secrets with escape sequences in them, between words and the separators.
func (s sample) log(separators ...string) string {
	var out strings.Builder
	for range 5 + s.IntN(60) {
		for _, digit := range s.pick(s.secrets...) {
			if s.IntN(12) == 0 {
				out.WriteString(s.escape())
			}
			out.WriteRune(digit)
		}
		out.WriteString(s.pick(" word", "=é", "\xff", s.escape()+" ") + s.pick(separators...))
	}
	return out.String()
}

func requireNoLeak(t *testing.T, shown string, seed uint64) {
	t.Helper()
	require.False(t, strings.ContainsAny(shown, secretAlphabet), "seed %d: %q", seed, shown)
}

func TestNoSecretSurvivesEscapesOrCuts(t *testing.T) {
	for seed := range uint64(500) {
		s := newSample(seed)
		log := s.log("\n", "\r\n", " ", "\t")
		requireNoLeak(t, s.masks.Apply(log), seed)
		requireNoLeak(t, s.masks.Line(log, 10+s.IntN(400)), seed)

		tail := s.masks.DropPartialFirstLine(log[s.IntN(len(log)):])
		requireNoLeak(t, text.Tail(s.masks.Apply(tail), 1+s.IntN(20), s.IntN(1500)), seed)
	}
}

func TestNoSecretSurvivesPaging(t *testing.T) {
	for seed := range uint64(500) {
		s := newSample(seed)
		separators := [][]string{{" "}, {" ", " ", " ", "\n"}}[seed%2]
		log := s.log(separators...)
		size := 500 + s.IntN(500)
		words := strings.Count(log, "word")

		var shown strings.Builder
		for len(log) > size {
			end := s.masks.PageEnd(log[:size])
			require.Positive(t, end, "seed %d", seed)
			shown.WriteString(s.masks.Apply(log[:end]))
			log = log[end:]
		}
		shown.WriteString(s.masks.Apply(log))
		requireNoLeak(t, shown.String(), seed)
		require.Equal(t, words, strings.Count(shown.String(), "word"), "seed %d: the rest of the log stays", seed)
	}
}
