package budget

import "sync/atomic"

// A FairShare is for consumers, which cannot wait and learn what they need only once they have
// leased it. Each may take three quarters of what the others leave, so those that are stuck
// never hold everything. One that holds nothing may go past the size, up to the ceiling.
type FairShare struct {
	size, ceiling int
	used          atomic.Int64
}

// NewFairShare gives a share of bytes or of connections.
func NewFairShare(size, ceiling int) *FairShare { return &FairShare{size: size, ceiling: ceiling} }

// Size is what all accounts together should stay within.
func (s *FairShare) Size() int { return s.size }

// Left is what remains of the size. It is negative once that has been passed.
func (s *FairShare) Left() int { return s.size - int(s.used.Load()) }

// AtCeiling reports whether nobody may take any more.
func (s *FairShare) AtCeiling() bool { return int(s.used.Load()) >= s.ceiling }

// NewAccount gives an account that holds nothing.
func (s *FairShare) NewAccount() *Account { return &Account{FairShare: s} }

// An Account is what one consumer holds of a [FairShare].
type Account struct {
	*FairShare
	held atomic.Int64
}

// Add counts more, or with a negative amount less. It gives what the account then holds.
func (a *Account) Add(amount int) int {
	a.used.Add(int64(amount))
	return int(a.held.Add(int64(amount)))
}

// Held is the sum of what has been added.
func (a *Account) Held() int { return int(a.held.Load()) }

// Room says how much more the account may take. It is 1 for an account that may take one
// thing only because it holds nothing.
func (a *Account) Room() int {
	held := a.Held()
	room := max(0, (3*a.Left()-held)/4)
	if held == 0 && !a.AtCeiling() {
		return max(room, 1)
	}
	return room
}
