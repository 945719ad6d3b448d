package protocol

import "time"

const renewalsPerClaim = 4

// claim is how long the replica may start writes, by its own clock. It counts from when a request
// was sent, since the indexer counts from no earlier.
type claim struct {
	length time.Duration
	until  time.Time
	// When each unanswered renewal was sent, oldest first.
	requested []time.Time
}

func (c *claim) request(now time.Time) { c.requested = append(c.requested, now) }

func (c *claim) confirm() {
	if len(c.requested) > 0 {
		c.until, c.requested = c.requested[0].Add(c.length), c.requested[1:]
	}
}

func (c *claim) holds(now time.Time) bool { return now.Before(c.until) }
