package webhooks

import (
	"strconv"

	"sluice/queue"
	"sluice/webhooks/content"
)

// AppendResult appends a result as a JSON object, or null for none. Its data is read as a source's bodies are.
func AppendResult(b []byte, result *queue.Result) []byte {
	if result == nil {
		return append(b, "null"...)
	}
	b = AppendString(append(b, `{"state":`...), string(result.State))
	b = append(b, `,"status":`...)
	if result.Status == 0 {
		b = append(b, "null"...)
	} else {
		b = strconv.AppendInt(b, int64(result.Status), 10)
	}
	b = append(b, `,"contentType":`...)
	if result.ContentType == "" {
		b = append(b, "null"...)
	} else {
		b = AppendString(b, result.ContentType)
	}
	b = appendAnswerBody(append(b, `,"data":`...), &result.Answer)
	if result.Omitted != "" {
		b = AppendString(append(b, `,"omitted":`...), string(result.Omitted))
	}
	if result.Reason != "" {
		b = AppendString(append(b, `,"reason":`...), result.Reason)
	}
	return append(b, '}')
}

func appendAnswerBody(b []byte, answer *queue.Answer) []byte {
	if answer.Body == "" {
		return append(b, "null"...)
	}
	body := Stored{
		Body: answer.Body, headers: "content-type:" + answer.ContentType,
		format: content.Read(answer.ContentType, []byte(answer.Body), content.Options{}).Format,
	}
	b = body.appendBody(b)
	if body.format.Kind == content.Binary {
		b = append(b, `,"encoding":"base64"`...)
	}
	return b
}
