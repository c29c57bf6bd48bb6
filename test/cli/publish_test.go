package cli_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"sluice/test/rig"
)

func asUTF16(text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestAFileGivesTheSameMessagesHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Embedded)
	want := []string{`{"name": "Zoë", "total": 1.10}`, `"\ud83d <b>"`, `{"a":1,"a":2}`, `null`}
	clean := strings.Join(want, "\n") + "\n"
	for name, content := range map[string]string{
		"clean":      clean,
		"unfinished": strings.TrimSpace(clean),
		"windows":    "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"old-mac":    strings.ReplaceAll(clean, "\n", "\r"),
		"spaced":     "\n" + strings.ReplaceAll(clean, "\n", " \t\n\n  "),
		"powershell": asUTF16(strings.ReplaceAll(clean, "\n", "\r\n")),
	} {
		s.ok("publish", name, "--file", fileWith(t, content))
		wantEqual(t, name, s.payloads(name), want)
	}
	s.feed(clean, "publish", "piped", "--file", "-")
	wantEqual(t, "piped", s.payloads("piped"), want)
}

func TestStandardInputIsOneMessage(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Embedded)
	s.feed("\uFEFF{\n  \"total\": 12\n}\n", "publish", "orders")
	s.feed("say \"hi\"\n", "publish", "orders", "--text")
	wantExit(t, s.Spawn(strings.NewReader("1\n2\n"), "publish", "orders"), badInput)
	wantExit(t, s.Spawn(nil, "publish", "orders"), badInput)
	wantEqual(t, "the messages", s.payloads("orders"), []string{"{\n  \"total\": 12\n}", `"say \"hi\"\n"`})
}

func TestBadLinesAreNamedAndNothingIsPublished(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Embedded)
	file := fileWith(t, strings.Repeat("1\n", 2500)+"\n{\"a\":\n2\n\"caf\xe9\"\n")
	wantText(t, s.exits(badInput, "publish", "orders", "--file", file).Stderr,
		file+":2502: it is not one JSON value", file+":2504: it is not UTF-8", "nothing was published")

	file = fileWith(t, `{"data":1}`+"\n"+`{"data":1,"dealyMs":5}`)
	wantText(t, s.exits(badInput, "publish", "orders", "--bodies", "--file", file).Stderr,
		file+`:2: Unrecognized key: "dealyMs"`)
	wantText(t, s.exits(badInput, "publish", "orders", "--file", fileWith(t, "[\n  1,\n  2\n]\n")).Stderr, "jq -c")
	wantEqual(t, "the queues", s.ok("queues"), "")
	wantText(t, s.exits(0, "publish", "orders", "--file", fileWith(t, "[1, 2]")).Stderr, "published as one message")
}

func TestALineThatTheGatewayRefusesIsNamedAndTheRestAreStored(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Embedded, "MAX_MESSAGE_BYTES=1024")
	file := fileWith(t, fmt.Sprintf(`{"id":"a","data":1}
{"id":"a","data":2}
{"data":%q}
{"data":%q}
{"id":"a","data":3,"onConflict":"skip"}
{"id":"b","data":4,"key":"k"}`, strings.Repeat("x", 2000), strings.Repeat("x", 17<<20)))

	result := s.exits(conflict, "publish", "orders", "--bodies", "--file", file, "--json")
	wantText(t, result.Stderr, ":2: Message 'a' already exists", ":3: Message payload exceeds",
		":4: Invalid request. The body is over")
	wantEqual(t, "the tally", result.Stdout, `{"published":2,"skipped":1,"refused":3}`+"\n")
	wantEqual(t, "the messages", s.payloads("orders"), []string{"1", "4"})
}

func TestAFullQueueStopsAFileAtALineFromWhichItCarriesOn(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Embedded)
	var lines []string
	for i := range 2500 {
		lines = append(lines, fmt.Sprint(i+1))
	}
	file := fileWith(t, strings.Join(lines, "\n"))
	s.Patch("/queues/orders", rig.JSON{"maxDepth": 1500})
	wantText(t, s.exits(tryAgain, "publish", "orders", "--file", file).Stderr, "--from-line 1501")

	s.Patch("/queues/orders", rig.JSON{"maxDepth": 0})
	wantText(t, s.ok("publish", "orders", "--file", file, "--from-line", "1501"), "Published 1,000 messages")
	var got []string
	for _, m := range jsonLines[rig.Message](t, s.ok("messages", "orders", "--json")) {
		got = append(got, string(m.Data))
	}
	wantEqual(t, "the messages", got, lines)
}
