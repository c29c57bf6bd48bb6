// Package budget divides a gateway's memory and file descriptors among their uses. Each use
// has a share of its own, so that a flood of one kind cannot stop another.
package budget

// Free is the size up to which a body, reply or push is not counted. Its connection costs
// about as much, and the number of connections is bounded.
const Free = 16 << 10

const mib = 1 << 20

// A Budget is what one gateway may hold at once. A request that needs several shares takes
// them in the order written here, so no two can wait for each other.
type Budget struct {
	// Arriving counts request bodies by the bytes that have come. Nobody waits for it.
	Arriving *Share
	// Bodies is where a body that finds Arriving full reserves its whole length. It can then
	// finish without waiting again, so half-read bodies cannot block each other.
	Bodies *Share
	// Settles stands in for Bodies when the request settles a lease.
	Settles *Share
	// Expressions is for what is decoded of a request while a source's expressions run.
	Expressions *Share
	// Batches is for the messages of a batch or of a split request, until they are answered.
	Batches *Share

	// Pages is for lists, searches and single messages, until the reply is written.
	Pages   *Share
	Exports *Share
	Pulls   *Share
	Results *Share
	// PageBytes is what to reserve for a page whose size is not yet known.
	PageBytes int

	// Answers is for the answers to pushes that are to be results, until they are stored.
	Answers *Share
	// Pushes is for payloads, from their lease until they are sent.
	Pushes *FairShare
	// Sockets is for the frames that sockets have yet to write, and their copies of messages whose ack is in doubt.
	Sockets *FairShare

	Connections
}

// New gives the budget of a gateway whose messages may be that large.
func New(maxMessageBytes int) *Budget {
	// A page is read up to 8 MiB or one message, and then copied into its reply.
	pageBytes := 2 * max(8*mib, maxMessageBytes)
	// A socket bounds its own frames, so only the ceiling matters.
	socketBytes := max(40*mib, 4*maxMessageBytes)
	return &Budget{
		Arriving:    NewShare(32 * mib),
		Bodies:      NewShare(32 * mib),
		Settles:     NewShare(16 * mib),
		Expressions: NewShare(max(64*mib, 6*maxMessageBytes)),
		Batches:     NewShare(48 * mib),
		Pages:       NewShare(4 * pageBytes),
		Exports:     NewShare(2 * pageBytes),
		Pulls:       NewShare(max(48*mib, 2*maxMessageBytes)),
		Results:     NewShare(48 * mib),
		PageBytes:   pageBytes,
		Answers:     NewShare(96 * mib),
		Pushes:      NewFairShare(64*mib, max(128*mib, 4*maxMessageBytes)),
		Sockets:     NewFairShare(socketBytes, socketBytes),
		Connections: divide(descriptorLimit()),
	}
}
