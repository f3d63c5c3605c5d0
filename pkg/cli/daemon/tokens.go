package daemon

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/tokens"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

const (
	tokensCommand = "tokens"
	keyForms      = ": a path, a file: or data: URL, or base64 text"
	maxTokenBytes = 1 << 20
)

func (d *daemon) tokens() *cmdline.Command {
	return &cmdline.Command{
		Name:    tokensCommand,
		Short:   "Make and check JSON Web Tokens and their keys",
		Example: "pulsar-daemon tokens create-secret-key -o secret.key\npulsar-daemon tokens create -sk secret.key -s alice -e 30d",
		Children: func() []*cmdline.Command {
			return []*cmdline.Command{
				d.createSecretKey(),
				d.createKeyPair(),
				d.createToken(),
				d.showToken(),
				d.validateToken(),
			}
		},
	}
}

func algorithmFlag(help, usual string) *cmdline.Value[tokens.Algorithm] {
	return cmdline.Enum("-a,--signature-algorithm", help, tokens.Algorithms()...).Default(usual)
}

func (d *daemon) createSecretKey() *cmdline.Command {
	algorithm := algorithmFlag("The algorithm that the key is for", "HS256")
	file := cmdline.Path("-o,--output", "The file to write, which only its owner may read; else stdout")
	asText := cmdline.Bool("-b,--base64", "Write it as base64 text")
	return &cmdline.Command{
		Name:  "create-secret-key",
		Short: "Make a key that both signs and verifies",
		Flags: []cmdline.Flag{algorithm, file, asText},
		Run: func(context.Context, []string) error {
			key, err := tokens.NewSecretKey(algorithm.Value)
			if err != nil {
				return err
			}
			if asText.Value {
				key = base64.StdEncoding.AppendEncode(nil, key)
			}
			if file.Given {
				return d.writePrivately(file.Value, key)
			}
			_, err = d.Stdout.Write(key)
			return err
		},
	}
}

func (d *daemon) createKeyPair() *cmdline.Command {
	algorithm := algorithmFlag("The algorithm that the keys are for", "RS256")
	privateFile := cmdline.Path("--output-private-key", "The file for the key that signs, which only its owner may read").
		Required()
	publicFile := cmdline.Path("--output-public-key", "The file for the key that verifies").Required()
	return &cmdline.Command{
		Name:  "create-key-pair",
		Short: "Make one key that signs, and one that verifies",
		Flags: []cmdline.Flag{algorithm, privateFile, publicFile},
		Run: func(context.Context, []string) error {
			if privateFile.Value == publicFile.Value {
				return cmdline.Usagef("The two keys need two files")
			}
			private, public, err := tokens.NewKeyPair(algorithm.Value)
			if err == nil {
				err = d.writePrivately(privateFile.Value, private)
			}
			if err != nil {
				return err
			}
			return os.WriteFile(publicFile.Value, public, 0o644)
		},
	}
}

// writePrivately also takes away others' rights to a file that exists, before the key is in it.
// It replaces an older key, as Pulsar's tool does, because start scripts run it each time.
func (d *daemon) writePrivately(path string, key []byte) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if err := os.Chmod(path, 0o600); err != nil {
			return err
		}
		if info.Size() > 0 {
			d.complain("Warning: replacing the key in %s; the new one does not verify the old one's tokens", path)
		}
	}
	return os.WriteFile(path, key, 0o600)
}

// keyFlags name a secret key, or else one of a pair.
type keyFlags struct {
	secret, ofPair *cmdline.Value[string]
	algorithm      *cmdline.Value[tokens.Algorithm]
	parseOfPair    func([]byte) (tokens.Key, error)
}

func newKeyFlags(kind string, parse func([]byte) (tokens.Key, error)) keyFlags {
	return keyFlags{
		secret:      cmdline.String("-sk,--secret-key", "The secret key"+keyForms),
		ofPair:      cmdline.String("-pk,--"+kind+"-key", "The "+kind+" key"+keyForms),
		algorithm:   algorithmFlag("The algorithm that the key pair was made for", "RS256"),
		parseOfPair: parse,
	}
}

func (f keyFlags) and(others ...cmdline.Flag) []cmdline.Flag {
	return append(others, f.secret, f.ofPair, f.algorithm)
}

func (f keyFlags) read() (key tokens.Key, err error) {
	flag := f.secret
	parse := tokens.SecretKey
	switch {
	case f.secret.Given == f.ofPair.Given:
		return key, fmt.Errorf("give either %s or %s", f.secret.Name(), f.ofPair.Name())
	case f.ofPair.Given:
		flag = f.ofPair
		parse = f.parseOfPair
	}
	data, err := source.Read(flag.Value)
	if err == nil {
		key, err = parse(data)
	}
	if err == nil && f.ofPair.Given && f.algorithm.Given {
		err = key.Suits(f.algorithm.Value)
	}
	if err != nil {
		return key, fmt.Errorf("%s: %w", flag.Name(), err)
	}
	return key, nil
}

func (d *daemon) createToken() *cmdline.Command {
	keys := newKeyFlags("private", tokens.PrivateKey)
	subject := cmdline.String("-s,--subject", "The role that the token proves").Required()
	life := cmdline.Seconds("-e,--expiry-time", "How long it lasts, such as 90m, 30d or 1y; else for ever")
	headers := cmdline.Map("-hs,--headers", "A further field of its header")
	return &cmdline.Command{
		Name: "create", Short: "Make a token", Flags: keys.and(subject, life, headers),
		Run: func(context.Context, []string) error {
			if subject.Value == "" {
				return cmdline.Usagef("The subject is empty")
			}
			key, err := keys.read()
			if err != nil {
				return err
			}
			var expires time.Time
			if life.Given {
				const longest = 1 << 40 // Java's milliseconds still hold that.
				expires = time.Unix(time.Now().Unix()+min(life.Value, longest), 0)
			}
			token, err := key.Sign(subject.Value, expires, headers.Value)
			if err == nil {
				_, err = fmt.Fprintln(d.Stdout, token)
			}
			return err
		},
	}
}

// onToken is a command that takes a token from its argument, else stdin, else a file, else $TOKEN.
func (d *daemon) onToken(
	name, short string,
	flags []cmdline.Flag,
	describe func(token string) (string, error),
) *cmdline.Command {
	stdin := cmdline.Bool("-i,--stdin", "Read the token from stdin")
	file := cmdline.Path("-f,--token-file", "Read the token from this file")
	read := func(args []string) (string, error) {
		switch {
		case len(args) > 1:
			return "", cmdline.Usagef("Unmatched argument: give one token")
		case len(args) == 1:
			return args[0], nil
		case stdin.Value:
			lines := bufio.NewScanner(conffile.Decoding(io.LimitReader(d.Stdin, maxTokenBytes)))
			lines.Scan()
			return lines.Text(), lines.Err()
		case file.Given:
			text, err := source.ReadTextFile(file.Value)
			return string(text), err
		case d.env.Get("TOKEN") != "":
			return d.env.Get("TOKEN"), nil
		}
		return "", errors.New("give the token as an argument, with --stdin or --token-file, or in the variable TOKEN")
	}
	return &cmdline.Command{
		Name: name, Short: short, Args: []string{"token..."}, Flags: append(flags, stdin, file),
		Run: func(_ context.Context, args []string) error {
			text, err := read(args)
			if err == nil {
				text, err = describe(strings.TrimSpace(text))
			}
			if err == nil {
				_, err = fmt.Fprintln(d.Stdout, text)
			}
			return err
		},
	}
}

func (d *daemon) showToken() *cmdline.Command {
	return d.onToken(
		"show",
		"Print a token's header and claims, without checking them",
		nil,
		func(token string) (string, error) {
			header, claims, err := decodeToken(token)
			return string(header) + "\n---\n" + string(claims), err
		},
	)
}

func decodeToken(token string) (header, claims []byte, err error) {
	parts := append(strings.Split(token, "."), "")
	header, _ = base64.RawURLEncoding.DecodeString(parts[0]) // What is cut short is not JSON.
	claims, _ = base64.RawURLEncoding.DecodeString(parts[1])
	if !json.Valid(header) || !json.Valid(claims) {
		err = errors.New("that is not a JSON Web Token")
	}
	return header, claims, err
}

func (d *daemon) validateToken() *cmdline.Command {
	keys := newKeyFlags("public", tokens.PublicKey)
	return d.onToken(
		"validate",
		"Check a token's signature and expiry, and print its claims",
		keys.and(),
		func(token string) (string, error) {
			key, err := keys.read()
			if err != nil {
				return "", err
			}
			if _, _, err := key.Verify(token, 0); err != nil {
				return "", err
			}
			_, claims, err := decodeToken(token)
			if err != nil {
				return "", err
			}
			value, err := output.Parse(claims)
			return value.Java(), err
		},
	)
}
