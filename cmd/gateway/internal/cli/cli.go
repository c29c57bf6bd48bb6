// Package cli holds the commands that operate a gateway. All but check are its clients.
package cli

// Commands is the part of the command line that this package serves.
type Commands struct {
	Token      tokenCommand       `cmd:"" help:"Print the API token."`
	Health     healthCommand      `cmd:"" help:"Exit 0 if the gateway is ready. It needs no token."`
	Queues     queuesCommand      `cmd:"" help:"List the queues, with their depths and why they wait."`
	Inspect    inspectCommand     `cmd:"" help:"Show a queue with its targets and schedules, or one message."`
	Configure  configureCommand   `cmd:"" help:"Set a queue's limits, or the expiry of its messages."`
	Limit      limitCommands      `cmd:"" help:"Set, list, show or remove the limits that queues share."`
	Target     targetCommands     `cmd:"" help:"Add, test or remove a target."`
	Connection connectionCommands `cmd:"" help:"Connect to an n8n, and list its workflows."`
	Source     sourceCommands     `cmd:"" help:"Add, list, test or remove the URLs that take providers' webhooks."`
	Schedule   scheduleCommands   `cmd:"" help:"Add or remove a schedule."`
	Publish    publishCommand     `cmd:"" help:"Publish a message, or one for each line of a file."`
	Result     resultCommand      `cmd:"" help:"Print the answer to a message, or wait for it."`
	Job        jobCommands        `cmd:"" help:"List, show or close a queue's jobs."`
	Messages   messagesCommand    `cmd:"" help:"List or follow a queue's messages. It takes no lease."`
	Replay     replayCommand      `cmd:"" help:"Run dead or done messages again."`
	Pause      pauseCommand       `cmd:"" help:"Stop deliveries from a queue, or to one target."`
	Resume     resumeCommand      `cmd:"" help:"Start deliveries again."`
	Export     exportCommand      `cmd:"" help:"Write a backup of everything but the history and results."`
	Restore    restoreCommand     `cmd:"" help:"Restore a backup, into either kind of store."`
	Check      checkCommand       `cmd:"" help:"Check that the store agrees with itself, or repair it."`
	Import     importCommands     `cmd:"" help:"Move queues and messages here from RSMQ or TheMQ."`
}
