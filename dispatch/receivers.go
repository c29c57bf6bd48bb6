package dispatch

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// This file holds all that Sluice knows of particular receivers. n8n's answers are those of 2.41.

func (a answer) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return bytes.Contains(a.body, []byte(phrase)) })
}

// While n8n starts it answers 200, and runs nothing.
func isStartUpPage(a answer) bool {
	return a.status == http.StatusOK && bytes.HasPrefix(a.body, []byte("n8n is starting up"))
}

// n8n answers 500 for a run that succeeded but ended with no item.
func isRunWithoutItem(a answer) bool {
	return a.status == http.StatusInternalServerError && a.says(`"No item to return was found"`)
}

// In streaming mode n8n has said 200 before the run fails.
func isFailedStream(a answer) bool {
	return a.status == http.StatusOK && bytes.HasPrefix(a.body, []byte(`{"type":"`)) && a.says(`{"type":"error",`) &&
		a.says(`"metadata":{"nodeId":`)
}

func isMismatchedResponseMode(a answer) bool {
	return a.status == http.StatusInternalServerError && a.says("Respond to Webhook node found in the workflow")
}

// ranAndFailed tells a failed run from n8n's refusals to run. "There was a problem" may be
// either, since a body over n8n's size limit gets it too; so it counts as a refusal.
func ranAndFailed(a answer) bool {
	refused := isMismatchedResponseMode(a) ||
		a.says("Workflow could not be started", "There was a problem executing the workflow")
	return isFailedStream(a) || (a.status == http.StatusInternalServerError && !refused)
}

// A proxy's 502 means that nothing is behind it. From Lambda, Vercel or Netlify it
// means that the function ran and crashed.
func isFunctionCrash(a answer) bool {
	return a.header.Get("X-Amzn-Requestid") != "" || strings.Contains(a.header.Get("X-Vercel-Error"), "FUNCTION") ||
		a.says("NO_RESPONSE_FROM_FUNCTION", `"errorType"`)
}

// adviceOn says what the operator should change, if the answer shows it.
func adviceOn(mode AckMode, target *url.URL, a answer) string {
	const uncovered = " so the cap and the retries do not cover the run. "
	ok := a.status/100 == 2
	switch {
	case ok && mode != AckLater && a.says(`{"message":"Workflow was started"}`):
		return "n8n answers before the workflow runs," + uncovered +
			`Set the Webhook node's Respond to "When Last Node Finishes", ` +
			`or set this target's ack to "later" and call the lease URL at the end of the workflow.`
	case ok && mode != AckLater && target.Hostname() == "hooks.zapier.com":
		return "Zapier answers before the Zap runs," + uncovered +
			`Set this target's ack to "later" and call the lease URL in the Zap's last step.`
	case isStartUpPage(a):
		return "n8n is still starting. Messages wait until it is ready."
	case ok:
		return ""
	case isMismatchedResponseMode(a):
		return `The Webhook node's Respond setting does not match the workflow. ` +
			`Use "Using 'Respond to Webhook' Node" only with such a node.`
	case a.status == http.StatusNotFound && a.says("Did you mean to make a"):
		return "The n8n Webhook node listens for another method. Set its HTTP Method to this target's method."
	case a.status == http.StatusNotFound && strings.Contains(target.Path, "/webhook-test/"):
		return "This is n8n's test URL, which works once, and only while the editor listens. " +
			"Use the production URL, with /webhook/."
	case a.status == http.StatusNotFound && a.says("is not registered"):
		return "n8n has no published workflow at this URL. Publish the workflow, and check the path."
	case a.status == http.StatusUnauthorized, a.status == http.StatusForbidden:
		return "The receiver refused the credentials. Check this target's auth and headers against what it expects."
	}
	return ""
}
